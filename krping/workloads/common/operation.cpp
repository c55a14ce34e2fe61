// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/common/operation.hpp"

#include <algorithm>
#include <bit>

#include "krping/command/command.hpp"

namespace krping {
namespace {

// The same in either byte order: which of them a device's atomics keep to is its own choice.
constexpr u64 kFirstWord = 0x4b52'0101'0101'524b;

// Otherwise each swaps the word for itself, so that all can be one request and yet succeed.
bool wordAdvances(const Config& config) { return config.op == Operation::fetchAdd || config.validate; }

// A datagram may be lost, so its number cannot be foreseen.
u32 immediateOf(const Config& config, u32 index, u64 transfer) {
  constexpr u32 kNoPalindrome = 0x1234'5678;
  const bool numbered = config.validate && !usesDatagrams(config);
  return static_cast<u32>(kNoPalindrome + config.seed + index + (numbered ? transfer : 0));
}

Status checkSges(const Config& config, const Device& device) {
  const bool reads = config.op == Operation::read;
  const u32 most =
      reads ? std::min(device.info().max_read_sge, device.info().max_send_sge) : device.info().max_send_sge;
  if (config.sges <= std::max(most, 1U)) return {};
  return unsupported("sges={} is over {}'s {} of {}", config.sges, device.name(),
                     reads ? "max_sge_rd" : "max_send_sge", most);
}

}  // namespace

Result<QpAttr> planOperation(Config& config, const Device& device) {
  if (config.op > Operation::send) TRY(device.require(opcodeOf(config.op)));
  if (isAtomic(config.op) && config.memMode == MemMode::dma)
    return unsupported("atomics need an MR: the global rkey of mem_mode=dma has no such right");
  TRY(fitToDevice(config, device));
  TRY(checkSges(config, device));

  QpAttr attr = basicQpAttr(config, !fetches(config.op) && config.size <= kUsualInline ? config.size : 0);
  attr.sendDepth = config.txdepth;
  attr.sendSges = config.sges;
  attr.repeats = 1;
  return attr;
}

Status checkReceiveDepth(const Config& config, const Device& device) {
  constexpr u32 kSpare = 8;  // for the drain, and for credits
  if (!config.given(Setting::rxdepth) || config.rxdepth + kSpare <= device.info().max_qp_wr) return {};
  return unsupported("rxdepth={} and {} more are over {}'s max_qp_wr of {}", config.rxdepth, kSpare,
                     device.name(), device.info().max_qp_wr);
}

Settings unusedByOperation(const Config& config) {
  Settings unused;
  if (fetches(config.op)) unused.add(Setting::inlineBytes);
  if (isAtomic(config.op)) unused.add(Setting::sges);
  if (!fetches(config.op)) unused.add(Setting::rdAtomic);
  if (!takesReceive(config.op)) unused.add(Setting::rxdepth);
  return unused;
}

u32 targetAccess(Operation op) {
  if (op == Operation::read) return KP_ACCESS_REMOTE_READ;
  return KP_ACCESS_LOCAL_WRITE | (isAtomic(op) ? KP_ACCESS_REMOTE_ATOMIC : KP_ACCESS_REMOTE_WRITE);
}

Result<Memory*> allocateFor(const Config& config, Connection& connection, size_t length, u32 access) {
  return connection.allocate(length, access,
                             usesDatagrams(config) ? Memory::Keying::postable : Memory::Keying::lasting);
}

Status Requests::allocate(u32 places) {
  return config_.sges > 1 ? sges_.allocate(size_t{places} * config_.sges) : Status();
}

WorkRequest Requests::make(u32 place, u64 transfer, const Memory& local, size_t offset,
                           RemoteBuffer remote) const {
  const Operation op = config_.op;
  WorkRequest request(
      opcodeOf(op),
      fetches(op) ? local.local(offset, config_.size) : connection_.payload(local, offset, config_.size),
      remote);
  if (hasImmediate(op)) request.immediate = immediateOf(config_, index_, transfer);
  if (usesDatagrams(config_)) request.ud = connection_.target();
  if (op == Operation::fetchAdd) request.compare_add = 1;
  if (op == Operation::compareSwap) {
    request.compare_add = kFirstWord + (wordAdvances(config_) ? transfer : 0);
    request.swap = request.compare_add + (wordAdvances(config_) ? 1 : 0);
  }
  if (config_.sges == 1) return request;

  const std::span<kp_sge> list = sges_.span().subspan(size_t{place} * config_.sges, config_.sges);
  u64 address = request.sge.addr;
  for (size_t piece = 0; piece < list.size(); address += list[piece++].length)
    list[piece] = {address, static_cast<u32>(share(config_.size, list.size(), piece)), request.sge.lkey};
  request.sge_list = list.data();
  request.num_sge = config_.sges;
  return request;
}

Arrivals::Arrivals(const Config& config, u32 index)
    : config_(config),
      index_(index),
      length_(headerBytes(config) + config.size),
      immediate_(hasImmediate(config.op)) {}

Status Arrivals::check(const Wc& wc, u64 transfer) const {
  TRY(checkReceivedLength(wc, length_, transfer));
  if (((wc.flags & KP_WC_WITH_IMM) != 0) != immediate_)
    return fail(Symptom::flags, "the RECV of iteration {} completed {} immediate data", transfer,
                immediate_ ? "without its" : "with unsent");
  const u32 sent = immediateOf(config_, index_, transfer);
  if (!immediate_ || wc.immediate == sent) return {};
  if (wc.immediate == immediateOf(config_, index_, transfer + 1))
    return fail(Symptom::order, "the RECV of iteration {} completed with the next one's immediate data",
                transfer);
  return fail(EILSEQ, "data mismatch in iteration {}, in the immediate data: expected {x}, found {x}",
              transfer, sent, wc.immediate);
}

void fillSource(const Config& config, u32 index, u64 slot, Bytes bytes) {
  if (!isAtomic(config.op)) return patternOf(config, index, config.role, slot).fill(bytes);
  __builtin_memcpy(bytes.data(), &kFirstWord, kAtomicSize);
}

Status checkFetched(const Config& config, ConstBytes result, u64 first, u64 last) {
  if (!wordAdvances(config)) first = last = 0;
  u64 found = 0;
  __builtin_memcpy(&found, result.data(), kAtomicSize);
  for (const u64 value : {found, std::byteswap(found)})
    if (value - (kFirstWord + first) <= last - first) return {};
  return fail(EILSEQ, "data mismatch in what a {} fetched: expected {x}, found {x}",
              nameOf(opcodeOf(config.op)), kFirstWord + first, found);
}

}  // namespace krping
