// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/mr.hpp"

#include <krping/query.h>

#include "krping/verbs/footprint.hpp"

namespace krping {

Status checkMrLimit(const Device& device, u64 length) {
  if (!device.hasMrs()) return Buffer::checkContiguous(device, length);
  if (length <= device.maxMrLength()) return {};
  return unsupported("size {} is over the {} bytes that {} can register (max_fast_reg_page_list_len={})",
                     length, device.maxMrLength(), device.name(), device.info().max_mr_pages);
}

Result<size_t> pageSizeFor(const Device& device, u64 length) {
  const Status usual = checkMrLimit(device, length);
  if (usual) return kp_page_size();
  if (!device.hasMrs() || !backendHas(KP_FEATURE_FAST_REG)) return Failure(usual.error());

  kp_device_attr attr{};
  TRY(checkCall(kp_device_query(device.get(), &attr), "query_device"));
  for (u64 size = 2 * kp_page_size(); size <= device.info().max_contiguous; size *= 2)
    if ((attr.page_size_cap & size) != 0 && length <= size * device.info().max_mr_pages) return size;
  return Failure(usual.error());
}

Status Mr::allocate(const Device& device, u32 maxPages) {
  TRY(device.require(KP_OP_REG_MR));
  TRY(checkMrLimit(device, u64{maxPages} * kp_page_size()));
  TRY(charge_.add(mrBytes(maxPages), "a memory region"));
  return checkCall(create(mr_, kp_mr_allocate, device.get(), maxPages, &keys_), "alloc_mr");
}

Status Mr::allocateForGaps(const Device& device, u32 maxPieces) {
  if (!device.can(KP_CAP_SG_GAPS))
    return unsupported("{} registers no list with gaps (SG_GAPS_REG)", device.name());
  TRY(charge_.add(mrBytes(maxPieces), "a memory region"));
  return checkCall(create(mr_, kp_mr_allocate_for_gaps, device.get(), maxPieces, &keys_), "alloc_mr");
}

Status Mr::map(const Buffer& buffer, size_t offset, size_t length, std::optional<u64> base) {
  extent_ = buffer.extent(offset, length, base.value_or(0));
  moved_ = base.has_value();
  mapped_ = false;
  return mapAgain();
}

Status Mr::mapAgain() {
  if (mapped_) return {};
  TRY(checkCall(kp_mr_map(mr_.get(), &extent_, &mappedAt_), "map_mr_sg"));
  iova_ = moved_ ? extent_.iova : mappedAt_;
  if (moved_) kp_mr_set_iova(mr_.get(), iova_);
  mapped_ = true;
  return {};
}

Result<u32> Mr::mapList(std::span<const kp_extent> pieces, u32 skip, u32 pageSize) {
  const kp_sg_list list{pieces.data(), static_cast<u32>(pieces.size()), skip, pageSize};
  kp_mapping mapping{};
  TRY(checkCall(kp_mr_map_list(mr_.get(), &list, &mapping), "map_mr_sg"));
  extent_ = {pieces[0].buffer, pieces[0].offset + skip, mapping.length};
  iova_ = mappedAt_ = mapping.iova;
  moved_ = false;
  mapped_ = true;
  return mapping.entries;
}

void Mr::moveTo(u64 iova) {
  iova_ = iova;
  kp_mr_set_iova(mr_.get(), iova_);
}

void Mr::nextKey() {
  keys_ = {withNextTag(keys_.lkey), withNextTag(keys_.rkey)};
  kp_mr_set_tag(mr_.get(), static_cast<u8>(keys_.rkey));
}

WorkRequest Mr::registration(u32 access) {
  WorkRequest request(KP_OP_REG_MR, {}, {.rkey = keys_.rkey});
  request.mr = mr_.get();
  request.access = access;
  mapped_ = false;
  return request;
}

Status Mr::registerNow(const Device& device, const Buffer& buffer, size_t offset, size_t length, u32 access) {
  // siw ignores the iova of a user's MR, so a process goes by its own addresses.
  extent_ = buffer.extent(offset, length, buffer.cpuAddress(offset) & ~(kp_page_size() - 1));
  iova_ = mappedAt_ = extent_.iova;
  return checkCall(create(mr_, kp_mr_register, device.get(), &extent_, access, &keys_), "reg_mr");
}

}  // namespace krping
