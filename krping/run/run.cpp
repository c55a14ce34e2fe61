// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/run.hpp"

#include <krping/engine.h>

#include <algorithm>

#include "krping/command/command.hpp"
#include "krping/command/descriptor.hpp"
#include "krping/run/live_runs.hpp"
#include "krping/run/named_device.hpp"
#include "krping/run/placement.hpp"
#include "krping/run/port_trouble.hpp"
#include "krping/run/protocol.hpp"

namespace krping {
namespace {

// A short `timeout` is meant for the test, not for flushing queues on a busy machine.
constexpr u64 kShortestDrain = 5 * kSecond;
constexpr u64 kLongestDrain = 30 * kSecond;
// How long one call into a driver may take before the run ends without its thread.
constexpr u64 kLongestCall = 60 * kSecond;
constexpr u64 kLongestCallOnceStopped = 2 * kSecond;
constexpr u64 kLongestSleep = 250 * kMillisecond;

}  // namespace

Run::Owner Run::create() {
  Run* run = new (std::nothrow) Run;
  if (run == nullptr) return nullptr;
  if (!run->report_.init() || !run->connectQueue_.init() || !run->waiter_.init() || !run->ended_.init()) {
    run->unreference();
    return nullptr;
  }
  run->id_ = LiveRuns::nextId();
  run->report_.note("run_id", run->id_);
  return Owner(run);
}

Run::~Run() {
  if (server_ != nullptr) server_->unreference();
}

Status Run::parse(std::string_view command) {
  if (command.size() > KRPING_COMMAND_MAX)
    return fail(E2BIG, "the command has {} bytes, over the limit of {}", command.size(), KRPING_COMMAND_MAX);
  TRY(text_.allocate(command.size()));
  std::ranges::copy(command, text_.begin());

  const std::string_view kept(text_.begin(), text_.size());
  report_.setCommand(kept.substr(0, kept.find_last_not_of(" \t\r\n") + 1));
  TRY(parseCommand(kept, config_));
  report_.setCommand(config_);
  return {};
}

Status Run::expect(std::string_view rows) {
  if (rows.empty()) return {};
  // Past the limit only the length is looked at.
  if (rows.size() > KRPING_EXPECT_MAX) return expect::checkRows(rows);
  TRY(rows_.allocate(rows.size()));
  std::ranges::copy(rows, rows_.begin());
  return expect::checkRows(usersRows());
}

Status Run::resolveDevice() { return krping::resolveDevice(config_, portTrouble_); }

std::string_view Run::usersRows() const {
  return server_ != nullptr ? server_->usersRows() : std::string_view(rows_.begin(), rows_.size());
}

void Run::inherit(Run& server) {
  server_ = &server;
  ++server.references_;
  config_ = server.config_;
  report_.setCommand(config_);
}

void Run::start(Body body) {
  const Status launched = launch(body);
  if (launched) return;
  // A persistent server's client has sent its connect request already.
  connectQueue_.close(encodeRefusal(launched.error()));
  end(launched);
}

Status Run::launch(Body body) {
  pulse(kp_now_ns());
  TRY(LiveRuns::add(*this));

  FixedText<16> name;
  name.print("krping/{}", id_);
  body_ = body;
  ++references_;
  const int result = krping::create(thread_, kp_thread_start, name.c_str(), main, this);
  if (result == 0) return {};
  --references_;
  return result == -EINTR ? stopped() : fail(ENOMEM, "no thread for the run: {}", errnoName(-result));
}

void Run::main(void* context) {
  auto& run = *static_cast<Run*>(context);
  const Status status = run.execute();
  run.connectQueue_.close(status ? PrivateData() : encodeRefusal(status.error()));
  run.report_.conclude(status);
  run.suspectPorts();
  if (!run.undrained_.empty()) run.leftBehind_ = true;
  run.end(status);
  run.outwaitDriver();
  run.unreference();
}

Status Run::execute() {
  Charge thread;
  TRY(thread.add(kBytesPerThread, "a thread"));
  TRY(place(config_));
  recorder().run = id_;
  recorder().logsSteps = debugs();
  // A server may not yet know whether its test validates.
  recorder().journals = config_.role != Role::server && (config_.validate || workloadOf(config_).solo);
  if (server_ == nullptr) TRY(checkPorts());
  return body_(*this);
}

Status Run::checkPorts() {
  TRY(krping::checkPorts(config_, portTrouble_));
  if (portTrouble_.view().empty()) return {};
  log(KP_LOG_WARNING, "run {}: warning: {}", id_, portTrouble_.view());
  report_.note("port_down", portTrouble_.view());
  portWasDown_ = true;
  return {};
}

void Run::suspectPorts() {
  if (report_.verdict() != Verdict::fail) return;
  PortTrouble suspects;
  krping::suspectPorts(config_, report_.code(), report_.deviceName(), suspects);
  report_.addToReason(suspects.view());
}

const char* Run::stateName() const {
  constexpr std::array kNames{"connecting", "listening", "running", "done"};
  return kNames[static_cast<size_t>(state())];
}

// A run that was given up stays done, whatever its thread goes on to do.
void Run::enter(State state) {
  for (State last = state_; last != State::done && !state_.compare_exchange_weak(last, state);) continue;
}

void Run::end(const Status& status) {
  report_.conclude(status);
  if (!report_.seal()) return;
  if (!config_.dryRun || !status) report_.logOutcome(id_);
  LiveRuns::remove(*this);
  state_ = State::done;
  ended_.wake();
}

void Run::stop() {
  if (!stopRequested_.exchange(true)) waiter_.wake();
}

bool Run::stuckInDriver() const {
  const u64 lastPulse = lastPulse_;
  const u64 now = kp_now_ns();
  const u64 longest = stopRequested() ? kLongestCallOnceStopped : kLongestCall;
  return !leftBehind_ && now > lastPulse && now - lastPulse > longest;
}

void Run::giveUp() {
  if (leftBehind_.exchange(true)) return;
  log(KP_LOG_WARNING, "run {}: its thread is stuck in the driver, and keeps the module pinned", id_);
  // Two seconds prove nothing against the driver.
  const Failure why =
      stopRequested() ? stopped()
                      : fail(ETIMEDOUT, "a call into the driver has not returned within {t}", kLongestCall);
  report_.conclude(why);
  if (portWasDown_ && !stopRequested()) report_.addToReason(portTrouble_.view());
  stop();
  end(why);
}

bool Run::wait(u64 timeout) {
  if (state_ != State::done && timeout != 0) ended_.wait(std::min(timeout, kLongestSleep));
  if (state_ != State::done && stuckInDriver()) giveUp();
  if (state_ != State::done) return false;

  if (thread_ && leftBehind_) kp_thread_detach(thread_.release());
  thread_.reset();
  return true;
}

void Run::release() {
  stop();
  while (thread_) wait(kNever);
  unreference();
}

void Run::unreference() {
  if (--references_ == 0) delete this;
}

Status Run::check(u64 now) {
  pulse(now);
  if (stopRequested()) return stopped();
  return {};
}

Status Run::sleep(u64 duration) {
  u64 now = kp_now_ns();
  for (const u64 deadline = now + duration; now < deadline; now = kp_now_ns()) {
    TRY(check(now));
    waiter_.wait(std::min(deadline - now, kLongestSleep));
  }
  return check(now);
}

Status Run::dismantle(Owned<Resources> resources) {
  const u64 patience = std::clamp(config_.timeout, kShortestDrain, kLongestDrain);
  const u64 deadline = kp_now_ns() + patience;
  if (resources->close(patience)) return {};

  undrained_.push(std::move(resources));
  log(KP_LOG_WARNING,
      "run {}: the driver has not flushed its queues: their memory is kept, and the module stays pinned",
      id_);
  if (kp_now_ns() < deadline) return stopped();
  return fail(ETIMEDOUT, "the driver did not flush its queues within {t}", patience);
}

void Run::outwaitDriver() {
  if (undrained_.empty()) return;
  while (Owned<Resources> resources = undrained_.pop())
    while (!resources->close(0)) waiter_.wait(kLongestSleep);
  log(KP_LOG_INFO, "run {}: the driver has let go, and the memory that was kept is free", id_);
}

}  // namespace krping
