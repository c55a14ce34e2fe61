// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Runs a bw client over a backend that moves nothing and completes everything, so that an instruction count
// is the engine's own. The backend also plays the server's part of the control protocol.

#include <krping/engine.h>
#include <krping/port.h>
#include <krping/query.h>

#include <cstdio>
#include <cstring>
#include <deque>
#include <mutex>
#include <vector>

#include "krping/run/protocol.hpp"

using krping::MessageType;

struct kp_cm {
  kp_cm_handler handler;
  void* context;

  int raise(kp_cm_event_type type, kp_conn_param param = {}) const {
    const kp_cm_event event{.type = type, .param = param};
    handler(context, &event);
    return 0;
  }
};

struct kp_buffer {
  std::vector<uint8_t> bytes;
};

struct kp_cq {
  kp_cq_attr attr;
  std::vector<kp_wc> completed;
  std::vector<kp_wc> reaped;
};

// They all have the id 0.
struct kp_qp {
  kp_cq* cq;
  uint32_t inlineLimit;
  std::deque<kp_recv_wr> receives;
};

namespace {

// The one QP that is not polled by the run's thread. main() stands in for its interrupts.
std::mutex controlLock;
kp_qp* control = nullptr;
kp_extent controlMr{};

void complete(kp_cq& cq, const kp_send_wr* wrs, uint32_t count) {
  for (const kp_send_wr& wr : std::span(wrs, count))
    if ((wr.flags & KP_SEND_SIGNALED) != 0) cq.completed.push_back({.cqe = wr.cqe});
}

uint8_t* controlBytes(const kp_sge& sge) {
  return &controlMr.buffer->bytes[controlMr.offset + sge.addr - controlMr.iova];
}

void answer(MessageType type) {
  const kp_recv_wr receive = control->receives.front();
  control->receives.pop_front();
  krping::Message message;
  message.type = type;
  const auto length = encode(message, {controlBytes(*receive.sge_list), receive.sge_list->length}).size();
  control->cq->completed.push_back({.cqe = receive.cqe, .byte_length = static_cast<uint32_t>(length)});
}

void playServer(const kp_send_wr& wr) {
  const auto type = static_cast<MessageType>(*controlBytes(wr.sge));
  if (type == MessageType::hello) answer(MessageType::welcome);
  if (type != MessageType::ready) answer(type == MessageType::hello ? MessageType::ready : type);
}

int deliver(kp_cq& cq) {
  for (const kp_wc& wc : cq.reaped) cq.attr.on_completion(cq.attr.context, &wc);
  const size_t count = cq.reaped.size();
  cq.reaped.clear();
  return static_cast<int>(count);
}

void interrupt() {
  std::unique_lock guard(controlLock);
  if (control == nullptr || control->cq->completed.empty()) return;
  kp_cq& cq = *control->cq;
  cq.reaped.swap(cq.completed);
  guard.unlock();
  deliver(cq);
}

}  // namespace

uint32_t kp_features() { return KP_FEATURE_NO_DRAIN; }
uint32_t kp_device_count() { return 1; }
uint32_t kp_list_ports(kp_port_status* /*ports*/, uint32_t /*room*/) { return 0; }
bool kp_device_removed(const kp_device* /*device*/) { return false; }
uint32_t kp_device_events(const kp_device* /*device*/) { return 0; }
bool kp_cm_is_on(const kp_cm* /*cm*/, const kp_device* /*device*/) { return true; }
int kp_device_node(kp_device* /*device*/) { return -1; }
void kp_device_close(kp_device* /*device*/) {}
int kp_port_read_counters(kp_device* /*device*/, const kp_counter_reader* /*reader*/) { return 0; }

int kp_cm_open_device(kp_cm* cm, bool /*global_rkey*/, kp_device_info* info, kp_device** device) {
  *info = {.name = "null0", .max_qp_wr = 4096, .max_cqe = 65536, .max_mr_pages = 512};
  *device = reinterpret_cast<kp_device*>(cm);
  return 0;
}

// Nothing is ever freed: the program ends with its one run.
int kp_cm_create(kp_cm_handler handler, void* context, kp_cm** cm) {
  *cm = new kp_cm{handler, context};
  return 0;
}
void kp_cm_destroy(kp_cm* /*cm*/) {}
int kp_cm_disconnect(kp_cm* /*cm*/) { return 0; }
int kp_cm_resolve_route(kp_cm* cm, int /*timeout_ms*/) { return cm->raise(KP_CM_ROUTE_RESOLVED); }

int kp_cm_resolve_address(kp_cm* cm, const kp_address* /*source*/, const kp_address* /*destination*/,
                          uint16_t /*port*/, int /*timeout_ms*/) {
  return cm->raise(KP_CM_ADDR_RESOLVED);
}

int kp_cm_connect(kp_cm* cm, const kp_conn_param* /*param*/) {
  const krping::PrivateData data =
      encode(krping::ConnectData{.peerBuffer = {{.length = krping::kMaxSize}, 1}});
  return cm->raise(KP_CM_ESTABLISHED, {data.storage.data(), data.length});
}

int kp_buffer_create(kp_device* /*device*/, size_t pages, kp_buffer_kind /*kind*/, kp_buffer** buffer) {
  *buffer = new kp_buffer{std::vector<uint8_t>(pages * kp_page_size())};
  return 0;
}
void kp_buffer_destroy(kp_buffer* /*buffer*/) {}
void* kp_buffer_data(const kp_buffer* buffer) { return const_cast<uint8_t*>(buffer->bytes.data()); }
void kp_buffer_sync_for_cpu(kp_buffer* /*buffer*/, size_t /*offset*/, size_t /*length*/) {}
void kp_buffer_sync_for_device(kp_buffer* /*buffer*/, size_t /*offset*/, size_t /*length*/) {}

int kp_mr_register(kp_device* /*device*/, const kp_extent* extent, uint32_t /*access*/, kp_keys* /*keys*/,
                   kp_mr** mr) {
  if (controlMr.buffer == nullptr) controlMr = *extent;
  *mr = reinterpret_cast<kp_mr*>(extent->buffer);
  return 0;
}
void kp_mr_destroy(kp_mr* /*mr*/) {}

int kp_cq_create(kp_device* /*device*/, const kp_cq_attr* attr, kp_cq** cq) {
  *cq = new kp_cq{*attr};
  return 0;
}
void kp_cq_destroy(kp_cq* /*cq*/) {}
uint64_t kp_cq_cpu_ns(const kp_cq* /*cq*/) { return 0; }

int kp_qp_create(kp_device* /*device*/, const kp_qp_init_attr* attr, kp_qp** qp) {
  const std::scoped_lock guard(controlLock);
  *qp = new kp_qp{attr->send_cq, attr->max_inline};
  if (control == nullptr) control = *qp;
  return 0;
}
void kp_qp_destroy(kp_qp* /*qp*/) {}
uint32_t kp_qp_inline_limit(const kp_qp* qp) { return qp->inlineLimit; }
uintptr_t kp_qp_id(const kp_qp* /*qp*/) { return 0; }
uint32_t kp_qp_events(const kp_qp* /*qp*/) { return 0; }
int kp_qp_query(kp_qp* /*qp*/, uint32_t /*mask*/, kp_qp_attr* /*attr*/) { return -EOPNOTSUPP; }
int kp_qp_modify(kp_qp* /*qp*/, const kp_qp_attr* /*attr*/, uint32_t /*mask*/) { return 0; }

int kp_qp_post_send(kp_qp* qp, const kp_send_wr* wrs, uint32_t count) {
  if (qp != control) {
    complete(*qp->cq, wrs, count);
    return 0;
  }
  const std::scoped_lock guard(controlLock);
  playServer(*wrs);
  complete(*qp->cq, wrs, count);
  return 0;
}

int kp_qp_stage_send(kp_qp* /*qp*/, const kp_send_wr* /*wr*/) { return 0; }

int kp_qp_repeat_send(kp_qp* qp, uint32_t /*count*/, kp_cqe* signal) {
  if (signal != nullptr) qp->cq->completed.push_back({.cqe = signal});
  return 0;
}

int kp_qp_post_recv(kp_qp* qp, const kp_recv_wr* wr) {
  const std::scoped_lock guard(controlLock);
  qp->receives.push_back(*wr);
  return 0;
}

int kp_cq_poll(kp_cq* cq) {
  cq->reaped.swap(cq->completed);
  return deliver(*cq);
}

int main(int argc, char** argv) {
  if (argc != 2 || krping_engine_init() != 0) return 2;
  krping_run* run = krping_run_start(argv[1], std::strlen(argv[1]), KRPING_CALLER_NET_ADMIN);
  while (!krping_run_wait(run, krping::kMillisecond)) interrupt();

  std::array<char, 4096> report{};
  krping_run_report(run, report.data(), report.size());
  std::fputs(report.data(), stdout);
  return krping_run_result(run) == 0 ? 0 : 1;
}
