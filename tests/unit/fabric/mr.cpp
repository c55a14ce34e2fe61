// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Buffers, MRs and MWs.
#include <krping/dc.h>

#include <algorithm>
#include <cstdlib>

#include "krping/base/math.hpp"
#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

void checkExtent(const Call& call, const kp_device* device, const kp_extent& extent) {
  call.require(extent.buffer->device == device, "the buffer is mapped for another device");
  call.require(extent.length > 0 && within(extent.offset, extent.length, extent.buffer->deviceCopy.size()),
               "the extent is not inside its buffer");
  call.require(extent.iova % kPage == extent.offset % kPage, "the iova has another place in its page");
}

bool inUse(const Key& mr) {
  const auto uses = [&](const Request& request) {
    return !request.status &&
           (request.mr == mr.number ||
            std::ranges::any_of(request.sges, [&](const kp_sge& sge) { return sge.lkey >> 8 == mr.number; }));
  };
  return std::ranges::any_of(kp_qp::all, [&](auto entry) {
    return entry.second->state != KP_QPS_ERR && std::ranges::any_of(entry.second->requests, uses);
  });
}

void checkMapping(const Call& call, const kp_mr& mr, kp_extent first) {
  call.require(mr.kind == Key::kFastMr, "the MR is not for fast registration");
  call.require(!inUse(mr), "a request still uses the MR");
  first.iova = first.offset;
  checkExtent(call, mr.device, first);
}

// Its address is its first byte's DMA address, as ib_sg_to_pages() has it.
u64 adopt(kp_mr& mr, kp_extent extent) {
  extent.iova = kp_buffer_dma_address(extent.buffer, extent.offset);
  mr.extent = extent;
  mr.freshlyMapped = true;
  return mr.mappedAt = extent.iova;
}

template <class Predicate>
bool anyValidKey(Predicate matches) {
  return std::ranges::any_of(Key::all,
                             [&](auto entry) { return entry.second->valid && matches(*entry.second); });
}

}  // namespace

int kp_buffer_create(kp_device* device, size_t pages, kp_buffer_kind kind, kp_buffer** buffer) {
  const Call call(Call::kMaySleep);
  const bool contiguous = kind == KP_BUFFER_CONTIGUOUS;
  const size_t size = pages * kPage;
  call.require(pages > 0, "no pages");
  call.require(!contiguous || size <= device->info().max_contiguous, "too large to be contiguous");
  if (call.fails()) return call.error(ENOMEM);
  auto* created = *buffer = new kp_buffer;
  created->device = device;
  created->contiguous = contiguous;
  created->cpuCopy = static_cast<u8*>(std::aligned_alloc(kPage, size));
  created->deviceCopy.resize(size);
  std::fill_n(created->cpuCopy, size, 0);
  ++device->dependants;
  return 0;
}

int kp_buffer_create_large(kp_device* device, size_t pages, size_t page_size, kp_buffer** buffer) {
  const int result = kp_buffer_create(device, pages, KP_BUFFER_SCATTERED, buffer);
  if (result == 0) (*buffer)->pageSize = page_size;
  return result;
}

void kp_buffer_destroy(kp_buffer* buffer) {
  const Call call(Call::kMaySleep);
  call.require(!anyValidKey([&](const Key& key) { return key.extent.buffer == buffer; }),
               "a valid key still opens it");
  --buffer->device->dependants;
  std::free(buffer->cpuCopy);
  delete buffer;
}

void* kp_buffer_data(const kp_buffer* buffer) { return buffer->cpuCopy; }

uint64_t kp_buffer_dma_address(const kp_buffer* buffer, size_t offset) {
  const Call call(Call::kAtomic);
  call.require(offset < buffer->deviceCopy.size(), "the offset is not inside the buffer");
  const u64 holes = buffer->contiguous ? 0 : offset / buffer->pageSize * buffer->pageSize;
  return (u64{buffer->number} << kOffsetBits) + offset + holes;
}

void kp_buffer_sync_for_cpu(kp_buffer* buffer, size_t offset, size_t length) {
  const Call call(Call::kAtomic);
  copyBytes(Bytes(buffer->deviceCopy).subspan(offset, length), buffer->cpuCopy + offset);
}

void kp_buffer_sync_for_device(kp_buffer* buffer, size_t offset, size_t length) {
  const Call call(Call::kAtomic);
  copyBytes({buffer->cpuCopy + offset, length}, Bytes(buffer->deviceCopy).subspan(offset, length).data());
}

int kp_mr_allocate(kp_device* device, uint32_t max_pages, kp_keys* keys, kp_mr** mr) {
  const Call call(Call::kMaySleep);
  call.require((fabric.features & KP_FEATURE_FAST_REG) != 0, "this backend has no fast registration");
  call.require((device->info().capabilities & KP_CAP_FAST_REG) != 0, "the device has no fast registration");
  if (call.fails()) return call.error(ENOMEM);
  if (max_pages == 0 || max_pages > device->info().max_mr_pages) return -EINVAL;
  *mr = new kp_mr(device, Key::kFastMr);
  (*mr)->maxPages = max_pages;
  *keys = {(*mr)->value, (*mr)->value};
  return 0;
}

int kp_mr_allocate_for_gaps(kp_device* device, uint32_t max_pieces, kp_keys* keys, kp_mr** mr) {
  const int result = kp_mr_allocate(device, max_pieces, keys, mr);
  if (result == 0) (*mr)->takesGaps = true;
  return result;
}

int kp_mr_map(kp_mr* mr, const kp_extent* extent, uint64_t* iova) {
  const Call call(Call::kMaySleep);
  checkMapping(call, *mr, *extent);
  if (call.fails() || divideRoundingUp(extent->offset % kPage + extent->length, kPage) > mr->maxPages)
    return -EINVAL;
  mr->pieces.clear();
  *iova = adopt(*mr, *extent);
  return 0;
}

// A list ends at a gap: only between whole pages may it jump.
int kp_mr_map_list(kp_mr* mr, const kp_sg_list* list, kp_mapping* mapping) {
  const Call call(Call::kMaySleep);
  auto [pieces, count, skip, givenSize] = *list;
  const u64 size = givenSize != 0 ? givenSize : kPage;
  call.require((size & fabric.deviceAttr.page_size_cap) != 0, "the device has no such page size");
  checkMapping(call, *mr, pieces[0]);
  if (call.fails()) return call.error(ENOMEM);
  if (fabric.defects.mapsOnlyAlignedSgOffsets && skip % 128 != 0) return *mapping = {}, 0;
  if (fabric.defects.ignoresSgOffset) skip = 0;
  kp_extent whole{pieces[0].buffer, pieces[0].offset};
  u64 end = whole.offset;
  mr->pieces.clear();
  for (const kp_extent& piece : std::span(pieces, count)) {
    const bool joins = piece.offset == end || (end % size == 0 && piece.offset % size == 0);
    if (!mr->takesGaps &&
        (!joins || whole.offset % size + whole.length + piece.length > mr->maxPages * std::max(size, kPage)))
      break;
    mr->pieces.push_back(piece);
    whole.length += piece.length;
    end = piece.offset + piece.length;
  }
  mr->pieces[0].offset += skip;
  mr->pieces[0].length -= skip;
  const u64 iova = adopt(*mr, {whole.buffer, whole.offset + skip, whole.length - skip});
  *mapping = {static_cast<u32>(mr->pieces.size()), mr->extent.length, iova};
  return 0;
}

void kp_mr_unmap_list(kp_mr* mr) {
  const Call call(Call::kMaySleep);
  call.require(!mr->valid, "the MR is still valid");
}

void kp_mr_set_iova(kp_mr* mr, uint64_t iova) {
  const Call call(Call::kAtomic);
  call.require(mr->freshlyMapped, "the MR is not mapped");
  call.require(iova % kPage == mr->mappedAt % kPage, "the iova has another place in its page");
  mr->extent.iova = iova;
}

void kp_mr_set_tag(kp_mr* mr, uint8_t tag) {
  const Call call(Call::kAtomic);
  mr->nextTag = tag;
}

int kp_mr_register(kp_device* device, const kp_extent* extent, uint32_t access, kp_keys* keys, kp_mr** mr) {
  const Call call(Call::kMaySleep);
  if (fabric.features == KP_FEATURE_FAST_REG) return -EOPNOTSUPP;
  checkExtent(call, device, *extent);
  if (call.fails()) return call.error(ENOMEM);
  if (!soundAccess(access)) return -EINVAL;
  auto* created = *mr = new kp_mr(device, Key::kPlainMr);
  created->extent = *extent;
  created->access = access;
  created->valid = true;
  *keys = {created->value, created->value};
  return 0;
}

void kp_mr_destroy(kp_mr* mr) {
  const Call call(Call::kMaySleep);
  call.require(!anyValidKey([&](const Key& key) { return key.mr == mr->number; }), "an MW is bound to it");
  delete mr;
}

int kp_mw_allocate(kp_device* device, uint8_t type, uint32_t* rkey, kp_mw** mw) {
  const Call call(Call::kMaySleep);
  const u32 capability = type == 1 ? KP_CAP_MW_TYPE_1 : KP_CAP_MW_TYPE_2;
  if ((fabric.features & KP_FEATURE_MW) == 0 || (device->info().capabilities & capability) == 0)
    return -EOPNOTSUPP;
  if (fabric.defects.allocatesNoWindows) return -EOPNOTSUPP;
  if (call.fails()) return call.error(ENOMEM);
  *mw = new kp_mw(device, type == 1 ? Key::kMwType1 : Key::kMwType2);
  *rkey = (*mw)->value;
  return 0;
}

void kp_mw_destroy(kp_mw* mw) {
  const Call call(Call::kMaySleep);
  call.require(mw->kind == Key::kMwType1 || !mw->valid || kp_qp::find(mw->qp) != nullptr,
               "it outlived the queue pair that it is bound to");
  delete mw;
}

// DC is tested against a double of mlx5's libraries instead.
int kp_dc_target_open(kp_cm*, const kp_extent*, uint32_t, kp_dc_address*, kp_dc_target**) {
  return -EOPNOTSUPP;
}
void kp_dc_target_close(kp_dc_target*) {}
int kp_dc_aim(kp_qp*, const kp_dc_address*) { return -EOPNOTSUPP; }
