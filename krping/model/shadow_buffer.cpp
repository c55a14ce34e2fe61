// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/model/shadow_buffer.hpp"

#include "krping/verbs/pattern.hpp"

namespace krping::conform {

Status ShadowBuffer::allocate(const Device& device, const char* owner, size_t length, bool contiguous,
                              u64 seed) {
  const size_t whole = divideRoundingUp(length, kp_page_size()) * kp_page_size();
  owner_ = owner;
  random_ = Random(seed);
  TRY(buffer_.allocate(device, whole, contiguous ? KP_BUFFER_CONTIGUOUS : KP_BUFFER_SCATTERED));
  TRY(expected_.allocate(whole));
  scramble(0, whole);
  return {};
}

void ShadowBuffer::publish(size_t offset, size_t length) {
  __builtin_memcpy(buffer_.cpu(offset, length).bytes().data(), expected(offset, length).data(), length);
}

void ShadowBuffer::scramble(size_t offset, size_t length) {
  Pattern(random_.next(), 0, 0).fill(expect(offset, length));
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

Status ShadowBuffer::check() {
  awaitsCheck_ = false;
  const ConstBytes found = buffer_.peek(0, expected_.size());
  if (__builtin_memcmp(found.data(), expected_.begin(), found.size()) == 0)
    return buffer_.checkGuards(owner_);

  size_t offset = 0;
  while (offset + 1 < found.size() && found[offset] == expected_[offset]) ++offset;
  return fail(EILSEQ, "data mismatch in {}, page {} offset {}: expected {x}, found {x}", owner_,
              offset / kp_page_size(), offset % kp_page_size(), expected_[offset], found[offset]);
}

u32 MrRanges::bytes() const {
  u32 total = 0;
  for (const MrRange& range : *this) total += range.length;
  return total;
}

void expectCopy(MrRanges from, MrRanges to) {
  auto target = to.begin();
  size_t filled = 0;
  for (const MrRange& source : from) {
    ConstBytes rest = source.shadow->expected(source.offset, source.length);
    while (!rest.empty() && target != to.end()) {
      const size_t length = std::min(rest.size(), target->length - filled);
      __builtin_memmove(target->shadow->expect(target->offset + filled, length).data(), rest.data(), length);
      rest = rest.subspan(length);
      filled += length;
      if (filled == target->length) {
        ++target;
        filled = 0;
      }
    }
  }
}

}  // namespace krping::conform
