// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/tuning.hpp"

#include <algorithm>

#include "krping/command/rules.hpp"

namespace krping {
namespace {

constexpr u32 kPrivilegedQkeys = 1U << 31;
constexpr u32 kShortMessage = 32;

// A SEND_WITH_INV has to take its chance where it cannot be inline.
bool mayInlineMore(const Config& config, const Quirks& quirks) {
  return !config.given(Setting::inlineBytes) && !(config.serverInv && quirks.refusesInlineInvalidation);
}

Status checkLimit(const Device& device, const char* option, u32 value, const char* limit, u32 most) {
  if (value <= most) return {};
  return unsupported("{}={} is over {}'s {} of {}", option, value, device.name(), limit, most);
}

Status checkLimits(const Config& config, const Device& device) {
  const kp_device_info& info = device.info();
  TRY(checkLimit(device, "mtu", config.mtu, "active MTU", info.mtu));
  TRY(checkLimit(device, "comp_vector", config.compVector, "last vector",
                 std::max(info.completion_vectors, 1U) - 1));
  if (config.role == Role::client || config.duplex)
    TRY(checkLimit(device, "rd_atomic", config.rdAtomic, "max_qp_init_rd_atom", info.max_initiator_depth));
  if (config.transport != Transport::ud) return {};
  if (device.iwarp()) return unsupported("iWARP has no UD transport");
  return checkLimit(device, "size", config.size, "MTU for a datagram",
                    config.mtu != 0 ? config.mtu : info.mtu);
}

}  // namespace

Status tune(Config& config, const Device& device, u64 clientId, QpAttr& attr) {
  // TCP has its own ways.
  for (const Option& option : options())
    if (device.iwarp() && (kRetrySettings | Settings{Setting::mtu}).has(option.setting()))
      ignore(option, config);
  TRY(checkLimits(config, device));

  if (config.transport == Transport::ud) attr.type = KP_QP_UD;
  attr.qkey = static_cast<u32>(clientId) & ~kPrivilegedQkeys;  // so that no other run's datagram is taken
  if (config.rdAtomic != 0) attr.reads = config.rdAtomic;
  attr.retries = config.retry;
  attr.rnrRetries = config.rnrRetry;
  if (config.given(Setting::ackTimeout)) attr.ackTimeout = config.ackTimeout;
  attr.backendMoves = config.manualQp;
  attr.pathMtu = config.mtu;
  if (mayInlineMore(config, device.quirks()))
    attr.inlineBytes = std::max(attr.inlineBytes, leastInline(device));
  return {};
}

u32 leastInline(const Device& device) {
  return device.quirks().misfetchesShortMessages && !backendHas(KP_FEATURE_FAST_REG) ? kShortMessage : 0;
}

u32 vectorFor(const Config& config, u32 index) {
  return config.given(Setting::compVector) ? config.compVector + index : config.cpu[index];
}

Status aimDatagrams(const Config& config, Connection& connection, Report& report) {
  const u32 mtu = connection.aimAtPeer();
  report.note("mtu", mtu);
  if (config.size <= mtu) return {};
  return unsupported("size={} is over the path's MTU of {}, which is the most for a datagram", config.size,
                     mtu);
}

void noteGrants(const Config& config, const Connection& connection, Report& report) {
  if (connection.qp() == nullptr) return;
  const Device& device = connection.device();
  if (workloadOf(config).uses(Setting::compVector))
    report.note("comp_vector", connection.attr().vector % std::max(device.info().completion_vectors, 1U));
  if (connection.attr().type != KP_QP_RC) return;

  // conform judges the query. Here a driver that cannot answer only loses these keys.
  constexpr u32 kPath = KP_QP_PATH_MTU | KP_QP_TIMEOUT | KP_QP_RETRY_CNT | KP_QP_RNR_RETRY;
  const Result<kp_qp_attr> granted = connection.query(KP_QP_MAX_QP_RD_ATOMIC | (device.iwarp() ? 0 : kPath));
  if (!granted) return;
  if (granted->max_rd_atomic != 0) report.note("rd_atomic", granted->max_rd_atomic);
  if (device.iwarp()) return;
  report.note("mtu", granted->path_mtu);
  report.note("retry", granted->retry_cnt);
  report.note("rnr_retry", granted->rnr_retry);
  report.note("ack_timeout", granted->timeout);
}

}  // namespace krping
