// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// CQs, and rdma-core's completions in the engine's form.
#include <fcntl.h>

#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_WC_RNR_RETRY_EXC_ERR} == IBV_WC_RNR_RETRY_EXC_ERR);

namespace {

constexpr int kPollBatch = KP_CQ_LONGEST_POLL;
// rxe gives user space the kernel's flag, which here would be about a checksum that RC does not have.
constexpr unsigned kKernelsWithInvalidate = IBV_WC_IP_CSUM_OK;

int findThread(kp_device& device, uint32_t vector, CompletionThread** found) {
  const std::lock_guard guard(device.mutex);
  if (!device.threads.contains(vector)) {
    auto thread = std::make_unique<CompletionThread>();
    if (const int result = thread->start(device.context.get())) return result;
    device.threads[vector] = std::move(thread);
  }
  *found = device.threads[vector].get();
  return 0;
}

int createChannel(kp_device& device, kp_cq& cq) {
  if (const int result =
          createWith(cq.channel, [&] { return ibv_create_comp_channel(device.context.get()); }))
    return result;
  return fcntl(cq.channel->fd, F_SETFL, O_NONBLOCK) == 0 ? 0 : lastError();
}

int createVerb(kp_device& device, kp_cq& cq) {
  const kp_cq_attr& attr = cq.attr;
  if (attr.pooled) return -EOPNOTSUPP;
  if (attr.mode < KP_CQ_DIRECT)
    if (const int result = findThread(device, attr.vector, &cq.thread)) return result;
  if (attr.mode == KP_CQ_RAW)
    if (const int result = createChannel(device, cq)) return result;
  ibv_cq_init_attr_ex wanted{.cqe = attr.entries,
                             .cq_context = static_cast<Events*>(&cq),
                             .channel = cq.thread != nullptr ? cq.thread->channel() : cq.channel.get(),
                             .comp_vector = attr.vector,
                             .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM |
                                         IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  const auto create = [&] {
    if (!attr.timestamps)  // not every provider has the extended call
      return ibv_create_cq(device.context.get(), static_cast<int>(wanted.cqe), wanted.cq_context,
                           wanted.channel, static_cast<int>(wanted.comp_vector));
    cq.stamped = ibv_create_cq_ex(device.context.get(), &wanted);
    return ibv_cq_ex_to_cq(cq.stamped);
  };
  if (const int result = createWith(cq.cq, create)) return result;
  return cq.thread != nullptr ? cq.thread->watch(cq) : 0;
}

constexpr auto kCompletedOpcodes = [] {
  std::array<uint8_t, IBV_WC_RECV_RDMA_WITH_IMM + 1> opcodes{};
  opcodes.fill(KP_OP_UNKNOWN);
  opcodes[IBV_WC_SEND] = KP_OP_SEND;
  opcodes[IBV_WC_RDMA_WRITE] = KP_OP_WRITE;
  opcodes[IBV_WC_RDMA_READ] = KP_OP_READ;
  opcodes[IBV_WC_COMP_SWAP] = KP_OP_COMPARE_SWAP;
  opcodes[IBV_WC_FETCH_ADD] = KP_OP_FETCH_ADD;
  opcodes[IBV_WC_BIND_MW] = KP_OP_BIND_MW;
  opcodes[IBV_WC_LOCAL_INV] = KP_OP_LOCAL_INV;
  opcodes[IBV_WC_RECV] = KP_OP_RECV;
  opcodes[IBV_WC_RECV_RDMA_WITH_IMM] = KP_OP_RECV_WRITE_IMM;
  return opcodes;
}();

inline void describe(const ibv_wc& wc, kp_wc& out) {
  const auto opcode = static_cast<uint32_t>(wc.opcode);
  out.cqe = reinterpret_cast<kp_cqe*>(wc.wr_id);
  out.qp_id = wc.qp_num;
  out.byte_length = wc.byte_len;
  out.opcode = opcode < kCompletedOpcodes.size() ? kCompletedOpcodes[opcode] : uint8_t{KP_OP_UNKNOWN};
}

[[gnu::noinline]] void deliverInFull(const kp_cq& cq, const ibv_wc& wc, uint64_t timestamp) {
  kp_wc out{.status = wc.status, .vendor_error = wc.vendor_err, .timestamp = timestamp};
  describe(wc, out);
  const unsigned flags = wc.status == IBV_WC_SUCCESS ? wc.wc_flags : 0;
  if ((flags & IBV_WC_GRH) != 0)
    out.arrival = {.src_qp = wc.src_qp,
                   .slid = wc.slid,
                   .sl = wc.sl,
                   .dlid_path_bits = wc.dlid_path_bits,
                   .has_grh = true};
  if ((flags & IBV_WC_WITH_IMM) != 0) {
    out.flags = KP_WC_WITH_IMM;
    out.immediate = be32toh(wc.imm_data);
  } else if ((flags & (IBV_WC_WITH_INV | kKernelsWithInvalidate)) != 0) {
    out.flags = KP_WC_WITH_INVALIDATE | ((flags & IBV_WC_WITH_INV) == 0 ? KP_WC_WRONG_FLAG : 0);
    out.immediate = wc.invalidated_rkey;
  }
  cq.attr.on_completion(cq.attr.context, &out);
}

inline void deliver(kp_cq& cq, const ibv_wc& wc) {
  if (((wc.wc_flags & cq.tellingFlags.load(std::memory_order_relaxed)) | wc.status) != 0) [[unlikely]]
    return deliverInFull(cq, wc, 0);
  describe(wc, cq.plain);
  cq.attr.on_completion(cq.attr.context, &cq.plain);
}

[[gnu::always_inline]] inline int pollSome(kp_cq& cq, uint32_t most) {
  std::array<ibv_wc, kPollBatch + 1> batch;
  batch[most].wr_id = 0;
  const int count = ibv_poll_cq(cq.cq.get(), static_cast<int>(most), batch.data());
  if (std::cmp_greater(count, most) || batch[most].wr_id != 0) return -EOVERFLOW;
  for (int i = 0; i < count; ++i) deliver(cq, batch[i]);
  return count;
}

// The queue is locked from the start of a poll to its end, so the callbacks wait until after that.
[[gnu::noinline]] int pollStamped(const kp_cq& owner) {
  ibv_cq_ex* cq = owner.stamped;
  std::array<ibv_wc, kPollBatch> batch;
  std::array<uint64_t, kPollBatch> timestamps{};
  ibv_poll_cq_attr none{};
  if (ibv_start_poll(cq, &none) != 0) return 0;
  int count = 0;
  do {
    ibv_wc& wc = batch[count] = {.wr_id = cq->wr_id, .status = cq->status, .qp_num = ibv_wc_read_qp_num(cq)};
    if (wc.status == IBV_WC_SUCCESS) {
      wc.opcode = ibv_wc_read_opcode(cq);
      wc.wc_flags = ibv_wc_read_wc_flags(cq);
      wc.byte_len = ibv_wc_read_byte_len(cq);
      if ((wc.wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV)) != 0) wc.imm_data = ibv_wc_read_imm_data(cq);
      timestamps[count] = ibv_wc_read_completion_ts(cq);
    } else {
      wc.vendor_err = ibv_wc_read_vendor_err(cq);
    }
  } while (++count < kPollBatch && ibv_next_poll(cq) == 0);
  ibv_end_poll(cq);
  for (int i = 0; i < count; ++i) deliverInFull(owner, batch[i], timestamps[i]);
  return count;
}

}  // namespace

// The library words this one differently from the kernel, and a report should not depend on its backend.
const char* kp_status_name(uint32_t status) {
  return status == KP_WC_WR_FLUSH_ERR ? "WR flushed" : ibv_wc_status_str(static_cast<ibv_wc_status>(status));
}

int kp_cq_create(kp_device* device, const kp_cq_attr* attr, kp_cq** cq) {
  krping::Handle<kp_cq, kp_cq_destroy> created(new kp_cq);
  created->attr = *attr;
  if (const int result = createVerb(*device, *created)) return result;
  *cq = created.release();
  return 0;
}

void kp_cq_destroy(kp_cq* cq) {
  if (cq->thread != nullptr) cq->thread->forget(*cq);
  delete cq;
}

int kp_cq_poll(kp_cq* cq) {
  if (cq->stamped != nullptr) [[unlikely]]
    return pollStamped(*cq);
  return std::max(pollSome(*cq, kPollBatch), 0);
}

int kp_cq_poll_some(kp_cq* cq, uint32_t most) { return pollSome(*cq, most); }

uint64_t kp_cq_cpu_ns(const kp_cq* cq) { return cq->thread != nullptr ? cq->thread->cpuShare() : 0; }

uint32_t kp_cq_capacity(const kp_cq* cq) { return std::max(cq->cq->cqe, 0); }

int kp_cq_resize(kp_cq* cq, uint32_t entries) {
  return verbResult(ibv_resize_cq(cq->cq.get(), static_cast<int>(entries)));
}

int kp_cq_moderate(kp_cq* cq, uint16_t count, uint16_t microseconds) {
  ibv_modify_cq_attr wanted{IBV_CQ_ATTR_MODERATE, {count, microseconds}};
  return verbResult(ibv_modify_cq(cq->cq.get(), &wanted));
}

int kp_cq_arm(kp_cq* cq, uint32_t how) {
  return verbResult(ibv_req_notify_cq(cq->cq.get(), how == KP_CQ_SOLICITED ? 1 : 0));
}

uint32_t kp_cq_notifications(kp_cq* cq) {
  ibv_cq* notified = nullptr;
  for (void* owner = nullptr; ibv_get_cq_event(cq->channel.get(), &notified, &owner) == 0;
       ++cq->notifications)
    ibv_ack_cq_events(notified, 1);
  return cq->notifications;
}
