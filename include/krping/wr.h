/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Work requests. */
#ifndef KRPING_WR_H
#define KRPING_WR_H

#include <krping/ah.h>
#include <krping/mr.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kp_opcode {
	KP_OP_WRITE,
	KP_OP_WRITE_WITH_IMM,
	KP_OP_SEND,
	KP_OP_SEND_WITH_IMM,
	KP_OP_SEND_WITH_INV,
	KP_OP_READ,
	KP_OP_READ_WITH_INV,
	KP_OP_COMPARE_SWAP,
	KP_OP_FETCH_ADD,
	KP_OP_LOCAL_INV,
	KP_OP_REG_MR,
	KP_OP_BIND_MW,
	KP_OP_RECV,
	KP_OP_RECV_WRITE_IMM, /* in completions only */
	KP_OP_UNKNOWN, /* in completions only */
};

/* The values are enum ib_send_flags's. */
enum kp_send_flag {
	KP_SEND_FENCE = 1 << 0,
	KP_SEND_SIGNALED = 1 << 1,
	KP_SEND_SOLICITED = 1 << 2,
	KP_SEND_INLINE = 1 << 3, /* the SGEs hold CPU addresses */
};

/* Names a request in its completion. It is the backend's to write, and outlives the request. */
struct kp_cqe {
	void *backend_private;
};

/* Laid out as struct ib_sge and struct ibv_sge are. */
struct kp_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

struct kp_ud_target {
	struct kp_ah *ah;
	uint32_t qp_number;
	uint32_t qkey;
};

struct kp_send_wr {
	struct kp_cqe *cqe; /* unsignalled requests need one too: they fail and flush */
	uint8_t opcode; /* enum kp_opcode */
	uint8_t flags; /* enum kp_send_flag */
	uint16_t num_sge;
	uint32_t rkey; /* the remote key; the key to invalidate; the key to register */
	uint64_t remote_addr;
	struct kp_sge sge;
	const struct kp_sge *sge_list; /* if set, it replaces sge */
	uint32_t immediate; /* host order */
	uint32_t access; /* KP_OP_REG_MR and KP_OP_BIND_MW */
	struct kp_mr *mr; /* the same two */
	struct kp_mw *mw; /* KP_OP_BIND_MW: it opens sge.length bytes at remote_addr */
	union {
		struct {
			uint64_t compare_add;
			uint64_t swap;
		};
		struct kp_ud_target ud; /* on a UD QP */
	};
};

#define KP_LONGEST_RECV_CHAIN 8

struct kp_recv_wr {
	struct kp_cqe *cqe;
	const struct kp_sge *sge_list;
	uint32_t num_sge;
};

#ifdef __cplusplus
}
#endif

#endif
