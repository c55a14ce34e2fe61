// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/kernel_view.hpp"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <libmnl/libmnl.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <functional>
#include <memory>

namespace krping::rdma_core {
namespace {

using Attributes = std::array<const nlattr*, RDMA_NLDEV_ATTR_MAX>;
using Reader = std::function<void(const Attributes&)>;

// One question to RDMA netlink. A kernel that cannot answer gives no reply.
class Question {
 public:
  Question(rdma_nldev_command command, uint16_t flags) {
    nlmsghdr* message = mnl_nlmsg_put_header(buffer_.data());
    message->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
    message->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
  }

  nlmsghdr* message() { return reinterpret_cast<nlmsghdr*>(buffer_.data()); }

  void forEachReply(Reader reader) {
    const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket(
        mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC), mnl_socket_close);
    if (!socket || mnl_socket_sendto(socket.get(), message(), message()->nlmsg_len) < 0) return;
    for (int more = MNL_CB_OK; more == MNL_CB_OK;) {
      const ssize_t length = mnl_socket_recvfrom(socket.get(), buffer_.data(), buffer_.size());
      if (length < 0) return;
      more = mnl_cb_run(buffer_.data(), length, 0, 0, read, &reader);
    }
  }

 private:
  static int collect(const nlattr* attribute, void* attributes) {
    if (const uint16_t type = mnl_attr_get_type(attribute); type < RDMA_NLDEV_ATTR_MAX)
      (*static_cast<Attributes*>(attributes))[type] = attribute;
    return MNL_CB_OK;
  }
  static int read(const nlmsghdr* reply, void* reader) {
    Attributes attributes{};
    mnl_attr_parse(reply, 0, collect, &attributes);
    (*static_cast<Reader*>(reader))(attributes);
    return MNL_CB_OK;
  }

  alignas(nlmsghdr) std::array<char, 32768> buffer_{};  // the most that a dump sends at once
};

std::optional<uint32_t> numberIn(const nlattr* attribute) {
  return attribute != nullptr ? std::optional(mnl_attr_get_u32(attribute)) : std::nullopt;
}

std::string textIn(const nlattr* attribute) {
  return attribute != nullptr ? mnl_attr_get_str(attribute) : "";
}

std::optional<uint32_t> indexOf(const std::string& device) {
  std::optional<uint32_t> index;
  Question(RDMA_NLDEV_CMD_GET, NLM_F_DUMP).forEachReply([&](const Attributes& reply) {
    if (textIn(reply[RDMA_NLDEV_ATTR_DEV_NAME]) == device) index = numberIn(reply[RDMA_NLDEV_ATTR_DEV_INDEX]);
  });
  return index;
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

}  // namespace

std::optional<uint32_t> driverIdOf(const std::string& device) {
  const std::optional<uint32_t> index = indexOf(device);
  if (!index) return std::nullopt;
  Question question(RDMA_NLDEV_CMD_GET_CHARDEV, 0);
  mnl_attr_put_u32(question.message(), RDMA_NLDEV_ATTR_DEV_INDEX, *index);
  mnl_attr_put_strz(question.message(), RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs");
  std::optional<uint32_t> id;
  question.forEachReply([&](const Attributes& reply) {
    id = numberIn(reply[RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID]);
    if (!id) id = idThatIsAccepted(textIn(reply[RDMA_NLDEV_ATTR_CHARDEV_NAME]));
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
  Question(RDMA_NLDEV_CMD_GET, NLM_F_DUMP).forEachReply([&](const Attributes& reply) {
    if (textIn(reply[RDMA_NLDEV_ATTR_DEV_NAME]) != device || reply[RDMA_NLDEV_ATTR_CAP_FLAGS] == nullptr)
      return;
    lacks = (mnl_attr_get_u64(reply[RDMA_NLDEV_ATTR_CAP_FLAGS]) & IBV_DEVICE_MEM_MGT_EXTENSIONS) == 0;
  });
  return lacks;
}

}  // namespace krping::rdma_core
