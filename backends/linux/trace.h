/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The tracepoints. Documentation/evidence.md describes them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM krping

#if !defined(KRPING_LINUX_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define KRPING_LINUX_TRACE_H

#include <linux/tracepoint.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

/* clang-format off */
TRACE_EVENT(krping_post_send,
	TP_PROTO(const struct ib_qp *qp, const struct ib_send_wr *wr, u64 length, u64 remote_addr,
		 u32 rkey),
	TP_ARGS(qp, wr, length, remote_addr, rkey),
	TP_STRUCT__entry(
		__field(const void *, cqe)
		__field(u64, length)
		__field(u64, remote_addr)
		__field(u32, qpn)
		__field(u32, opcode)
		__field(u32, flags)
		__field(u32, lkey)
		__field(u32, rkey)
	),
	TP_fast_assign(
		__entry->cqe = wr->wr_cqe;
		__entry->length = length;
		__entry->remote_addr = remote_addr;
		__entry->qpn = qp->qp_num;
		__entry->opcode = wr->opcode;
		__entry->flags = wr->send_flags;
		__entry->lkey = wr->num_sge ? wr->sg_list->lkey : 0;
		__entry->rkey = rkey;
	),
	TP_printk("qp=%u cqe=%p opcode=%s flags=%#x length=%llu lkey=%#x remote_addr=%#llx rkey=%#x",
		  __entry->qpn, __entry->cqe,
		  __print_symbolic(__entry->opcode,
				   { 0, "WRITE" }, { 1, "WRITE_WITH_IMM" }, { 2, "SEND" },
				   { 3, "SEND_WITH_IMM" }, { 4, "READ" }, { 5, "COMPARE_SWAP" },
				   { 6, "FETCH_ADD" }, { 7, "LOCAL_INV" }, { 9, "SEND_WITH_INV" },
				   { 11, "READ_WITH_INV" }, { 0x20, "REG_MR" }),
		  __entry->flags, __entry->length, __entry->lkey, __entry->remote_addr, __entry->rkey)
);

/* qp is NULL for an SRQ. */
TRACE_EVENT(krping_post_recv,
	TP_PROTO(const struct ib_qp *qp, const struct ib_recv_wr *wr),
	TP_ARGS(qp, wr),
	TP_STRUCT__entry(
		__field(const void *, cqe)
		__field(u32, qpn)
		__field(u32, sges)
		__field(u32, lkey)
	),
	TP_fast_assign(
		__entry->cqe = wr->wr_cqe;
		__entry->qpn = qp ? qp->qp_num : 0;
		__entry->sges = wr->num_sge;
		__entry->lkey = wr->num_sge ? wr->sg_list->lkey : 0;
	),
	TP_printk("qp=%u cqe=%p sges=%u lkey=%#x",
		  __entry->qpn, __entry->cqe, __entry->sges, __entry->lkey)
);

/* It names no QP: a broken driver's wc->qp is no pointer to follow. */
TRACE_EVENT(krping_completion,
	TP_PROTO(const struct ib_wc *wc),
	TP_ARGS(wc),
	TP_STRUCT__entry(
		__field(const void *, cqe)
		__field(u32, status)
		__field(u32, vendor_err)
		__field(u32, opcode)
		__field(u32, byte_len)
	),
	TP_fast_assign(
		__entry->cqe = wc->wr_cqe;
		__entry->status = wc->status;
		__entry->vendor_err = wc->vendor_err;
		__entry->opcode = wc->opcode;
		__entry->byte_len = wc->byte_len;
	),
	TP_printk("cqe=%p status=%u vendor_err=%#x opcode=%u byte_len=%u", __entry->cqe,
		  __entry->status, __entry->vendor_err, __entry->opcode, __entry->byte_len)
);

TRACE_EVENT(krping_cm_event,
	TP_PROTO(const struct rdma_cm_id *id, const struct rdma_cm_event *event),
	TP_ARGS(id, event),
	TP_STRUCT__entry(
		__field(const void *, id)
		__field(int, status)
		__array(char, event, 24)
	),
	TP_fast_assign(
		__entry->id = id;
		__entry->status = event->status;
		strscpy(__entry->event, rdma_event_msg(event->event), sizeof(__entry->event));
	),
	TP_printk("id=%p status=%d event=%s", __entry->id, __entry->status, __entry->event)
);

TRACE_EVENT(krping_async_event,
	TP_PROTO(const struct ib_device *device, const struct ib_event *event),
	TP_ARGS(device, event),
	TP_STRUCT__entry(
		__array(char, device, IB_DEVICE_NAME_MAX)
		__array(char, event, 40)
	),
	TP_fast_assign(
		strscpy(__entry->device, dev_name(&device->dev), sizeof(__entry->device));
		strscpy(__entry->event, ib_event_msg(event->event), sizeof(__entry->event));
	),
	TP_printk("device=%s event=%s", __entry->device, __entry->event)
);

TRACE_EVENT(krping_verdict,
	TP_PROTO(u64 run, const char *result, int code, const char *reason),
	TP_ARGS(run, result, code, reason),
	TP_STRUCT__entry(
		__field(u64, run)
		__field(int, code)
		__array(char, result, 8)
		__array(char, reason, 256)
	),
	TP_fast_assign(
		__entry->run = run;
		__entry->code = code;
		strscpy(__entry->result, result, sizeof(__entry->result));
		strscpy(__entry->reason, reason, sizeof(__entry->reason));
	),
	TP_printk("run=%llu result=%s errno=%d reason=%s",
		  __entry->run, __entry->result, __entry->code, __entry->reason)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
