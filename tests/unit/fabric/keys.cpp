// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The checks that a device makes before it touches memory, and the requests that change a key.
#include <algorithm>

#include "tests/unit/fabric/objects.hpp"

namespace krping::fake {
namespace {

constexpr u32 kRemoteAccess = KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_ATOMIC;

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

Key* validKey(const kp_qp& qp, u32 value, const kp_device* domain) {
  Key* key = Key::find(value >> 8);
  if (key == nullptr || key->device != domain || !key->valid || key->value != value) return nullptr;
  return key->kind != Key::kMwType2 || key->qp == qp.number ? key : nullptr;
}

bool needsLocalWrite(u32 access) {
  return (access & (KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_ATOMIC)) != 0;
}

}  // namespace

bool soundAccess(u32 access) { return !needsLocalWrite(access) || (access & KP_ACCESS_LOCAL_WRITE) != 0; }

Key::Key(kp_device* owner, Kind keyKind) : device(owner), kind(keyKind) { ++device->dependants; }
Key::~Key() { --device->dependants; }

std::vector<u8> Place::load() const {
  std::vector<u8> data;
  for (const Bytes run : runs) append(run, data);
  return data;
}

void Place::store(ConstBytes data) const {
  for (const Bytes run : runs) {
    const size_t length = std::min(run.size(), data.size());
    copyBytes(data.first(length), run.data());
    data = data.subspan(length);
  }
}

std::optional<Place> reach(const kp_qp& qp, u32 value, u64 address, u64 length, u32 access,
                           const kp_device* domain) {
  if (length == 0) return Place();
  if (domain == nullptr) domain = qp.device;
  const bool remote = (access & kRemoteAccess) != 0;
  if ((value == kGlobalRkey && qp.device->globalRkey && access != KP_ACCESS_REMOTE_ATOMIC) ||
      (value == 0 && fabric.defects.rkeyZeroOpensAll) ||
      (value == kLocalDmaLkey && !remote && (fabric.features & KP_FEATURE_FAST_REG) != 0))
    return reachByDmaAddress(domain, address, length);
  const Key* key = validKey(qp, value, domain);
  if (key == nullptr || (key->access & access) != access || (key->isMw() && !remote)) return std::nullopt;
  const kp_extent& extent = key->extent;
  const bool byMapping = !remote && key->kind == Key::kFastMr && fabric.habits.lkeyKeepsMappedAddress;
  u64 skip = address - (byMapping ? key->mappedAt : extent.iova);
  if (!within(skip, length, extent.length)) return std::nullopt;
  Place place;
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

bool registerMr(const kp_qp& qp, const Request& request) {
  Key* mr = Key::find(request.mr);
  if (mr == nullptr || mr->device != qp.device) return false;
  if (mr->valid && !fabric.defects.registersValidRegions) return false;
  if (request.wr.rkey >> 8 != mr->number || mr->extent.buffer == nullptr) return false;
  if (!soundAccess(request.wr.access)) return false;
  mr->value = request.wr.rkey;
  mr->access = request.wr.access | (fabric.defects.alwaysGrantsLocalWrite ? KP_ACCESS_LOCAL_WRITE : 0);
  return mr->valid = true;
}

bool bindMw(const kp_qp& qp, const Request& request) {
  const kp_send_wr& wr = request.wr;
  Key* mw = Key::find(request.mw);
  const Key* mr = Key::find(request.mr);
  if (mw == nullptr || mw->device != qp.device) return false;
  if (mw->kind == Key::kMwType2 && (mw->valid || wr.sge.length == 0)) return false;
  if (wr.rkey != (mw->number << 8 | static_cast<u8>(mw->value + 1)))
    violation("an MW is bound under a key that is not its next");
  if (wr.sge.length != 0) {
    if (mr == nullptr || mr->device != qp.device || !mr->valid) return false;
    if ((mr->access & KP_ACCESS_MW_BIND) == 0) return false;
    if (needsLocalWrite(wr.access) && (mr->access & KP_ACCESS_LOCAL_WRITE) == 0) return false;
    const u64 start = wr.remote_addr - mr->extent.iova;
    if (!within(start, wr.sge.length, mr->extent.length)) return false;
    mw->extent = {mr->extent.buffer, mr->extent.offset + start, wr.sge.length, wr.remote_addr};
  }
  mw->value = wr.rkey;
  mw->access = wr.access;
  mw->mr = request.mr;
  mw->qp = qp.number;
  mw->valid = wr.sge.length != 0;
  return true;
}

bool invalidate(const kp_qp& qp, u32 value, bool ignoresTag) {
  Key* key = Key::find(value >> 8);
  if (key == nullptr || key->device != qp.device) return false;
  if (key->kind == Key::kPlainMr || key->kind == Key::kMwType1) return false;
  if (key->kind == Key::kMwType2 && !key->valid) violation("an unbound MW is invalidated");
  if (key->valid && validKey(qp, ignoresTag ? key->value : value, qp.device) == nullptr) return false;
  key->valid = false;
  return true;
}

}  // namespace krping::fake
