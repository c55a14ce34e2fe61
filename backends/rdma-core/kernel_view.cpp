// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/kernel_view.hpp"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "backends/rdma-core/netlink.hpp"
#include "backends/rdma-core/ucm/binding.hpp"

namespace krping::rdma_core {
namespace {

using Reader = std::function<void(const Attributes&)>;

NetlinkRequest requestTo(rdma_nldev_command command, uint16_t flags = 0) {
  return {NETLINK_RDMA, static_cast<uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command)), flags};
}

// A kernel that cannot answer gives no reply.
void describe(const std::string& device, const Reader& read) {
  requestTo(RDMA_NLDEV_CMD_GET, NLM_F_DUMP).send([&](const nlmsghdr& message) {
    if (const Attributes reply(message); reply.text(RDMA_NLDEV_ATTR_DEV_NAME) == device) read(reply);
  });
}

NetlinkRequest requestAbout(const std::string& device, rdma_nldev_command command) {
  NetlinkRequest request = requestTo(command);
  describe(device, [&](const Attributes& reply) {
    request.add(RDMA_NLDEV_ATTR_DEV_INDEX, reply.number(RDMA_NLDEV_ATTR_DEV_INDEX).value_or(0));
  });
  return request;
}

// hns and mthca withhold their id from netlink. But an ioctl must name it: with another the kernel gives
// EINVAL, before it finds that there is no such method.
std::optional<uint32_t> idThatIsAccepted(const std::string& uverbs) {
  constexpr uint32_t kIdsToTry = 64;
  const int file = open(("/dev/infiniband/" + uverbs).c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::optional<uint32_t> accepted;
  for (uint32_t id = 0; id < kIdsToTry && !accepted; ++id) {
    ib_uverbs_ioctl_hdr call{
        .length = sizeof call, .object_id = UINT16_MAX, .method_id = UINT16_MAX, .driver_id = id};
    if (ioctl(file, RDMA_VERBS_IOCTL, &call) != 0 && errno == EPROTONOSUPPORT) accepted = id;
  }
  close(file);
  return accepted;
}

sockaddr_in6 socketAddressOf(const kp_ip_address& local) {
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_scope_id = local.ifindex};
  std::memcpy(&v6.sin6_addr, local.address.bytes, sizeof v6.sin6_addr);
  sockaddr_in v4{.sin_family = AF_INET};
  std::memcpy(&v4.sin_addr, local.address.bytes, sizeof v4.sin_addr);
  if (local.address.family == KP_FAMILY_IPV4) std::memcpy(&v6, &v4, sizeof v4);
  return v6;
}

}  // namespace

std::optional<uint32_t> driverIdOf(const std::string& device) {
  NetlinkRequest request = requestAbout(device, RDMA_NLDEV_CMD_GET_CHARDEV);
  request.add(RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs");
  // Without a device, the kernel would look for a module that serves them all.
  if (!Attributes(*request.message()).number(RDMA_NLDEV_ATTR_DEV_INDEX)) return std::nullopt;
  std::optional<uint32_t> id;
  request.send([&](const nlmsghdr& message) {
    const Attributes reply(message);
    id = reply.number(RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID);
    if (!id) id = idThatIsAccepted(reply.text(RDMA_NLDEV_ATTR_CHARDEV_NAME));
  });
  return id;
}

bool lacksKernelVerbs(const std::string& device) {
  std::ifstream listed("/sys/module/rdma_krping/parameters/user_only_devices");
  if (!listed) {
    // Whether mana has them depends on the kernel.
    const std::optional<uint32_t> id = driverIdOf(device);
    return id == RDMA_DRIVER_EFA || id == RDMA_DRIVER_USNIC;
  }
  for (std::string name; std::getline(listed, name);)
    if (name == device) return true;
  return false;
}

bool lacksFastRegistration(const std::string& device) {
  bool lacks = false;
  describe(device, [&](const Attributes& reply) {
    const nlattr* flags = reply[RDMA_NLDEV_ATTR_CAP_FLAGS];
    lacks = flags != nullptr && (nla_get_u64(flags) & IBV_DEVICE_MEM_MGT_EXTENSIONS) == 0;
  });
  return lacks;
}

std::string ownInterfaceOf(const std::string& device, uint32_t port) {
  NetlinkRequest request = requestAbout(device, RDMA_NLDEV_CMD_PORT_GET);
  request.add(RDMA_NLDEV_ATTR_PORT_INDEX, port);
  std::string name;
  request.send([&](const nlmsghdr& reply) { name = Attributes(reply).text(RDMA_NLDEV_ATTR_NDEV_NAME); });
  return name;
}

std::optional<kp_port_id> portBoundTo(const kp_ip_address& address) {
  // Asking for its file loads rdma_ucm.
  NetlinkRequest loading = requestTo(RDMA_NLDEV_CMD_GET_CHARDEV);
  loading.add(RDMA_NLDEV_ATTR_CHARDEV_TYPE, "rdma_cm");
  loading.send();

  const Binding bound = tryBinding(socketAddressOf(address));
  if (bound.port == 0) return std::nullopt;
  NetlinkRequest request = requestTo(RDMA_NLDEV_CMD_GET);
  request.add(RDMA_NLDEV_ATTR_DEV_INDEX, bound.deviceIndex);
  std::optional<kp_port_id> port;
  request.send([&](const nlmsghdr& reply) {
    port = {.number = bound.port};
    Attributes(reply).text(RDMA_NLDEV_ATTR_DEV_NAME).copy(port->device, sizeof port->device - 1);
  });
  return port;
}

std::map<std::string, uint64_t> resourcesOf(const std::string& device) {
  std::map<std::string, uint64_t> counts;
  requestAbout(device, RDMA_NLDEV_CMD_RES_GET).send([&](const nlmsghdr& reply) {
    const Attributes summary{Attributes(reply)[RDMA_NLDEV_ATTR_RES_SUMMARY]};
    for (const nlattr* nest : summary.all) {
      if (nla_type(nest) != RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY) continue;
      const Attributes entry(nest);
      counts[entry.text(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME)] =
          nla_get_u64(entry[RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR]);
    }
  });
  return counts;
}

int deleteSoftDevice(const std::string& device) {
  return requestAbout(device, RDMA_NLDEV_CMD_DELLINK).send();
}

int addSoftDevice(const std::string& device, const std::string& type, const std::string& interface) {
  NetlinkRequest request = requestTo(RDMA_NLDEV_CMD_NEWLINK);
  request.add(RDMA_NLDEV_ATTR_DEV_NAME, device);
  request.add(RDMA_NLDEV_ATTR_LINK_TYPE, type);
  request.add(RDMA_NLDEV_ATTR_NDEV_NAME, interface);
  return request.send();
}

}  // namespace krping::rdma_core
