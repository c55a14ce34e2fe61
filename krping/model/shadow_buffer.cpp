// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/model/shadow_buffer.hpp"

namespace krping::model {
namespace {

u64 wordIn(ConstBytes bytes) {
  u64 word = 0;
  __builtin_memcpy(&word, bytes.data(), sizeof(word));
  return word;
}

}  // namespace

MrRange MrRange::insideMr() const {
  const RemoteBuffer whole = mr->advert();
  const auto from = static_cast<std::int64_t>(address - whole.addr);
  const auto clamp = [&](std::int64_t at) { return std::clamp<std::int64_t>(at, 0, whole.length); };
  return part(clamp(from) - from, clamp(from + length) - clamp(from));
}

u32 MrRanges::bytes() const {
  u32 total = 0;
  for (const MrRange& range : *this) total += range.length;
  return total;
}

Status Shadows::check(bool unchangedToo) {
  for (ShadowBuffer* shadow = newest_; shadow != nullptr; shadow = shadow->older_)
    if (unchangedToo || shadow->awaitsCheck_) TRY(shadow->check());
  return {};
}

Status ShadowBuffer::allocate(const Device& device, std::string_view name, size_t length, kp_buffer_kind kind,
                              Shadows& others) {
  device_ = &device;
  name_.append(name);
  TRY(buffer_.allocate(device, length, kind));
  TRY(expected_.allocate(2 * length));
  others_ = &others;
  older_ = std::exchange(others.newest_, this);
  return {};
}

MrRange ShadowBuffer::byMr(Mr& mr, size_t offset, size_t length) {
  const kp_sge sge = mr.local(0, length).sge;
  return {this, &mr, sge.addr, static_cast<u32>(offset), sge.length, sge.lkey, mr.advert().rkey};
}

MrRange ShadowBuffer::byLocalDmaKey(size_t offset, size_t length) {
  const u32 key = device_->info().local_dma_lkey;
  return {this, nullptr, buffer_.dmaAddress(offset), static_cast<u32>(offset), static_cast<u32>(length),
          key,  key};
}

MrRange ShadowBuffer::byDmaKeys(size_t offset, size_t length) {
  MrRange range = byLocalDmaKey(offset, length);
  range.rkey = device_->info().global_rkey;
  if (device_->iwarp() && device_->hasGlobalRkey()) range.lkey = range.rkey;  // for a READ's sink
  return range;
}

void ShadowBuffer::publish(size_t offset, size_t length) {
  __builtin_memcpy(buffer_.cpu(offset, length).bytes().data(), expected(offset, length).data(), length);
}

void ShadowBuffer::fill(size_t offset, size_t length, const Pattern& pattern) {
  pattern.fill(expect(offset, length, {}));
  publish(offset, length);
}

void ShadowBuffer::store(size_t offset, u64 word) {
  expectWord(offset, word, {});
  publish(offset, sizeof(word));
}

Bytes ShadowBuffer::expect(size_t offset, size_t length, Writer writer) {
  awaitsCheck_ = true;
  if (length == 0) return {};
  writes_[written_++ % writes_.size()] = {static_cast<u32>(offset), static_cast<u32>(length), writer};
  if (writer.step != 0) __builtin_memcpy(&former()[offset], &expected_[offset], length);
  return expected_.span().subspan(offset, length);
}

u64 ShadowBuffer::expectedWord(size_t offset) const { return wordIn(expected(offset, sizeof(u64))); }

u64 ShadowBuffer::wordAsItIs(size_t offset) const { return wordIn(buffer_.peek(offset, sizeof(u64))); }

void ShadowBuffer::expectWord(size_t offset, u64 word, Writer writer) {
  __builtin_memcpy(expect(offset, sizeof(word), writer).data(), &word, sizeof(word));
}

void ShadowBuffer::acceptAsItIs(size_t offset, size_t length) {
  std::ranges::copy(buffer_.peek(offset, length), expect(offset, length, {}).begin());
}

bool ShadowBuffer::differs(size_t offset, size_t length) const {
  return __builtin_memcmp(buffer_.peek(offset, length).data(), expected(offset, length).data(), length) != 0;
}

Status ShadowBuffer::check(size_t offset, size_t length) const {
  if (!differs(offset, length)) return {};
  const ConstBytes found = buffer_.peek(offset, length);
  const ConstBytes wanted = expected(offset, length);
  for (size_t at = 0; at < length; ++at)
    if (found[at] != wanted[at]) return mismatch(offset + at, offset + length);
  return fail(EILSEQ, "data mismatch in {}, which the device is still writing", name_.view());
}

Status ShadowBuffer::check() {
  awaitsCheck_ = false;
  TRY(check(0, size()));
  return checkGuards();
}

}  // namespace krping::model
