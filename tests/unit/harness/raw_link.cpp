// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/harness/raw_link.hpp"

#include <algorithm>

namespace krping::test {
namespace {

constexpr kp_address kAddress{KP_FAMILY_IPV4, {192, 0, 2, 1}};
constexpr kp_address kNoAddress{};
constexpr u16 kPort = 7174;

kp_conn_param connParam(const Packet& privateData) {
  return {privateData.data(), static_cast<u8>(privateData.size()), 1, 1, 7, 7};
}

}  // namespace

RawLink::~RawLink() {
  for (kp_cm* cm : {listener_, cm_})
    if (cm != nullptr) kp_cm_destroy(cm);
  if (device_ == nullptr) return;
  kp_qp_destroy(qp_);
  kp_cq_destroy(cq_);
  std::ranges::for_each(mrs_, kp_mr_destroy);
  kp_buffer_destroy(buffer_);
  kp_device_close(device_);
}

// Fibers take turns, so the link needs no lock; ThreadSanitizer is told not to look.
bool RawLink::onEvent(void* context, const kp_cm_event* event) {
  const fake::Unwatched unwatched;
  auto& link = *static_cast<RawLink*>(context);
  if (event->child != nullptr && link.cm_ != nullptr) return false;
  if (event->child != nullptr) link.cm_ = event->child;
  const auto* data = static_cast<const u8*>(event->param.private_data);
  if (data != nullptr) link.peerData_.assign(data, data + event->param.private_data_length);
  link.lastEvent_ = event->type;
  return true;
}

void RawLink::onCompletion(void* context, const kp_wc* completion) {
  auto& link = *static_cast<RawLink*>(context);
  if (completion->cqe == &link.sent_) return link.statuses_.push_back(completion->status);
  if (completion->status != KP_WC_SUCCESS) return;
  const size_t index = completion->cqe - link.receives_.data();
  const size_t offset = (index + 1) * kSlot;
  kp_buffer_sync_for_cpu(link.buffer_, offset, kSlot);
  link.inbox_.emplace_back(link.data() + offset,
                           link.data() + offset + std::min(completion->byte_length, kSlot));
  link.postReceive(index);
}

bool RawLink::await(const std::function<bool()>& done) {
  for (u64 pause = 10 * kMicrosecond; pause < 2 * kMillisecond; pause *= 2) {
    while (cq_ != nullptr && kp_cq_poll(cq_) > 0) {
    }
    if (done()) return true;
    fake::sleepFor(pause);
  }
  return false;
}

Payload RawLink::slot(size_t index, u32 length) const {
  return {{kp_buffer_dma_address(buffer_, index * kSlot), length, info_.local_dma_lkey}};
}

void RawLink::postReceive(size_t index) {
  const Payload room = slot(index + 1, kSlot);
  const kp_recv_wr receive{&receives_[index], &room.sge, 1};
  kp_qp_post_recv(qp_, &receive);
}

void RawLink::open() {
  kp_cm_open_device(cm_, false, &info_, &device_);
  kp_buffer_create(device_, size_t{kDepth} * kSlot / kp_page_size() + 1, KP_BUFFER_CONTIGUOUS, &buffer_);
  const kp_cq_attr cq{
      .entries = 2 * kDepth, .mode = KP_CQ_DIRECT, .on_completion = onCompletion, .context = this};
  kp_cq_create(device_, &cq, &cq_);
  const kp_qp_init_attr qp{.cm = cm_,
                           .send_cq = cq_,
                           .recv_cq = cq_,
                           .send_depth = kDepth,
                           .recv_depth = kDepth,
                           .max_send_sge = 1,
                           .max_recv_sge = 1};
  kp_qp_create(device_, &qp, &qp_);
  for (size_t index = 0; index < kDepth; ++index) postReceive(index);
}

void RawLink::listen() {
  kp_cm_create(onEvent, this, &listener_);
  kp_cm_listen(listener_, &kAddress, kPort, 1);
}

bool RawLink::accept(const Packet& privateData) {
  if (listener_ == nullptr || !await([&] { return cm_ != nullptr; })) return false;
  kp_cm_destroy(std::exchange(listener_, nullptr));
  kp_cm_set_handler(cm_, onEvent, this);
  open();
  const kp_conn_param param = connParam(privateData);
  return kp_cm_accept(cm_, &param) == 0 && established();
}

void RawLink::connect(const Packet& privateData) {
  kp_cm_create(onEvent, this, &cm_);
  kp_cm_resolve_address(cm_, &kNoAddress, &kAddress, kPort, 1000);
  await([&] { return lastEvent_ == KP_CM_ADDR_RESOLVED; });
  kp_cm_resolve_route(cm_, 1000);
  await([&] { return lastEvent_ == KP_CM_ROUTE_RESOLVED; });
  open();
  const kp_conn_param param = connParam(privateData);
  kp_cm_connect(cm_, &param);
}

bool RawLink::established() {
  return await([&] { return lastEvent_ > KP_CM_CONNECT_REQUEST; }) && lastEvent_ >= KP_CM_ESTABLISHED;
}

RemoteBuffer RawLink::expose(u32 access) {
  kp_keys keys{};
  kp_mr_allocate(device_, 1, &keys, &mrs_.emplace_back());
  const kp_extent extent{buffer_, 0, kSlot};
  u64 iova = 0;
  kp_mr_map(mrs_.back(), &extent, &iova);
  WorkRequest registration(KP_OP_REG_MR, {}, {.rkey = keys.rkey});
  registration.mr = mrs_.back();
  registration.access = access;
  execute({registration});
  return {iova, keys.rkey, kSlot};
}

std::vector<u32> RawLink::execute(std::vector<WorkRequest> requests) {
  for (WorkRequest& request : requests) request.signalled(sent_);
  kp_qp_post_send(qp_, requests.data(), requests.size());
  await([&] { return statuses_.size() >= requests.size(); });
  return std::exchange(statuses_, {});
}

bool RawLink::send(const Packet& message) {
  const u32 length = std::min<size_t>(message.size(), kSlot);
  std::copy_n(message.begin(), length, data());
  kp_buffer_sync_for_device(buffer_, 0, length);
  return execute({WorkRequest::send(local(length))}) == std::vector<u32>{KP_WC_SUCCESS};
}

std::vector<Packet> RawLink::receive() {
  fake::sleepFor(kMillisecond);
  await([] { return true; });
  return std::exchange(inbox_, {});
}

}  // namespace krping::test
