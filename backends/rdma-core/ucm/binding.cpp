// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/ucm/binding.hpp"

#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <unistd.h>

namespace krping::rdma_core {
namespace {

template <class Command>
bool tell(int file, uint32_t code, const Command& command, uint16_t replySize = 0) {
  const struct {
    rdma_ucm_cmd_hdr header;
    Command command;
  } message{{code, sizeof command, replySize}, command};
  return write(file, &message, sizeof message) == sizeof message;
}

}  // namespace

Binding tryBinding(const sockaddr_in6& address) {
  const int file = open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC);
  if (file < 0) return {};
  rdma_ucm_create_id_resp created{};
  rdma_ucm_query_addr_resp bound{};
  const rdma_ucm_create_id create{.response = reinterpret_cast<uintptr_t>(&created), .ps = RDMA_PS_TCP};
  if (tell(file, RDMA_USER_CM_CMD_CREATE_ID, create, sizeof created) &&
      tell(file, RDMA_USER_CM_CMD_BIND_IP, rdma_ucm_bind_ip{.addr = address, .id = created.id})) {
    const rdma_ucm_query query{reinterpret_cast<uintptr_t>(&bound), created.id, RDMA_USER_CM_QUERY_ADDR};
    tell(file, RDMA_USER_CM_CMD_QUERY, query, sizeof bound);
  }
  close(file);
  return {bound.ibdev_index, bound.port_num};
}

}  // namespace krping::rdma_core
