// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/journal.hpp"

namespace krping {
namespace {

void takeList(std::span<const kp_sge> list, Journal::Entry& entry) {
  entry.sges = static_cast<u16>(list.size());
  for (const kp_sge& sge : list) entry.local = {list[0].addr, entry.local.length + sge.length, list[0].lkey};
}

// By its code, since a passing run logs no " error".
void describeCompletion(const Journal::Entry& entry, TextWriter& out) {
  const bool good = entry.status == KP_WC_SUCCESS;
  out.print("completed {}: {}", entry.name, good ? "success" : nameOf(symptomOfStatus(entry.status)));
  if (!good) out.print(", vendor_err {x}", entry.vendorError);
  if (entry.local.length != 0) out.print(", byte_len {}", entry.local.length);
  if (entry.alike != 0) out.print(", and {} more so", entry.alike);
}

void describeRequest(const Journal::Entry& entry, TextWriter& out) {
  const auto opcode = static_cast<kp_opcode>(entry.opcode);
  const bool changesKey = opcode >= KP_OP_LOCAL_INV && opcode <= KP_OP_BIND_MW;
  out.print("{} {}", entry.kind == Journal::Entry::refused ? "refused" : "posted", entry.name);
  if (entry.kind != Journal::Entry::recalled && !changesKey) out.print(" of {} bytes", entry.local.length);
  if (entry.sges > 1) out.print(" in {} SGEs", entry.sges);
  if ((entry.flags & KP_SEND_INLINE) != 0) {
    out.append(", inline");
  } else if (entry.sges != 0) {
    out.append(", local ");
    printPlace(entry.local.addr, out);
    out.print(" lkey {x}", entry.local.lkey);
  }
  if (needsRkey(opcode)) {
    out.append(", remote ");
    printPlace(entry.remoteAddress, out);
    out.print(" rkey {x}", entry.rkey);
  }
  if (changesKey || opcode == KP_OP_SEND_WITH_INV) out.print(", key {x}", entry.rkey);
  if ((entry.flags & KP_SEND_FENCE) != 0) out.append(", fenced");
  if ((entry.flags & KP_SEND_SIGNALED) != 0) out.append(", signalled");
}

bool isFlush(const Journal::Entry& entry) { return entry.status == KP_WC_WR_FLUSH_ERR; }

}  // namespace

void printPlace(u64 address, TextWriter& out) {
  if (address >> 63 != 0)
    out.print("...{x}", address % kp_page_size());
  else
    out.print("{x}", address);
}

Journal::Entry Journal::Entry::of(Kind kind, const kp_send_wr& request) {
  Entry entry{.name = nameOf(static_cast<kp_opcode>(request.opcode)),
              .at = kp_now_ns(),
              .remoteAddress = request.remote_addr,
              .rkey = request.rkey,
              .flags = request.flags,
              .kind = kind,
              .opcode = request.opcode};
  takeList({request.sge_list != nullptr ? request.sge_list : &request.sge, request.num_sge}, entry);
  return entry;
}

Journal::Entry Journal::Entry::of(Kind kind, const kp_recv_wr& request) {
  Entry entry{.name = "RECV", .at = kp_now_ns(), .kind = kind, .opcode = KP_OP_RECV};
  takeList({request.sge_list, request.num_sge}, entry);
  return entry;
}

Journal::Entry Journal::Entry::of(const Wc& wc) {
  const auto& request = cqeOf<Cqe>(wc);
  const bool hasLength = wc.status == KP_WC_SUCCESS && (request.isReceive || wc.opcode == KP_OP_READ);
  return {.name = request.name,
          .at = kp_now_ns(),
          .local = {.length = hasLength ? wc.byte_length : 0},
          .vendorError = wc.vendor_error,
          .status = static_cast<u8>(std::min(wc.status, 255U)),
          .kind = completed};
}

void Journal::Entry::describe(TextWriter& out) const {
  kind == completed ? describeCompletion(*this, out) : describeRequest(*this, out);
}

// A queue's flush would push out what led to it.
void Journal::add(const Entry& entry) {
  Entry& last = entries_[(added_ - 1) % entries_.size()];
  if (isFlush(entry) && isFlush(last))
    ++last.alike;
  else
    entries_[added_++ % entries_.size()] = entry;
}

}  // namespace krping
