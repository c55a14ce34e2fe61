// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/model/shadow_buffer.hpp"

namespace krping::model {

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

Status ShadowBuffer::allocate(const Device& device, const char* name, size_t length, kp_buffer_kind kind) {
  device_ = &device;
  name_ = name;
  TRY(buffer_.allocate(device, length, kind));
  return expected_.allocate(length);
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
  pattern.fill(expect(offset, length));
  publish(offset, length);
}

void ShadowBuffer::store(size_t offset, u64 word) {
  expectWord(offset, word);
  publish(offset, sizeof(word));
}

Bytes ShadowBuffer::expect(size_t offset, size_t length) {
  awaitsCheck_ = true;
  return expected_.span().subspan(offset, length);
}

u64 ShadowBuffer::expectedWord(size_t offset) const {
  u64 word = 0;
  __builtin_memcpy(&word, expected(offset, sizeof(word)).data(), sizeof(word));
  return word;
}

void ShadowBuffer::expectWord(size_t offset, u64 word) {
  __builtin_memcpy(expect(offset, sizeof(word)).data(), &word, sizeof(word));
}

void ShadowBuffer::acceptAsItIs(size_t offset, size_t length) {
  std::ranges::copy(buffer_.peek(offset, length), expect(offset, length).begin());
}

std::optional<WrongByte> ShadowBuffer::findWrongByte(size_t offset, size_t length) const {
  const ConstBytes found = buffer_.peek(offset, length);
  const ConstBytes wanted = expected(offset, length);
  if (__builtin_memcmp(found.data(), wanted.data(), found.size()) == 0) return {};
  for (size_t at = 0; at < length; ++at)
    if (const u8 byte = found[at]; byte != wanted[at]) return WrongByte{offset + at, wanted[at], byte};
  return WrongByte{offset};
}

Status ShadowBuffer::check() {
  awaitsCheck_ = false;
  const std::optional<WrongByte> wrong = findWrongByte(0, size());
  if (!wrong) return checkGuards();
  if (wrong->stillChanging())
    return fail(EILSEQ, "data mismatch in {}, which the device is still writing", name_);
  return fail(EILSEQ, "data mismatch in {}, page {} offset {}: expected {x}, found {x}", name_,
              wrong->offset / kp_page_size(), wrong->offset % kp_page_size(), wrong->expected, wrong->found);
}

}  // namespace krping::model
