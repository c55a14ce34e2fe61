#include "rping_peer.hpp"

#include <endian.h>
#include <rdma/rdma_verbs.h>
#include <unistd.h>

#include <cstring>

#include "guest.hpp"

namespace krping::test {
namespace {

constexpr size_t kMemory = 256 << 10;

// Converts to the wire's byte order, or back.
Advert swapped(Advert advert) {
  return {htobe64(advert.address), htobe32(advert.key), htobe32(advert.length)};
}

rdma_cm_id* endpoint(int port, int flags, uint32_t depth) {
  rdma_addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_port_space = RDMA_PS_TCP;
  rdma_addrinfo* address = nullptr;
  check(rdma_getaddrinfo(guest::addr().c_str(), std::to_string(port).c_str(), &hints, &address), "resolve");

  ibv_qp_init_attr attributes{};
  attributes.cap.max_send_wr = attributes.cap.max_recv_wr = depth;
  attributes.cap.max_send_sge = attributes.cap.max_recv_sge = 1;
  attributes.sq_sig_all = 1;
  rdma_cm_id* id = nullptr;
  check(rdma_create_ep(&id, address, nullptr, &attributes), "rdma_create_ep");
  return id;
}

rdma_conn_param parameters() {
  rdma_conn_param result{};
  result.responder_resources = result.initiator_depth = 1;
  result.retry_count = 6;
  return result;
}

void checkCompletion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) throw std::runtime_error(ibv_wc_status_str(completion.status));
}

}  // namespace

Process RpingPeer::client(int port, const Script& script, const std::string& privateData) {
  return Process([&]() -> int { connect(port, privateData).play(script); });
}

RpingPeer RpingPeer::connect(int port, const std::string& privateData) {
  RpingPeer peer(endpoint(port, 0, kReceives));
  rdma_conn_param param = parameters();
  param.private_data = privateData.data();
  param.private_data_len = privateData.size();
  check(rdma_connect(peer.id_, &param), "rdma_connect");
  return peer;
}

std::string_view RpingPeer::acceptance() const {
  const rdma_conn_param& accepted = id_->event->param.conn;
  return {static_cast<const char*>(accepted.private_data), accepted.private_data_len};
}

Process RpingPeer::server(int port, const Script& script) {
  Process process([&]() -> int {
    rdma_cm_id* listener = endpoint(port, RAI_PASSIVE, kReceives);
    rdma_cm_id* id = nullptr;
    check(rdma_listen(listener, 1), "rdma_listen");
    check(rdma_get_request(listener, &id), "rdma_get_request");
    RpingPeer peer(id);
    rdma_conn_param param = parameters();
    check(rdma_accept(id, &param), "rdma_accept");
    peer.play(script);
  });
  guest::awaitListener(port);
  return process;
}

RpingPeer::RpingPeer(rdma_cm_id* id)
    : id_(id),
      memory_(kMemory),
      region_(ibv_reg_mr(id->pd, memory_.data(), kMemory,
                         IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)) {
  check(region_ ? 0 : -1, "ibv_reg_mr");
  for (size_t slot = 0; slot < kReceives; ++slot) postReceive(&memory_[slot * kSlot]);
}

void RpingPeer::play(const Script& script) {
  script(*this);
  for (;;) pause();
}

Advert RpingPeer::advert(uint32_t length) {
  return {reinterpret_cast<uintptr_t>(data().data()), region_->rkey, length};
}

void RpingPeer::send(Advert advert, size_t bytes) {
  advert = swapped(advert);
  sendBytes({reinterpret_cast<const char*>(&advert), bytes});
}

Advert RpingPeer::receive() {
  const std::string bytes = receiveBytes();
  if (bytes.size() != sizeof(Advert)) throw std::runtime_error("a message is not 16 bytes long");
  Advert advert;
  std::memcpy(&advert, bytes.data(), sizeof advert);
  return swapped(advert);
}

void RpingPeer::sendBytes(std::string_view bytes) {
  bytes.copy(&memory_[kSendOffset], kSlot);
  check(rdma_post_send(id_, nullptr, &memory_[kSendOffset], bytes.size(), region_, 0), "send");
  awaitSent();
}

std::string RpingPeer::receiveBytes() {
  ibv_wc completion{};
  check(rdma_get_recv_comp(id_, &completion), "receive");
  checkCompletion(completion);
  char* slot = reinterpret_cast<char*>(completion.wr_id);
  std::string bytes(slot, completion.byte_len);
  postReceive(slot);
  return bytes;
}

void RpingPeer::read(Advert source) {
  check(rdma_post_read(id_, nullptr, data().data(), source.length, region_, 0, source.address, source.key),
        "read");
  awaitSent();
}

void RpingPeer::write(Advert sink) {
  check(rdma_post_write(id_, nullptr, data().data(), sink.length, region_, 0, sink.address, sink.key),
        "write");
  awaitSent();
}

void RpingPeer::leave() {
  rdma_disconnect(id_);
  _exit(0);
}

int RpingPeer::trafficClass() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  return ibv_query_qp(id_->qp, &attributes, IBV_QP_AV, &unused) == 0 ? attributes.ah_attr.grh.traffic_class
                                                                     : -1;
}

Advert RpingPeer::fetch() {
  read(receive());
  send();
  return receive();
}

void RpingPeer::postReceive(char* slot) {
  check(rdma_post_recv(id_, slot, slot, kSlot, region_), "post a receive");
}

void RpingPeer::awaitSent() {
  ibv_wc completion{};
  check(rdma_get_send_comp(id_, &completion), "await a completion");
  checkCompletion(completion);
}

}  // namespace krping::test
