// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/churn/churn.hpp"

#include "krping/workloads/table.hpp"

namespace krping {
namespace {

// Each visit has deadlines of its own.
constexpr u64 kNoDeadline = kNever / 2;

// Its halves share no cache line.
size_t bufferLength(const Config& config) { return size_t{2} * config.size + Buffer::kGuardBytes; }

// Visits make their buffers in mid-test, which is too late for a skip.
Result<QueueShape> plan(Config& config, const Device& device) {
  TRY(portHas(KP_FEATURE_FAST_REG) ? Buffer::checkContiguous(device, bufferLength(config))
                                   : checkRegionLimit(device, bufferLength(config)));
  return basicShape(config, 0);
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  return context.drives ? makeChurnClient(context) : makeChurnServer(context);
}

}  // namespace

constinit const Workload kChurn{
    .plan = plan, .createFlow = createFlow, .singleFlow = true, .movesNoPayload = true};

Status Visit::equip(const Config& config, const Waiter& waiter) {
  waiter_ = &waiter;
  QueueShape shape = basicShape(config, 0);
  shape.sendDepth = 2;  // the message, and a nudge
  TRY(connection->createQueuePair(shape));
  memory_ = TRY(connection->allocate(bufferLength(config), KP_ACCESS_LOCAL_WRITE, Memory::Keying::postable));
  receive_.aim(*memory_, 0, config.size);

  const Guard guard(connection->lock());
  connection->onReceive(Callback::to<&Visit::onReceive>(this));
  return connection->post(receive_);
}

Status Visit::onReceive(const Completion& completion) {
  if (received) return fail(Symptom::extraCompletion, "one RECV completed twice");
  TRY(checkReceivedLength(completion, receive_.sge.length, number));
  received = true;
  waiter_->wake();
  return {};
}

Status Visit::check(const Config& config, Role author) const {
  TRY(patternOf(config, 0, author, number).check(memory_->cpu(0, config.size).bytes(), number));
  return memory_->checkGuards("the message");
}

// Unsignalled: the server may get no acknowledgement from a client that hangs up at once.
Status Visit::send(const Config& config, Role author) {
  const size_t offset = config.size + Buffer::kGuardBytes;
  patternOf(config, 0, author, number).fill(memory_->cpu(offset, config.size).bytes());
  WorkRequest request = WorkRequest::send(memory_->local(offset, config.size));
  const Guard guard(connection->lock());
  return connection->post(request);
}

ChurnFlow::ChurnFlow(const FlowContext& context)
    : Flow(context), clientId_(context.clientId), mailbox_(connection_), venue_(run_, {}, config_.timeout) {}

Status ChurnFlow::prepare() {
  return mailbox_.open(1, Buffer::kGuardBytes, Mailbox::Reader::to<&ChurnFlow::onLastWord>(this));
}

Status ChurnFlow::onLastWord(ConstBytes /*message*/, const Completion& /*completion*/) {
  return fail(EPROTO, "the peer sent a message that this test has no place for");
}

Status ChurnFlow::perform() {
  const Status churned = loop();
  noteFigures();
  finish();
  return churned ? conclude() : churned;
}

// It is one long wait of the session's, which keeps the heartbeats going and notices a stop.
Status ChurnFlow::loop() {
  Result<bool> moved = false;
  const auto turn = [&] {
    venue_.poll();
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

Result<bool> ChurnFlow::dismiss(Visit& visit, u64 now) {
  visit.connection->disconnect();
  if (visit.connection->drained() && venue_.close(*visit.connection, 0)) {
    visits_.remove(visit);
    return true;
  }
  if (now < visit.since + config_.timeout) return false;
  return fail(ETIMEDOUT, "the queues of connection {} were not flushed within {t}", visit.number,
              config_.timeout);
}

}  // namespace krping
