// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Says of wrong bytes which step should have written them, and where they have come from.
#include "krping/model/shadow_buffer.hpp"
#include "krping/verbs/requests.hpp"

namespace krping::model {

const ShadowBuffer::Write* ShadowBuffer::lastWriteOf(size_t offset) const {
  for (u64 back = 1; back <= std::min<u64>(written_, writes_.size()); ++back)
    if (const Write& write = writes_[(written_ - back) % writes_.size()];
        offset - write.offset < write.length)
      return &write;
  return nullptr;
}

void ShadowBuffer::describeOrigin(Damage& damage, const Write* write, TextWriter& out) const {
  const ConstBytes found = buffer_.peek(damage.offset, damage.together);
  const bool byStep = write != nullptr && write->writer.step != 0;
  if (byStep && std::ranges::equal(found, former().subspan(damage.offset, found.size())))
    damage.kind = Damage::stale;
  // Every buffer has runs of zeros.
  const bool telling =
      found.size() >= Damage::kLeastSample && std::ranges::count(found, found[0]) != std::ssize(found);
  if (damage.kind != Damage::unknown || !telling) return out.append(damage.words());

  if (byStep)
    if (const size_t at = asText(expected(write->offset, write->length)).find(asText(found));
        at != std::string_view::npos)
      return out.print("shifted by {}", static_cast<std::int64_t>(damage.offset - write->offset - at));
  for (const ShadowBuffer* other = others_->newest_; other != nullptr; other = other->older_)
    if (const size_t at = asText(other->expected_.span()).find(asText(found)); at != std::string_view::npos)
      return out.print("another transfer's, as in {} at offset {}", other->name_.view(), at % other->size());
  out.append(damage.words());
}

Failure ShadowBuffer::mismatch(size_t offset, size_t end) const {
  Damage damage = Damage::of(buffer_.peek(0, end), offset, [this](size_t at) { return expected_[at]; });
  const Write* write = lastWriteOf(offset);

  TextWriter& out = others_->reason_;
  out.clear();
  out.print("{} at offset {} (page {} offset {}), ", name_.view(), offset, offset / kp_page_size(),
            offset % kp_page_size());
  if (write != nullptr && write->writer.step != 0)
    out.print("last written by the {} of step {}", nameOf(static_cast<kp_opcode>(write->writer.opcode)),
              u64{write->writer.step});
  else
    out.append(write != nullptr ? "which no step should have written" : "which no recent step has written");
  out.print(": expected {x}, found {x}; {} wrong, ", damage.expected, damage.found, damage.count);
  describeOrigin(damage, write, out);
  return fail(EILSEQ, "data mismatch in {}", out.view());
}

}  // namespace krping::model
