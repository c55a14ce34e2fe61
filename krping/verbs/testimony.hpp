// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a QP can tell of a failure, as lines for a person.
#pragma once

#include "krping/verbs/connection.hpp"

namespace krping {

using LineSink = FunctionRef<void(std::string_view line)>;

inline constexpr size_t kTestimonyLine = 160;
inline constexpr size_t kMostTestimonyLines = 32;

// From a thread, before the connection is closed. `side` is a word such as "client".
void testify(const Connection& connection, const char* side, LineSink sink);

// What a QP can still tell once it is closed. Memory is often judged only then.
class LastWords {
 public:
  // From a thread. The connection's device must outlive this.
  void take(const Connection& connection);
  void testify(const char* side, LineSink sink) const;

 private:
  const Device* device_ = nullptr;
  u32 number_ = 0;
  u32 events_ = 0;
  Journal journal_;
};

// Of those that have a QP: one that knows a cause, or else the last to note anything. Null if there is none.
const Connection* likeliestWitness(const List<Connection>& connections,
                                   const Connection* lastResort = nullptr);

}  // namespace krping
