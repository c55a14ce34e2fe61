// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The tracepoints, and what feeds them once they are on. */

#include "qp.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

/* The format has numbers, which perf and trace-cmd can read. */
assert_same(IB_WR_RDMA_READ_WITH_INV, 11);
assert_same(IB_WR_REG_MR, 0x20);

void krping_trace_chain(const struct kp_qp *qp, const struct ib_send_wr *wr)
{
	for (; wr; wr = wr->next) {
		const struct kp_send_wr ours = krping_describe_wr(wr);
		u64 length = 0;
		int i;

		for (i = 0; i < wr->num_sge; i++)
			length += wr->sg_list[i].length;
		trace_krping_post_send(qp->ib, wr, length, ours.remote_addr, ours.rkey);
	}
}

void kp_trace_verdict(uint64_t run, const char *result, int code, const char *reason)
{
	trace_krping_verdict(run, result, code, reason);
}
