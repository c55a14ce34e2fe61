// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/io/io.hpp"

#include <krping/rw.h>

#include "krping/base/wire.hpp"

namespace krping {
namespace {

constexpr u32 kMostSges = 32;

enum CommandFlag : u8 { kRead = 1 << 0, kTrial = 1 << 1 };

u32 pagesFor(u32 size) { return static_cast<u32>(divideRoundingUp(size, kp_page_size())); }

// A transfer becomes lists of SGEs, or MRs that are each invalidated, registered and read into.
u32 requestsInTransfer(const Device& device, u32 pages, u32 sges) {
  const kp_device_info& info = device.info();
  const u32 fewestSges = device.iwarp() ? sges : std::clamp(info.max_read_sge, 1U, sges);
  const u32 mrPages = std::clamp(info.max_mr_pages, 1U, KP_RW_MR_PAGES);
  return static_cast<u32>(
      std::max(divideRoundingUp(pages, fewestSges), 3 * divideRoundingUp(pages, mrPages)));
}

Result<QpAttr> plan(Config& config, const Device& device) {
  TRY(fitToDevice(config, device));
  QpAttr attr = basicQpAttr(config, 0);
  const bool usesRw = config.role == Role::server && kp_rw_available();
  u32 requestsEach = 2;
  if (usesRw) {
    attr.rwPages = pagesFor(config.size);
    attr.sendSges = std::min({attr.rwPages, device.info().max_send_sge, kMostSges});
    requestsEach = requestsInTransfer(device, attr.rwPages, attr.sendSges) + 1;
  }
  if (!config.given(Setting::txdepth)) {
    const u32 room = std::min(device.info().max_qp_wr, device.info().max_cqe) / (requestsEach + 2);
    config.txdepth = std::max(std::min(config.txdepth, room), 1U);
  }
  attr.rwContexts = usesRw ? config.txdepth : 0;
  attr.sendDepth = config.txdepth * requestsEach;
  attr.recvDepth = config.txdepth;
  return attr;
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  return context.drives ? makeIoClient(context) : makeIoServer(context);
}

constexpr WorkloadOps kOps{.plan = plan, .createFlow = createFlow};

constexpr Sample kSamples[] = {
    {"io,count=6,txdepth=2,size=9000,validate", Sample::kFaults},
    {"io,validate,min_size=1,size=100k", Sample::kAdapters, Sample::Needs::fastReg},
    {"io,validate,server_inv,size=5k", Sample::kAdapters, Sample::Needs::fastReg},
    {"io,txdepth=4,validate", Sample::kGuests},
};

}  // namespace

extern constinit const Workload kIo{
    .keyword = keywordFor("io", 9, "Storage-shaped I/O"),
    .headline = Headline::bandwidth,
    .defaults = {.count = 5000, .size = 4 * kKiB, .memMode = MemMode::reg},
    .settings =
        kFlowSettings | Settings{Setting::readPct, Setting::warmup, Setting::minSize, Setting::txdepth,
                                 Setting::serverInv, Setting::validate, Setting::samples},
    // The client's buffers need rkeys, and rdma_rw chooses the keys of the server's.
    .unusedByClient = [](const Config&) { return Settings{Setting::localDmaLkey}; },
    .unusedByServer =
        [](const Config&) { return kp_rw_available() ? Settings{Setting::localDmaLkey} : Settings(); },
    .samples = kSamples,
    .ops = &kOps,
};

Status IoFlow::openMailbox() {
  TRY(deferred_.allocate(config_.txdepth));
  return mailbox_.open(config_.txdepth, Buffer::kGuardBytes, Mailbox::Reader::to<&IoFlow::onMessage>(this));
}

Status IoFlow::verify() {
  for (const Memory& memory : connection_.memory()) TRY(memory.checkGuards("a buffer"));
  return {};
}

WorkRequest IoFlow::stage(const IoCommand& command) {
  std::array<u8, kIoCommandSize> message{};
  WireWriter out(message);
  out.put(command.tag);
  out.put(command.number);
  out.put(static_cast<u8>((command.read ? kRead : 0) | (command.trial ? kTrial : 0)));
  out.put(command.buffer.addr);
  out.put(command.buffer.rkey);
  out.put(command.buffer.length);
  return mailbox_.stage(message);
}

Status IoFlow::onMessage(ConstBytes message, const Wc& wc) {
  WireReader in(message);
  IoCommand command{.tag = in.take<u32>(), .number = in.take<u64>()};
  const u8 flags = in.take<u8>();
  command.read = (flags & kRead) != 0;
  command.trial = (flags & kTrial) != 0;
  command.buffer = {in.take<u64>(), in.take<u32>(), in.take<u32>()};
  if (in.truncated())
    return fail(EPROTO, "the peer sent a message of {} bytes, not {}", message.size(), kIoCommandSize);
  if (command.tag >= config_.txdepth)
    return fail(EPROTO, "the peer named buffer {} of {}", command.tag, config_.txdepth);
  return onCommand(command, wc);
}

Status IoFlow::defer(u32 tag) {
  const u64 added = added_.load(std::memory_order_relaxed);
  deferred_[added % deferred_.size()] = tag;
  added_.store(added + 1, std::memory_order_release);
  return offloadToThread();
}

Status IoFlow::processData() {
  for (const u64 end = added_.load(std::memory_order_acquire); taken_ < end;) {
    const u32 tag = deferred_[taken_++ % deferred_.size()];
    TRY(work(tag));
    const Guard guard(connection_.lock());
    if (!connection_.working()) break;
    TRY(worked(tag));
  }
  return {};
}

}  // namespace krping
