// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

// Of simulated time, which only a run that never ends can use up.
constexpr u64 kPatience = 300 * kSecond;

const char* nameOf(Personality personality) { return personality == Personality::roce ? "roce" : "iwarp"; }

}  // namespace

World::World(Personality personality, u64 seed)
    : trace_(__FILE__, __LINE__, fmt::format("on {} with seed {}", nameOf(personality), seed)) {
  const char* offset = std::getenv("KRPING_ORDER");  // to explore other orders of events
  fabric.reset(personality, seed + (seed != 0 && offset != nullptr ? std::stoull(offset) : 0));
  EXPECT_EQ(krping_engine_init(), 0);
}

World::~World() {
  fabric.faults = {};
  fabric.recover();
  for (u64 waited = 0; krping_live_rows(nullptr, 0) != 0 && waited < kPatience; waited += kSecond)
    fake::sleepFor(kSecond);
  fake::sleepFor(5 * kSecond);  // for threads that were left behind
  fake::happensAfter(&fabric.violations);
  krping_engine_exit();
  EXPECT_THAT(fabric.violations, testing::IsEmpty());
  EXPECT_EQ(fabric.leaks(), "");
  fabric.reset();
}

Job::Job(const std::string& command, u32 caller, const std::string& rows)
    : run_(krping_run_start_expecting(command.data(), command.size(), rows.data(), rows.size(), caller)) {}

Job::~Job() {
  if (run_ != nullptr) krping_run_release(run_);
}

std::string Job::state() const { return run_ != nullptr ? krping_run_state(run_) : "done"; }

bool Job::ended(u64 within) {
  if (run_ == nullptr) return true;
  for (const u64 deadline = kp_now_ns() + within;;) {
    const u64 now = kp_now_ns();
    if (krping_run_wait(run_, deadline - std::min(now, deadline))) return true;
    if (now >= deadline) return false;
  }
}

void Job::awaitConnected() {
  for (u64 pause = 10 * kMicrosecond; state() == "connecting" && pause < kPatience; pause += pause / 4)
    fake::sleepFor(pause);
}

Outcome Job::wait() {
  if (run_ == nullptr) return {ENOMEM, "result=fail\nreason=no memory for a run\n"};
  if (!ended(kPatience)) {
    ADD_FAILURE() << "a run that is " << state() << " does not end";
    return stop();
  }
  std::string report(krping_run_report(run_, nullptr, 0), '\0');
  krping_run_report(run_, report.data(), report.size() + 1);
  return {-krping_run_result(run_), report};
}

Outcome Job::stop() {
  if (run_ != nullptr) krping_run_stop(run_);
  if (!ended(kPatience)) throw std::runtime_error("a run ignores its stop");
  return wait();
}

std::string server(const std::string& options) { return "server,addr=192.0.2.1," + options; }
std::string client(const std::string& options) { return "client,addr=192.0.2.1," + options; }

Outcome run(const std::string& command, const std::string& rows) { return Job(command, kRoot, rows).wait(); }

Pair runPair(const std::string& serverOptions, const std::string& clientOptions, const std::string& rows) {
  Job serving(server(serverOptions), kRoot, rows);
  serving.awaitConnected();
  const Outcome clientOutcome = run(client(clientOptions), rows);
  const bool unreached = !serving.ended(kSecond) && serving.state() == "listening";
  return {unreached ? serving.stop() : serving.wait(), clientOutcome};
}

Pair passingPair(const std::string& serverOptions, const std::string& clientOptions) {
  const Pair pair = runPair(serverOptions, clientOptions);
  EXPECT_THAT(pair.client, Passed());
  EXPECT_THAT(pair.server, Passed());
  return pair;
}

void forgiveMeantRefusals() {
  constexpr std::array kMeant{"queue is full",    "too many SGEs",     "too much inline data",
                              "lacks the opcode", "not connected yet", "the QP is in RESET"};
  std::erase_if(fabric.violations, [&](const std::string& what) {
    return std::ranges::any_of(kMeant, [&](const char* why) { return what.ends_with(why); });
  });
}

void onNthTransfer(u64 nth, kp_opcode opcode, size_t length, std::function<void(fake::Transfer&)> harm) {
  fabric.faults.onTransfer = [=](fake::Transfer& transfer) mutable {
    if (transfer.opcode == opcode && transfer.data.size() == length && --nth == 0) harm(transfer);
  };
}

std::string fabricName(const testing::TestParamInfo<Personality>& info) { return nameOf(info.param); }

std::string testName(std::string options) {
  std::ranges::replace_if(options, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return options;
}

}  // namespace krping::test
