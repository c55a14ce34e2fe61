// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/wire_watch.hpp"

#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {

// An adapter counts RDMA at its port, in words of four bytes. A soft device's own counters include what it
// loops back, and its interface's do not.
u64 WireWatch::received() const {
  u64 bytes = 0;
  for (const Machine& port : ports_) {
    const std::optional<u64> words = toNumber(firstLine(fmt::format(
        "/sys/class/infiniband/{}/ports/{}/counters/port_rcv_data", port["device"], port["port"])));
    bytes += words && !port.isSoft()
                 ? 4 * *words
                 : toNumber(firstLine(fmt::format("/sys/class/net/{}/statistics/rx_bytes", port["netdev"])))
                       .value_or(0);
  }
  return bytes;
}

// conform counts no traffic, but as a rule each of its cases sends a packet.
void WireWatch::add(const Report& report) {
  constexpr u64 kShortestPacket = 48;
  sent_ += std::max(report.number("send_bytes") + report.number("write_bytes") + report.number("read_bytes"),
                    report.number("iterations") * kShortestPacket);
}

Case WireWatch::judge() const {
  Case one{{"crossed", "pass"}, "wire"};
  const u64 came = std::max(received(), before_) - before_;
  if (sent_ != 0 && came >= sent_ / 2) return one;
  one.result = "skip";
  one.reason = sent_ == 0 ? "nothing was sent"
                          : fmt::format(
                                "the traffic did not leave the host: the ports received {} bytes of at least "
                                "{}; the manual's page on two ports has the routing",
                                came, sent_);
  return one;
}

}  // namespace krping::tool
