// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Interfaces, with their addresses and routes: changing them, and putting them back.
#pragma once

#include <linux/netlink.h>

#include <filesystem>
#include <map>

#include "tools/krping/util/common.hpp"

namespace krping::tool {

// These throw a Trouble.
void setLinkUp(const std::string& interface, bool up);
void renameLink(const std::string& interface, const std::string& name);
// False if the interface cannot have it.
bool setMtu(const std::string& interface, u32 mtu);

// With all that stands on them: VLANs, bonds, bridges.
Strings withUppers(Strings interfaces);

// Some interfaces as they are now. A link that goes down loses its routes and its IPv6 addresses.
class NetworkState {
 public:
  explicit NetworkState(const Strings& interfaces);

  bool hasDefaultRoute() const;
  void removeAddress(const std::string& address) const;
  // An interface may have been made anew, under its old name. Throws a Trouble once it has done what it can.
  void restore() const;

 private:
  struct Link {
    std::string name;
    u32 index;
    u32 mtu;
    bool up;
    std::map<std::filesystem::path, std::string> sysctls{};
  };
  using Message = std::vector<char>;

  const Link* find(u32 index) const;
  bool hasAddress(const nlattr* address) const;
  bool carries(const nlmsghdr& route) const;
  int replay(const Message& saved) const;

  std::vector<Link> links_;
  std::vector<Message> addresses_;
  std::vector<Message> routes_;
  std::vector<Message> neighbours_;
};

}  // namespace krping::tool
