// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/region.hpp"

#include "krping/verbs/footprint.hpp"

namespace krping {
namespace {

// Has bits in both halves, so that a driver which keeps only 32 of them goes wrong.
constexpr u64 kIovaBase = 0x0000'6b72'7000'0000;

}  // namespace

Status checkRegionLimit(const Device& device, u64 length) {
  if (length <= device.maxRegion()) return {};
  return unsupported("size {} is over the {} bytes that {} can register (max_fast_reg_page_list_len={})",
                     length, device.maxRegion(), device.name(), device.info().max_region_pages);
}

Status Region::allocate(const Device& device, u32 maxPages) {
  if (!device.can(KP_CAP_FAST_REG))
    return unsupported("{} has no fast registration (MEM_MGT_EXTENSIONS)", device.name());
  TRY(checkRegionLimit(device, u64{maxPages} * kp_page_size()));
  TRY(charge_.add(regionBytes(maxPages), "a memory region"));
  return checkCall(create(mr_, kp_mr_allocate, device.get(), maxPages, &keys_), "alloc_mr");
}

kp_extent Region::cover(const Buffer& buffer, size_t offset, size_t length, u64 base) {
  const kp_extent extent = buffer.extent(offset, length, base);
  iova_ = extent.iova;
  length_ = static_cast<u32>(length);
  return extent;
}

Status Region::map(const Buffer& buffer, size_t offset, size_t length) {
  const kp_extent extent = cover(buffer, offset, length, kIovaBase);
  return checkCall(kp_mr_map(mr_.get(), &extent), "map_mr_sg");
}

void Region::nextKey() { keys_ = {withNextTag(keys_.lkey), withNextTag(keys_.rkey)}; }

WorkRequest Region::registration(u32 access) const {
  WorkRequest request(KP_OP_REG_MR, {}, {.rkey = keys_.rkey});
  request.mr = mr_.get();
  request.access = access;
  return request;
}

Status Region::registerNow(const Device& device, const Buffer& buffer, size_t offset, size_t length,
                           u32 access) {
  // siw ignores the iova of a user's region, so a process goes by its own addresses.
  const kp_extent extent = cover(buffer, offset, length, buffer.cpuAddress(offset) & ~(kp_page_size() - 1));
  return checkCall(create(mr_, kp_mr_register, device.get(), &extent, access, &keys_), "reg_mr");
}

}  // namespace krping
