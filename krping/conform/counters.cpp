// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A port's counters move as the traffic says. Others' traffic moves them too.

#include "krping/conform/fixture.hpp"
#include "krping/verbs/driver.hpp"

namespace krping::conform {
namespace {

enum class Counts : u8 {
  packets,
  sends,
  writes,
  reads,
  rnrNaks,
  rnrFailures,
  timeouts,
  retryFailures,
  duplicates,
  gaps
};

struct KnownCounter {
  const char* driver;
  const char* name;
  Counts what;
};

// Each driver names its own, so only those whose meaning its source or its manual gives are here.
constexpr KnownCounter kKnownCounters[] = {
    {"rxe", "sent_pkts", Counts::packets},
    {"rxe", "rcvd_pkts", Counts::packets},
    {"rxe", "rdma_sends", Counts::sends},
    {"rxe", "rdma_recvs", Counts::sends},
    {"rxe", "send_rnr_err", Counts::rnrNaks},
    {"rxe", "rcvd_rnr_err", Counts::rnrNaks},
    {"rxe", "retry_rnr_exceeded_err", Counts::rnrFailures},
    {"rxe", "completer_retry_err", Counts::timeouts},
    {"rxe", "retry_exceeded_err", Counts::retryFailures},
    {"rxe", "duplicate_request", Counts::duplicates},
    {"rxe", "out_of_seq_request", Counts::gaps},
    {"mlx5", "rx_write_requests", Counts::writes},
    {"mlx5", "rx_read_requests", Counts::reads},
    {"mlx5", "out_of_buffer", Counts::rnrNaks},
    {"mlx5", "local_ack_timeout_err", Counts::timeouts},
    {"mlx5", "duplicate_request", Counts::duplicates},
    {"mlx5", "out_of_sequence", Counts::gaps},
};

struct Movement {
  Counts what;
  u32 amount;
  bool exact = true;
};

struct Reading {
  const char* name;
  Movement expected;
  u64 before;
  u64 excess;  // the same in every attempt so far, or 0
};

class Tally {
 public:
  explicit Tally(Fixture& test) : test_(test) {}

  // A counter that overshoots by the same amount each time is wrong. Other traffic is not so regular.
  Status expect(std::initializer_list<Movement> movements, FunctionRef<Status()> traffic) {
    constexpr u32 kAttempts = 6;
    TRY(choose(movements));
    for (u32 attempt = 0; attempt < kAttempts; ++attempt) {
      for (Reading& reading : readings()) reading.before = TRY(read(reading));
      TRY(traffic());
      for (Reading& reading : readings()) {
        const u64 excess = TRY(awaitMovement(reading));
        reading.excess = reading.expected.exact && (attempt == 0 || excess == reading.excess) ? excess : 0;
      }
      if (std::ranges::max(readings(), {}, &Reading::excess).excess == 0) return {};
    }
    const Reading wrong = std::ranges::max(readings(), {}, &Reading::excess);
    return fail(Symptom::other, "expected {} to move by {}, found {} each time", wrong.name,
                wrong.expected.amount, wrong.expected.amount + wrong.excess);
  }

 private:
  std::span<Reading> readings() { return std::span(readings_).first(count_); }

  Status choose(std::initializer_list<Movement> movements) {
    const DriverName driver(test_.device().info().driver_id);
    for (const KnownCounter& counter : kKnownCounters)
      for (const Movement& movement : movements)
        if (counter.what == movement.what && driver.view() == counter.driver && TRY(find(counter.name)))
          readings_[count_++] = {counter.name, movement};
    if (count_ == 0) return unsupported("the device has no counter for this whose meaning is known");
    return {};
  }

  Result<std::optional<u64>> find(const char* name) const {
    std::optional<u64> found;
    TRY(forEachCounter(test_.device(), name, [&](std::string_view, u64 value) { found = value; }));
    return found;
  }

  Result<u64> read(const Reading& reading) const { return TRY(find(reading.name)).value_or(0); }

  // Gives how much further it has gone. A counter may be of 32 bits, and is brought up to date only now and
  // then.
  Result<u64> awaitMovement(const Reading& reading) const {
    test_.doing().print("waiting for {} to move by {}", reading.name, reading.expected.amount);
    Result<u64> now;
    const auto moved = [&] { return static_cast<u32>(*now - reading.before); };
    TRY(test_.watchFor("such movement",
                       [&] { return !(now = read(reading)) || moved() >= reading.expected.amount; }));
    TRY(now);
    return moved() - reading.expected.amount;
  }

  Fixture& test_;
  std::array<Reading, 12> readings_{};
  size_t count_ = 0;
};

Status soundTraffic(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * test.mtu() + 1));
  TRY(test.connectByHand());
  return Tally(test).expect(
      {{Counts::packets, 9, false},
       {Counts::sends, 3},
       {Counts::writes, 2, false},
       {Counts::reads, 1, false},
       {Counts::rnrNaks, 0},
       {Counts::rnrFailures, 0},
       {Counts::retryFailures, 0},
       {Counts::duplicates, 0},
       {Counts::gaps, 0}},
      [&]() -> Status {
        // Each WRITE is closed by a SEND.
        for (const kp_opcode opcode : {KP_OP_SEND, KP_OP_WRITE, KP_OP_WRITE, KP_OP_READ})
          TRY(test.requester.transfer(opcode, near, far));
        return {};
      });
}

Status failOneSend(Fixture& test, kp_status status) {
  test.expectErrors();
  TRY(test.requester.queue(KP_OP_SEND, {}, {}))->withoutReceive();
  return test.awaitStatus(*TRY(test.requester.postAndForget()), status);
}

Status missingReceives(Fixture& test) {
  return Tally(test).expect({{Counts::rnrNaks, 3}, {Counts::rnrFailures, 1}, {Counts::retryFailures, 0}},
                            [&]() -> Status {
                              TRY(test.createPair());
                              test.requester.attr().rnr_retry = 2;
                              TRY(test.bringUp());
                              return failOneSend(test, KP_WC_RNR_RETRY_EXC_ERR);
                            });
}

Status lostPackets(Fixture& test) {
  return Tally(test).expect({{Counts::gaps, 1, false}, {Counts::retryFailures, 1}, {Counts::rnrFailures, 0}},
                            [&]() -> Status {
                              TRY(test.createPair());
                              ++test.requester.attr().sq_psn;
                              test.requester.giveUpSoon();
                              TRY(test.bringUp());
                              return failOneSend(test, KP_WC_RETRY_EXC_ERR);
                            });
}

Status missingAnswers(Fixture& test) {
  return Tally(test).expect({{Counts::timeouts, 1, false}, {Counts::retryFailures, 1}}, [&]() -> Status {
    TRY(test.createPair());
    test.requester.giveUpSoon();
    TRY(test.requester.advanceTo(KP_QPS_RTS));
    return failOneSend(test, KP_WC_RETRY_EXC_ERR);
  });
}

Status repeatedPackets(Fixture& test) {
  return Tally(test).expect({{Counts::duplicates, 1}}, [&]() -> Status {
    TRY(test.connectByHand());
    TRY(test.requester.barrier());
    TRY(test.requester.moveTo(KP_QPS_RESET));
    TRY(test.requester.advanceTo(KP_QPS_RTS));
    TRY(test.requester.queue(KP_OP_SEND, {}, {}))->withoutReceive();
    return test.requester.run();
  });
}

constexpr Case kCounterCases[] = {
    {"traffic", soundTraffic, 0, kMrs}, {"rnr", missingReceives},        {"gaps", lostPackets},
    {"timeouts", missingAnswers},       {"duplicates", repeatedPackets},
};

}  // namespace

constinit const Family kCounters{"counters", kCounterCases, kInfiniBand | kOnePort};

}  // namespace krping::conform
