// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// rw.h: rdma_rw is the kernel's own, so here the engine posts plain READs and WRITEs.
#include <krping/rw.h>

#include <cerrno>

bool kp_rw_available(void) { return false; }

int kp_rw_prepare(kp_qp* /*qp*/, uint32_t /*context*/, const kp_rw_transfer* /*transfer*/) {
  return -EOPNOTSUPP;
}

int kp_rw_post(kp_qp* /*qp*/, uint32_t /*context*/, kp_cqe* /*cqe*/, const kp_send_wr* /*next*/) {
  return -EOPNOTSUPP;
}

void kp_rw_finish(kp_qp* /*qp*/, uint32_t /*context*/) {}
