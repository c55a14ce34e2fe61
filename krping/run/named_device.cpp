// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/named_device.hpp"

#include <algorithm>
#include <charconv>

#include "krping/command/command.hpp"
#include "krping/run/port_trouble.hpp"

namespace krping {
namespace {

class NamedDevice {
 public:
  NamedDevice(Config& config, TextWriter& reason, const PortSource& source)
      : config_(config), reason_(reason), typed_(config.device.data()), name_(typed_), host_(source) {}

  Status resolve() {
    TRY(host_.listPorts());
    TRY(host_.listAddresses());
    TRY(parseName());
    const bool client = config_.role == Role::client;
    kp_address& own = client ? config_.srcAddr : config_.addr;
    if (!isWildcard(own)) return verify(own, client ? "src_addr" : "addr");

    const kp_ip_address* chosen = TRY(choose());
    if (chosen == nullptr) return explainLack();
    own = chosen->address;
    if (hasLinkScope(own)) std::ranges::copy(chosen->netdev, own.scope);
    return {};
  }

 private:
  template <class... Args>
  Failure refuse(int code, Format<sizeof...(Args)> format, Args... args) {
    reason_.print(format, args...);
    return fail(code, "{}", reason_.view());
  }

  bool hasDevice() const {
    return std::ranges::any_of(host_.ports(), [&](const Port& port) { return port.id.device == name_; });
  }
  bool hasInterface() const {
    return std::ranges::any_of(host_.addresses(),
                               [&](const kp_ip_address& ip) { return ip.netdev == name_; });
  }

  // A device's own name may have a colon.
  Status parseName() {
    if (const size_t colon = typed_.rfind(':'); colon != std::string_view::npos && !hasDevice()) {
      name_ = typed_.substr(0, colon);
      const auto [rest, error] = std::from_chars(typed_.begin() + colon + 1, typed_.end(), number_);
      if (error != std::errc{} || rest != typed_.end() || number_ == 0)
        return refuse(EINVAL, "device takes NAME or NAME:PORT, and ports count from 1, not '{}'", typed_);
    }
    byInterface_ = !hasDevice();
    if (byInterface_ && !hasInterface())
      return refuse(ENODEV, "no RDMA device or interface is named '{}': `krping devices` lists them", name_);
    if (!byInterface_ && std::ranges::none_of(host_.ports(), [&](const Port& port) { return isMeant(port); }))
      return refuse(ENODEV, "{} has no port {}", name_, number_);
    return {};
  }

  bool isMeant(const Port& port) const {
    return (byInterface_ || port.id.device == name_) && (number_ == 0 || port.id.number == number_);
  }

  // Null unless the address is one of the device's.
  Result<const Port*> meantPortOf(const kp_ip_address& ip) const {
    if (byInterface_ && ip.netdev != name_) return nullptr;
    const Port* port = TRY(host_.portOf(ip));
    return port != nullptr && isMeant(*port) ? port : nullptr;
  }

  Status verify(const kp_address& given, const char* option) {
    const kp_ip_address* ip = host_.find(given);
    if (ip != nullptr && TRY(meantPortOf(*ip)) != nullptr) return {};
    if (TRY(choose()) == nullptr) return explainLack();
    reason_.print("{}=", option);
    printAddress(given, reason_);
    reason_.print(" is not an address of {}", typed_);
    if (ip == nullptr) return refuse(EADDRNOTAVAIL, ", nor of this host");
    const Port* port = TRY(host_.portOf(*ip));
    if (port == nullptr) return refuse(EINVAL, ": it is on {}, which has no RDMA device", ip->netdev);
    return refuse(EINVAL, ": it is on {}, which is port {} of {}", ip->netdev, port->id.number,
                  port->id.device);
  }

  // A server on :: takes either.
  u8 family() const {
    const bool either = config_.role == Role::server && config_.addr.family == KP_FAMILY_IPV6 &&
                        isWildcard(config_.addr) && !config_.ipv6Only;
    if (either) return KP_FAMILY_NONE;
    return config_.addr.family != KP_FAMILY_NONE ? config_.addr.family : config_.srcAddr.family;
  }

  // The greater the better; 0 will not do.
  u32 meritOf(const kp_ip_address& ip) const {
    if (family() != KP_FAMILY_NONE && ip.address.family != family()) return 0;
    const kp_address& other = config_.role == Role::client ? config_.addr : config_.srcAddr;
    if (config_.role == Role::client && host_.find(other) == &ip) return 5;
    if (isOnSubnetOf(ip, other)) return 4;
    if (hasLinkScope(other)) return 0;
    return ip.address.family == KP_FAMILY_IPV4 ? 3 : hasLinkScope(ip.address) ? 1 : 2;
  }

  // The first of the best, on a port that is up if there is one.
  Result<const kp_ip_address*> choose() const {
    constexpr u32 kForBeingUp = 8;
    const kp_ip_address* best = nullptr;
    u32 record = 0;
    for (const kp_ip_address& ip : host_.addresses()) {
      const u32 merit = meritOf(ip);
      if (merit == 0 || merit + kForBeingUp <= record) continue;
      const Port* port = TRY(meantPortOf(ip));
      if (port == nullptr || merit + (isDown(*port) ? 0 : kForBeingUp) <= record) continue;
      record = merit + (isDown(*port) ? 0 : kForBeingUp);
      best = &ip;
    }
    return best;
  }

  // An interface that goes down loses its IPv6 addresses, and with them all trace of its port.
  Failure explainLack() {
    const bool unbound =
        byInterface_ && std::ranges::any_of(host_.addresses(), [&](const kp_ip_address& ip) {
          return ip.netdev == name_ && ip.address.family != KP_FAMILY_NONE && meritOf(ip) != 0;
        });
    const char* kind = family() == KP_FAMILY_NONE ? "IP" : family() == KP_FAMILY_IPV4 ? "IPv4" : "IPv6";
    for (const Port& port : host_.ports()) {
      if (byInterface_ || !isMeant(port) || port.obstacle == KP_OBSTACLE_NONE) continue;
      describeTrouble(port, reason_);
      return refuse(ENODEV, "");
    }
    if (unbound && number_ != 0)
      reason_.print("{} is not on port {} of an RDMA device", name_, number_);
    else if (unbound)
      reason_.print("no RDMA device is bound to {}", name_);
    else if (hasLinkScope(config_.addr) && config_.role == Role::client)
      reason_.print("{} has no link-local address on {}", typed_, config_.addr.scope);
    else
      reason_.print("{} has no {} address, and rdma_cm needs one", typed_, kind);
    for (const Port& port : host_.ports()) {
      if (!isMeant(port) || !(unbound ? port.obstacle != KP_OBSTACLE_NONE : isDown(port))) continue;
      reason_.append("; ");
      describeTrouble(port, reason_);
    }
    return refuse(unbound ? ENODEV : EADDRNOTAVAIL, "");
  }

  Config& config_;
  TextWriter& reason_;
  const std::string_view typed_;
  std::string_view name_;
  u32 number_ = 0;  // any port
  bool byInterface_ = false;
  Inventory host_;
};

}  // namespace

Status resolveDevice(Config& config, TextWriter& reason, const PortSource& source) {
  return config.given(Setting::device) ? NamedDevice(config, reason, source).resolve() : Status();
}

}  // namespace krping
