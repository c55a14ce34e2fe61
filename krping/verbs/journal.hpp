// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The last requests and completions of a QP.
#pragma once

#include "krping/verbs/requests.hpp"

namespace krping {

// A soft device goes by the kernel's own addresses, of which a log gets only the offset in the page.
void printPlace(u64 address, TextWriter& out);

class Journal {
 public:
  struct Entry {
    // `recalled` is a post that only the backend has kept, without its SGEs and its time.
    enum Kind : u8 { posted, refused, recalled, completed };

    static Entry of(Kind kind, const kp_send_wr& request);
    static Entry of(Kind kind, const kp_recv_wr& request);
    static Entry of(const Wc& wc);
    void describe(TextWriter& out) const;

    const char* name = "";
    u64 at = 0;
    kp_sge local{};  // the first SGE, with the length of them all; of a completion, its byte_len
    u64 remoteAddress = 0;
    u32 rkey = 0;
    u32 vendorError = 0;
    u32 alike = 0;  // flushes that came straight behind this one
    u16 sges = 0;
    u8 status = 0;
    u8 flags = 0;
    Kind kind = posted;
    u8 opcode = KP_OP_UNKNOWN;
  };

  void add(const Entry& entry);
  // Oldest first.
  size_t size() const { return std::min<u64>(added_, entries_.size()); }
  const Entry& operator[](size_t index) const {
    return entries_[(added_ - size() + index) % entries_.size()];
  }
  u64 latest() const { return added_ != 0 ? (*this)[size() - 1].at : 0; }

 private:
  std::array<Entry, 16> entries_;
  u64 added_ = 0;
};

}  // namespace krping
