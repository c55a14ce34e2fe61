// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/mailbox.hpp"

#include <algorithm>

namespace krping {

Result<u32> receivedLength(const Wc& wc) {
  const u32 room = cqeOf<Receive>(wc).sge.length;
  if (wc.byte_length > room)
    return fail(Symptom::byteLen, "a RECV of {} bytes completed with byte_len {}", room, wc.byte_length);
  return wc.byte_length;
}

Status Mailbox::open(u32 slots, u32 slotSize, Reader reader) {
  reader_ = reader;
  TRY(receives_.allocate(slots));
  TRY(message_.allocate(slotSize));
  memory_ = TRY(
      connection_.allocate(size_t{2} * slots * slotSize, KP_ACCESS_LOCAL_WRITE, Memory::Keying::postable));

  const Guard guard(connection_.lock());
  connection_.onReceive(Callback::to<&Mailbox::onReceive>(this));
  for (size_t slot = 0; slot < slots; ++slot) {
    receives_[slot].aim(*memory_, slot * slotSize, slotSize);
    TRY(connection_.post(receives_[slot]));
  }
  return {};
}

WorkRequest Mailbox::stage(ConstBytes message) {
  const size_t offset = (receives_.size() + nextSlot_) * message_.size();
  if (++nextSlot_ == receives_.size()) nextSlot_ = 0;
  std::ranges::copy(message, memory_->cpu(offset, message.size()).bytes().begin());
  return WorkRequest::send(connection_.payload(*memory_, offset, message.size()));
}

// The receive goes back before the reader can answer: some peers grant no retries when none is posted.
Status Mailbox::onReceive(const Wc& wc) {
  auto& receive = cqeOf<Receive>(wc);
  // Heartbeats would hide a lost message for ever.
  if (!connection_.sharesReceives() && &receive != &receives_[nextReceive_])
    return fail(Symptom::order, "a RECV completed before an earlier one, whose completion never came");
  if (++nextReceive_ == receives_.size()) nextReceive_ = 0;
  const u32 length = TRY(receivedLength(wc));
  std::ranges::copy(receive.memory->cpu(receive.offset, length).bytes(), message_.begin());
  const Status reposted = connection_.post(receive);
  TRY(reader_(message_.span().first(length), wc));
  return reposted;
}

}  // namespace krping
