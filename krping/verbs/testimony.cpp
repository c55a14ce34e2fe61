// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/testimony.hpp"

#include <tuple>

namespace krping {
namespace {

using Line = FixedText<kTestimonyLine>;

constexpr u32 kBuffersShown = 4;
constexpr u32 kRecalledShown = 4;
constexpr u32 kPortEvents = bitOf(KP_EVENT_PORT_ACTIVE) | bitOf(KP_EVENT_PORT_ERR) |
                            bitOf(KP_EVENT_LID_CHANGE) | bitOf(KP_EVENT_PKEY_CHANGE) |
                            bitOf(KP_EVENT_GID_CHANGE);

void describeEvents(u32 ofQp, const Device& device, TextWriter& out) {
  const u32 events = ofQp | (device.events() & (kRuinEvents | kPortEvents));
  for (u32 event = 0; event <= KP_EVENT_GID_CHANGE; ++event)
    if ((events >> event & 1) != 0) out.print(", event \"{}\"", kp_event_name(static_cast<kp_event>(event)));
}

void describeQp(const Connection& connection, const char* side, TextWriter& out) {
  const Device& device = connection.device();
  out.print("the {}'s QP {} on {}: ", side, connection.number(), device.name());
  if (!device.lost() && !device.quirks().hidesErrorState)
    if (const Result<kp_qp_attr> found = connection.query(KP_QP_STATE))
      out.print("state {}, ", stateName(found->qp_state));
  out.print("{} completions", connection.completions());
  if (connection.peerLeft()) out.append(", disconnected");
  describeEvents(connection.events(), device, out);
}

void recount(const Journal& journal, Line& line, LineSink sink) {
  const u64 now = kp_now_ns();
  for (size_t index = 0; index < journal.size(); ++index) {
    line.clear();
    line.print("  {}us ago: ", (now - journal[index].at) / kMicrosecond);
    journal[index].describe(line);
    sink(line.view());
  }
}

// A timed test keeps no journal of what goes well. Its requests differ little, and these have its own keys.
void recall(const Connection& connection, Line& line, LineSink sink) {
  u32 buffers = 0;
  for (const Memory& memory : connection.memory()) {
    if (++buffers > kBuffersShown) break;
    line.clear();
    line.print("  a buffer of {} bytes at ", memory.length());
    printPlace(memory.local().sge.addr, line);
    line.print(", lkey {x}", memory.local().sge.lkey);
    sink(line.view());
  }

  kp_send_wr request{};
  const auto find = [&](u32 place) {
    const Guard guard(connection.lock());
    return kp_qp_recall(connection.qp(), place, &request);
  };
  u32 length = 0;
  while (find(length)) ++length;
  for (u32 place = length - std::min(length, kRecalledShown); place < length && find(place); ++place) {
    line.clear();
    line.print("  last, as {} of {}: ", place + 1, length);
    Journal::Entry::of(Journal::Entry::recalled, request).describe(line);
    sink(line.view());
  }
}

}  // namespace

void testify(const Connection& connection, const char* side, LineSink sink) {
  if (connection.qp() == nullptr) return;
  const Result<Owned<Journal>> copy = make<Journal>();
  if (copy) {
    const Guard guard(connection.lock());
    **copy = connection.journal();
  }

  Line line;
  describeQp(connection, side, line);
  sink(line.view());
  if (!connection.journals()) recall(connection, line, sink);
  if (copy) recount(**copy, line, sink);
}

void LastWords::take(const Connection& connection) {
  device_ = connection.qp() != nullptr ? &connection.device() : nullptr;
  if (device_ == nullptr) return;
  number_ = connection.number();
  events_ = connection.events();
  const Guard guard(connection.lock());
  journal_ = connection.journal();
}

void LastWords::testify(const char* side, LineSink sink) const {
  if (device_ == nullptr) return;
  Line line;
  line.print("the {}'s QP {} on {}: closed since", side, number_, device_->name());
  describeEvents(events_, *device_, line);
  sink(line.view());
  recount(journal_, line, sink);
}

const Connection* likeliestWitness(const List<Connection>& connections, const Connection* lastResort) {
  const Connection* best = nullptr;
  std::tuple<bool, bool, bool, u64> most;
  const BhGuard noBottomHalves;
  for (const Connection& connection : connections) {
    if (connection.qp() == nullptr) continue;
    const Status health = connection.health();
    const Guard guard(connection.lock());
    const std::tuple merit(isCause(health), &connection != lastResort, !health,
                           connection.journal().latest());
    if (best == nullptr || merit > most) std::tie(best, most) = std::tuple(&connection, merit);
  }
  return best;
}

}  // namespace krping
