// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// port_memory.h, and the checks that a device makes before it touches memory.
#include <krping/port_dc.h>

#include <algorithm>
#include <cstdlib>

#include "krping/base/math.hpp"
#include "tests/unit/fake-port/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

constexpr u64 kPage = 4 * kKiB;
constexpr u32 kRemoteAccess = KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_ATOMIC;

// A DMA address is the buffer's number above an offset, with a hole after each page of a scattered buffer.
constexpr int kOffsetBits = 36;

bool within(u64 offset, u64 length, u64 size) { return offset <= size && length <= size - offset; }

std::optional<Place> reachByDmaAddress(const kp_device* device, u64 address, u64 length) {
  kp_buffer* buffer = kp_buffer::find(address >> kOffsetBits);
  u64 offset = address % (u64{1} << kOffsetBits);
  bool mapped = buffer != nullptr && buffer->device == device;
  if (mapped && !buffer->contiguous) {
    mapped = within(offset % (2 * kPage), length, kPage);
    offset = offset / (2 * kPage) * kPage + offset % kPage;
  }
  if (mapped && within(offset, length, buffer->deviceCopy.size()))
    return Place{{Bytes(buffer->deviceCopy).subspan(offset, length)}};
  violation("DMA to an address that is not mapped");
  return std::nullopt;
}

Key* validKey(const kp_qp& qp, u32 value) {
  Key* key = Key::find(value >> 8);
  if (key == nullptr || key->device != qp.device || !key->valid || key->value != value) return nullptr;
  return key->kind != Key::kWindowType2 || key->qp == qp.number ? key : nullptr;
}

bool needsLocalWrite(u32 access) {
  return (access & (KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_ATOMIC)) != 0;
}
bool soundAccess(u32 access) { return !needsLocalWrite(access) || (access & KP_ACCESS_LOCAL_WRITE) != 0; }

void checkExtent(const Call& call, const kp_device* device, const kp_extent& extent) {
  call.require(extent.buffer->device == device, "the buffer is mapped for another device");
  call.require(extent.length > 0 && within(extent.offset, extent.length, extent.buffer->deviceCopy.size()),
               "the extent is not inside its buffer");
  call.require(extent.iova % kPage == extent.offset % kPage, "the iova has another place in its page");
}

template <class Predicate>
bool anyValidKey(Predicate matches) {
  return std::ranges::any_of(Key::all,
                             [&](auto entry) { return entry.second->valid && matches(*entry.second); });
}

}  // namespace

namespace krping::fake {

Key::Key(kp_device* owner, Kind keyKind) : device(owner), kind(keyKind) { ++device->dependants; }
Key::~Key() { --device->dependants; }

std::vector<u8> Place::load() const {
  std::vector<u8> data;
  for (const Bytes run : runs) data.insert(data.end(), run.begin(), run.end());
  return data;
}

void Place::store(ConstBytes data) const {
  for (const Bytes run : runs) {
    const size_t length = std::min(run.size(), data.size());
    std::copy_n(data.begin(), length, run.begin());
    data = data.subspan(length);
  }
}

std::optional<Place> reach(const kp_qp& qp, u32 value, u64 address, u64 length, u32 access) {
  if (length == 0) return Place();
  const bool remote = (access & kRemoteAccess) != 0;
  if ((value == kGlobalRkey && qp.device->globalRkey) ||
      (value == kLocalDmaLkey && !remote && (fabric.features & KP_FEATURE_FAST_REG) != 0))
    return reachByDmaAddress(qp.device, address, length);
  const Key* key = validKey(qp, value);
  if (key == nullptr || (key->access & access) != access || (key->isWindow() && !remote)) return std::nullopt;
  const kp_extent& extent = key->extent;
  if (!within(address - extent.iova, length, extent.length)) return std::nullopt;
  Place place;
  u64 skip = address - extent.iova;
  for (const kp_extent& piece : key->pieces.empty() ? std::span(&extent, 1) : std::span(key->pieces)) {
    const u64 start = std::min<u64>(skip, piece.length);
    const u64 taken = std::min(length, piece.length - start);
    if (taken != 0)
      place.runs.push_back(Bytes(piece.buffer->deviceCopy).subspan(piece.offset + start, taken));
    skip -= start;
    length -= taken;
  }
  return place;
}

bool allowsRemoteWrite(u32 lkey) {
  const Key* key = Key::find(lkey >> 8);
  return lkey == kGlobalRkey || (key != nullptr && (key->access & KP_ACCESS_REMOTE_WRITE) != 0);
}

bool registerRegion(const kp_qp& qp, const Request& request) {
  Key* region = Key::find(request.region);
  if (region == nullptr || region->device != qp.device || region->valid) return false;
  if (request.wr.rkey >> 8 != region->number || region->extent.buffer == nullptr) return false;
  if (!soundAccess(request.wr.access)) return false;
  region->value = request.wr.rkey;
  region->access = request.wr.access;
  return region->valid = true;
}

bool bindWindow(const kp_qp& qp, const Request& request) {
  const kp_send_wr& wr = request.wr;
  Key* window = Key::find(request.window);
  const Key* region = Key::find(request.region);
  if (window == nullptr || window->device != qp.device) return false;
  if (window->kind == Key::kWindowType2 && (window->valid || wr.sge.length == 0)) return false;
  if (wr.rkey != (window->number << 8 | static_cast<u8>(window->value + 1)))
    violation("a window is bound under a key that is not its next");
  if (wr.sge.length != 0) {
    if (region == nullptr || region->device != qp.device || !region->valid) return false;
    if ((region->access & KP_ACCESS_WINDOW_BIND) == 0) return false;
    if (needsLocalWrite(wr.access) && (region->access & KP_ACCESS_LOCAL_WRITE) == 0) return false;
    const u64 start = wr.remote_addr - region->extent.iova;
    if (!within(start, wr.sge.length, region->extent.length)) return false;
    window->extent = {region->extent.buffer, region->extent.offset + start, wr.sge.length, wr.remote_addr};
  }
  window->value = wr.rkey;
  window->access = wr.access;
  window->region = request.region;
  window->qp = qp.number;
  window->valid = wr.sge.length != 0;
  return true;
}

bool invalidate(const kp_qp& qp, u32 value) {
  Key* key = Key::find(value >> 8);
  if (key == nullptr || key->device != qp.device) return false;
  if (key->kind == Key::kPlainRegion || key->kind == Key::kWindowType1) return false;
  if (key->kind == Key::kWindowType2 && !key->valid) violation("an unbound window is invalidated");
  if (key->valid && validKey(qp, value) == nullptr) return false;
  key->valid = false;
  return true;
}

}  // namespace krping::fake

uint32_t kp_device_count() { return fabric.removed ? 0 : 1; }

int kp_device_open(kp_cm* cm, bool global_rkey, kp_device_info* info, kp_device** device) {
  const Call call(Call::kMaySleep);
  const bool kernel = (fabric.features & KP_FEATURE_FAST_REG) != 0;
  call.require(cm->hasDevice, "the identifier is bound to no device");
  if (call.fails()) return call.error(ENOMEM);
  if (fabric.removed) return -ENODEV;
  if (global_rkey && !kernel) return -EOPNOTSUPP;
  *info = fabric.device;
  info->global_rkey = global_rkey ? kGlobalRkey : 0;
  if (!kernel) info->capabilities &= ~(KP_CAP_FAST_REG | KP_CAP_READ_WITH_INV);
  if (!kernel) info->max_region_pages = ~0U;
  *device = new kp_device{global_rkey};
  return 0;
}

void kp_device_close(kp_device* device) {
  const Call call(Call::kMaySleep);
  call.require(device->dependants == 0, "it still has queues, keys or buffers");
  delete device;
}

bool kp_device_removed(const kp_device*) {
  const Call call(Call::kAtomic);
  return fabric.removed;
}

bool kp_device_owns(const kp_device*, const kp_cm* cm) {
  const Call call(Call::kMaySleep);
  return cm->hasDevice;
}

int kp_buffer_create(kp_device* device, size_t pages, bool contiguous, kp_buffer** buffer) {
  const Call call(Call::kMaySleep);
  const size_t size = pages * kPage;
  call.require(pages > 0, "no pages");
  call.require(!contiguous || size <= fabric.device.max_contiguous, "too large to be contiguous");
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
  const u64 holes = buffer->contiguous ? 0 : offset / kPage * kPage;
  return (u64{buffer->number} << kOffsetBits) + offset + holes;
}

void kp_buffer_sync_for_cpu(kp_buffer* buffer, size_t offset, size_t length) {
  const Call call(Call::kAtomic);
  std::ranges::copy(Bytes(buffer->deviceCopy).subspan(offset, length), buffer->cpuCopy + offset);
}

void kp_buffer_sync_for_device(kp_buffer* buffer, size_t offset, size_t length) {
  const Call call(Call::kAtomic);
  std::copy_n(buffer->cpuCopy + offset, length, Bytes(buffer->deviceCopy).subspan(offset, length).data());
}

int kp_mr_allocate(kp_device* device, uint32_t max_pages, kp_keys* keys, kp_mr** mr) {
  const Call call(Call::kMaySleep);
  call.require((fabric.features & KP_FEATURE_FAST_REG) != 0, "this port has no fast registration");
  if (call.fails()) return call.error(ENOMEM);
  if (max_pages == 0 || max_pages > fabric.device.max_region_pages) return -EINVAL;
  *mr = new kp_mr(device, Key::kFastRegion);
  (*mr)->maxPages = max_pages;
  *keys = {(*mr)->value, (*mr)->value};
  return 0;
}

int kp_mr_map(kp_mr* mr, const kp_extent* extent) {
  const Call call(Call::kAtomic);
  call.require(mr->kind == Key::kFastRegion && !mr->valid, "the region is valid");
  checkExtent(call, mr->device, *extent);
  if (call.fails() || divideRoundingUp(extent->offset % kPage + extent->length, kPage) > mr->maxPages)
    return -EINVAL;
  mr->extent = *extent;
  mr->pieces.clear();
  return 0;
}

// A list ends at a gap: only between whole pages may it jump.
int kp_mr_map_list(kp_mr* mr, const kp_extent* pieces, uint32_t count, uint32_t skip, uint32_t* entries,
                   uint64_t* length) {
  const Call call(Call::kMaySleep);
  call.require(mr->kind == Key::kFastRegion && !mr->valid, "the region is valid");
  checkExtent(call, mr->device, pieces[0]);
  if (call.fails()) return call.error(ENOMEM);
  kp_extent whole{pieces[0].buffer, pieces[0].offset, 0, pieces[0].iova};
  u64 end = whole.offset;
  mr->pieces.clear();
  for (const kp_extent& piece : std::span(pieces, count)) {
    const bool joins = piece.offset == end || (end % kPage == 0 && piece.offset % kPage == 0);
    if (!joins || whole.offset % kPage + whole.length + piece.length > mr->maxPages * kPage) break;
    mr->pieces.push_back(piece);
    whole.length += piece.length;
    end = piece.offset + piece.length;
  }
  mr->pieces[0].offset += skip;
  mr->pieces[0].length -= skip;
  mr->extent = {whole.buffer, whole.offset + skip, whole.length - skip, whole.iova + skip};
  *entries = mr->pieces.size();
  *length = mr->extent.length;
  return 0;
}

int kp_mr_register(kp_device* device, const kp_extent* extent, uint32_t access, kp_keys* keys, kp_mr** mr) {
  const Call call(Call::kMaySleep);
  if (fabric.features == KP_FEATURE_FAST_REG) return -EOPNOTSUPP;
  checkExtent(call, device, *extent);
  if (call.fails()) return call.error(ENOMEM);
  if (!soundAccess(access)) return -EINVAL;
  auto* region = *mr = new kp_mr(device, Key::kPlainRegion);
  region->extent = *extent;
  region->access = access;
  region->valid = true;
  *keys = {region->value, region->value};
  return 0;
}

void kp_mr_destroy(kp_mr* mr) {
  const Call call(Call::kMaySleep);
  call.require(!anyValidKey([&](const Key& key) { return key.region == mr->number; }),
               "a window is bound to it");
  delete mr;
}

int kp_mw_allocate(kp_device* device, uint8_t type, uint32_t* rkey, kp_mw** mw) {
  const Call call(Call::kMaySleep);
  const u32 capability = type == 1 ? KP_CAP_WINDOW_TYPE_1 : KP_CAP_WINDOW_TYPE_2;
  if ((fabric.features & KP_FEATURE_WINDOWS) == 0 || (fabric.device.capabilities & capability) == 0)
    return -EOPNOTSUPP;
  if (call.fails()) return call.error(ENOMEM);
  *mw = new kp_mw(device, type == 1 ? Key::kWindowType1 : Key::kWindowType2);
  *rkey = (*mw)->value;
  return 0;
}

void kp_mw_destroy(kp_mw* mw) {
  const Call call(Call::kMaySleep);
  call.require(mw->kind == Key::kWindowType1 || !mw->valid || kp_qp::find(mw->qp) != nullptr,
               "it outlived the queue pair that it is bound to");
  delete mw;
}

// DC is tested against a double of mlx5's libraries instead.
int kp_dc_target_open(kp_cm*, const kp_extent*, uint32_t, kp_dc_address*, kp_dc_target**) {
  return -EOPNOTSUPP;
}
void kp_dc_target_close(kp_dc_target*) {}
int kp_dc_aim(kp_qp*, const kp_dc_address*) { return -EOPNOTSUPP; }
