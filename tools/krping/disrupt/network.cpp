// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/disrupt/network.hpp"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "backends/rdma-core/netlink.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

using rdma_core::Attributes;
using rdma_core::NetlinkRequest;

// A route may have to wait until its IPv6 source has been found unique.
constexpr Duration kRoutePatience = 5s;

template <class Header>
Header& headerOf(const nlmsghdr& message) {
  return *static_cast<Header*>(nlmsg_data(&message));
}

const nlmsghdr& asMessage(const std::vector<char>& bytes) {
  return *reinterpret_cast<const nlmsghdr*>(bytes.data());
}

std::string_view bytesOf(const nlattr* attribute) {
  if (attribute == nullptr) return {};
  return {static_cast<const char*>(nla_data(attribute)), static_cast<size_t>(nla_len(attribute))};
}

std::string_view addressIn(const std::vector<char>& saved) {
  const Attributes attributes(asMessage(saved), sizeof(ifaddrmsg));
  return bytesOf(attributes[attributes[IFA_LOCAL] != nullptr ? IFA_LOCAL : IFA_ADDRESS]);
}

void requireDone(int error, std::string_view what, const std::string& interface) {
  if (error != 0)
    throw Trouble("cannot {} {}: {}{}", what, printable(interface), strerror(error),
                  error == EPERM ? "; that takes root" : "");
}

NetlinkRequest linkChange(const std::string& interface) {
  NetlinkRequest request(NETLINK_ROUTE, RTM_SETLINK);
  const u32 index = if_nametoindex(interface.c_str());
  requireDone(index != 0 ? 0 : ENODEV, "find", interface);
  static_cast<ifinfomsg*>(request.addHeader(sizeof(ifinfomsg)))->ifi_index = static_cast<int>(index);
  return request;
}

NetlinkRequest copyOf(const std::vector<char>& saved, u16 type, u16 flags) {
  NetlinkRequest request(NETLINK_ROUTE, type, flags);
  const size_t length = nlmsg_datalen(&asMessage(saved));
  std::memcpy(request.addHeader(length), nlmsg_data(&asMessage(saved)), length);
  return request;
}

template <class Header>
std::vector<std::vector<char>> dump(u16 type,
                                    const std::function<bool(const nlmsghdr&, const Header&)>& wanted) {
  std::vector<std::vector<char>> kept;
  NetlinkRequest request(NETLINK_ROUTE, type, NLM_F_DUMP);
  request.addHeader(sizeof(Header));
  const int error = request.send([&](const nlmsghdr& reply) {
    const auto* bytes = reinterpret_cast<const char*>(&reply);
    if (wanted(reply, headerOf<Header>(reply))) kept.emplace_back(bytes, bytes + reply.nlmsg_len);
  });
  requireDone(error, "read", "the network's state");
  return kept;
}

}  // namespace

void setLinkUp(const std::string& interface, bool up) {
  NetlinkRequest request = linkChange(interface);
  headerOf<ifinfomsg>(*request.message()).ifi_change = IFF_UP;
  headerOf<ifinfomsg>(*request.message()).ifi_flags = up ? IFF_UP : 0;
  requireDone(request.send(), up ? "bring up" : "take down", interface);
}

void renameLink(const std::string& interface, const std::string& name) {
  NetlinkRequest request = linkChange(interface);
  request.add(IFLA_IFNAME, name);
  requireDone(request.send(), "rename", interface);
}

bool setMtu(const std::string& interface, u32 mtu) {
  NetlinkRequest request = linkChange(interface);
  request.add(IFLA_MTU, mtu);
  const int error = request.send();
  if (error != EINVAL && error != ERANGE) requireDone(error, "change the MTU of", interface);
  return error == 0;
}

Strings withUppers(Strings interfaces) {
  constexpr std::string_view kUpper = "upper_";
  for (size_t index = 0; index < interfaces.size(); ++index)
    for (const std::filesystem::path& entry : entriesOf("/sys/class/net/" + interfaces[index]))
      if (const std::string name = entry.filename();
          name.starts_with(kUpper) && std::ranges::count(interfaces, name.substr(kUpper.size())) == 0)
        interfaces.push_back(name.substr(kUpper.size()));
  return interfaces;
}

NetworkState::NetworkState(const Strings& interfaces) {
  for (const std::string& name : interfaces)
    dump<ifinfomsg>(RTM_GETLINK, [&](const nlmsghdr& reply, const ifinfomsg& link) {
      if (const Attributes attributes(reply, sizeof link); attributes.text(IFLA_IFNAME) == name)
        links_.push_back({name, static_cast<u32>(link.ifi_index), attributes.number(IFLA_MTU).value_or(0),
                          (link.ifi_flags & IFF_UP) != 0});
      return false;
    });
  for (Link& link : links_)
    for (const char* family : {"ipv4", "ipv6"})
      for (const std::filesystem::path& file :
           entriesOf(fmt::format("/proc/sys/net/{}/conf/{}", family, link.name)))
        link.sysctls.emplace(file, firstLine(file));
  addresses_ = dump<ifaddrmsg>(RTM_GETADDR, [&](const nlmsghdr&, const ifaddrmsg& address) {
    return find(address.ifa_index) != nullptr;
  });
  routes_ = dump<rtmsg>(RTM_GETROUTE, [&](const nlmsghdr& reply, const rtmsg& route) {
    return (route.rtm_family == AF_INET || route.rtm_family == AF_INET6) && carries(reply);
  });
  neighbours_ = dump<ndmsg>(RTM_GETNEIGH, [&](const nlmsghdr&, const ndmsg& neighbour) {
    return (neighbour.ndm_state & NUD_PERMANENT) != 0 && find(neighbour.ndm_ifindex) != nullptr;
  });
}

const NetworkState::Link* NetworkState::find(u32 index) const {
  const auto found = std::ranges::find(links_, index, &Link::index);
  return found != links_.end() ? &*found : nullptr;
}

bool NetworkState::hasAddress(const nlattr* address) const {
  return address != nullptr && std::ranges::count(addresses_, bytesOf(address), addressIn) != 0;
}

// A route also goes when its source address does.
bool NetworkState::carries(const nlmsghdr& route) const {
  const Attributes attributes(route, sizeof(rtmsg));
  for (std::string_view hops = bytesOf(attributes[RTA_MULTIPATH]); hops.size() >= sizeof(rtnexthop);) {
    const auto& hop = *reinterpret_cast<const rtnexthop*>(hops.data());
    if (find(hop.rtnh_ifindex) != nullptr) return true;
    hops.remove_prefix(std::clamp<size_t>(hop.rtnh_len, sizeof hop, hops.size()));
  }
  return find(attributes.number(RTA_OIF).value_or(0)) != nullptr || hasAddress(attributes[RTA_PREFSRC]);
}

bool NetworkState::hasDefaultRoute() const {
  return std::ranges::any_of(
      routes_, [](const Message& route) { return headerOf<rtmsg>(asMessage(route)).rtm_dst_len == 0; });
}

void NetworkState::removeAddress(const std::string& address) const {
  const bool v6 = address.contains(':');
  std::string bytes(v6 ? sizeof(in6_addr) : sizeof(in_addr), '\0');
  inet_pton(v6 ? AF_INET6 : AF_INET, address.substr(0, address.find('%')).c_str(), bytes.data());
  const auto saved = std::ranges::find(addresses_, bytes, addressIn);
  requireDone(saved != addresses_.end() ? copyOf(*saved, RTM_DELADDR, 0).send() : EADDRNOTAVAIL, "remove",
              address);
}

int NetworkState::replay(const Message& saved) const {
  const u16 type = asMessage(saved).nlmsg_type;
  NetlinkRequest request = copyOf(saved, type, NLM_F_CREATE);
  const nlmsghdr& message = *request.message();
  const auto renumber = [&](auto& index) {
    if (const Link* link = find(index)) index = if_nametoindex(link->name.c_str());
  };
  if (type == RTM_NEWADDR) renumber(headerOf<ifaddrmsg>(message).ifa_index);
  if (type == RTM_NEWNEIGH) renumber(headerOf<ndmsg>(message).ndm_ifindex);
  if (type == RTM_NEWROUTE) {
    auto& route = headerOf<rtmsg>(message);
    // The kernel makes these again by itself.
    if (route.rtm_protocol == RTPROT_KERNEL || route.rtm_protocol == RTPROT_RA) return 0;
    route.rtm_flags &= RTNH_F_ONLINK;
    if (const nlattr* out = Attributes(message, sizeof route)[RTA_OIF])
      renumber(*static_cast<u32*>(nla_data(out)));
  }
  const int error = request.send();
  return error != EEXIST ? error : 0;
}

void NetworkState::restore() const {
  std::string trouble;
  for (const Link& link : links_) {
    try {
      requireDone(setMtu(link.name, link.mtu) ? 0 : EINVAL, "put back the MTU of", link.name);
      // A new interface has the defaults, and one of them decides which addresses it gets as it comes up.
      for (const auto& [file, value] : link.sysctls)
        if (firstLine(file) != value) std::ofstream(file) << value;
      setLinkUp(link.name, link.up);
    } catch (const Trouble& first) {
      if (trouble.empty()) trouble = first.what();
    }
  }
  int error = 0;
  eventually(kRoutePatience, [&] {
    error = 0;
    for (const auto* kind : {&addresses_, &neighbours_, &routes_})
      for (const Message& saved : *kind)
        if (const int refused = replay(saved)) error = refused;
    return error == 0 || error == EPERM;
  });
  if (!trouble.empty()) throw Trouble("{}", trouble);
  requireDone(error, "put back an address or a route of", links_.at(0).name);
}

}  // namespace krping::tool
