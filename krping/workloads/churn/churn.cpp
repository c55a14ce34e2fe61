// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/churn/churn.hpp"

namespace krping {
namespace {

// Each connection has deadlines of its own.
constexpr u64 kNoDeadline = kNever / 2;

// Its halves share no cache line.
size_t bufferLength(const Config& config) { return size_t{2} * config.size + Buffer::kGuardBytes; }

// The connections make their buffers in mid-test, which is too late for a skip.
Result<QpAttr> plan(Config& config, const Device& device) {
  TRY(backendHas(KP_FEATURE_FAST_REG) ? Buffer::checkContiguous(device, bufferLength(config))
                                      : checkMrLimit(device, bufferLength(config)));
  return basicQpAttr(config, 0);
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  return context.drives ? makeChurnClient(context) : makeChurnServer(context);
}

constexpr WorkloadOps kOps{
    .plan = plan, .createFlow = createFlow, .singleFlow = true, .movesNoPayload = true};

constexpr Sample kSamples[] = {
    {"churn,count=3,qps=2", Sample::kFaults | Sample::kAdapters, Sample::Needs::sends},
    {"churn,qps=2", Sample::kGuests},
};

}  // namespace

extern constinit const Workload kChurn{
    .keyword = keywordFor("churn", 10, "Connection set-up and teardown"),
    .headline = Headline::latency,
    .defaults = {.count = 100},
    .settings = (kLatencySettings - Settings{Setting::rate}) |
                Settings{Setting::abandon, Setting::count, Setting::duration, Setting::size, Setting::qps,
                         Setting::cq, Setting::wait, Setting::debug},
    .samples = kSamples,
    .ops = &kOps,
};

Status ChurnConnection::equip(const Config& config, const Waiter& waiter) {
  waiter_ = &waiter;
  QpAttr attr = basicQpAttr(config, 0);
  attr.sendDepth = 2;  // the message, and a nudge
  TRY(connection->createQp(attr));
  memory_ = TRY(connection->allocate(bufferLength(config), KP_ACCESS_LOCAL_WRITE, Memory::Keying::postable));
  receive_.aim(*memory_, 0, config.size);

  const Guard guard(connection->lock());
  connection->onReceive(Callback::to<&ChurnConnection::onReceive>(this));
  return connection->post(receive_);
}

Status ChurnConnection::onReceive(const Wc& wc) {
  if (received) return fail(Symptom::extraCompletion, "one RECV completed twice");
  TRY(checkReceivedLength(wc, receive_.sge.length, number));
  received = true;
  waiter_->wake();
  return {};
}

Status ChurnConnection::check(const Config& config, Role author) const {
  TRY(patternOf(config, 0, author, number).check(memory_->cpu(0, config.size).bytes(), number));
  return memory_->checkGuards("the message");
}

// Unsignalled: the server may get no acknowledgement from a client that hangs up at once.
Status ChurnConnection::send(const Config& config, Role author) {
  const size_t offset = config.size + Buffer::kGuardBytes;
  patternOf(config, 0, author, number).fill(memory_->cpu(offset, config.size).bytes());
  WorkRequest request = WorkRequest::send(memory_->local(offset, config.size));
  const Guard guard(connection->lock());
  return connection->post(request);
}

ChurnFlow::ChurnFlow(const FlowContext& context)
    : Flow(context),
      clientId_(context.clientId),
      mailbox_(connection_),
      churnEndpoint_(run_, {}, config_.timeout) {}

Status ChurnFlow::prepare() {
  return mailbox_.open(1, Buffer::kGuardBytes, Mailbox::Reader::to<&ChurnFlow::onLastWord>(this));
}

Status ChurnFlow::onLastWord(ConstBytes /*message*/, const Wc& /*wc*/) {
  return fail(EPROTO, "the peer sent a message that this test has no place for");
}

Status ChurnFlow::perform() {
  const Status looped = loop();
  noteFigures();
  finish();
  return looped ? conclude() : looped;
}

// It is one long wait of the session's, which keeps the heartbeats going and notices a stop.
Status ChurnFlow::loop() {
  Result<bool> moved = false;
  const auto turn = [&] {
    churnEndpoint_.poll();
    moved = advance(kp_now_ns());
    if (moved && *moved) {
      run_.waiter().wake();
      kp_yield();
    }
    return !moved || over();
  };
  TRY(endpoint_.await("end", turn, kNoDeadline));
  return moved ? Status() : Failure(moved.error());
}

Result<bool> ChurnFlow::dismiss(ChurnConnection& attempt, u64 now) {
  attempt.connection->disconnect();
  if (attempt.connection->drained() && churnEndpoint_.close(*attempt.connection, 0)) {
    attempts_.remove(attempt);
    return true;
  }
  if (now < attempt.since + config_.timeout) return false;
  return fail(ETIMEDOUT, "the queues of connection {} were not flushed within {t}", attempt.number,
              config_.timeout);
}

}  // namespace krping
