// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One end of a connection, straight on the backend and with no manners: a peer that says whatever a test
// likes.
#pragma once

#include <vector>

#include "krping/verbs/requests.hpp"
#include "tests/unit/fabric/fabric.hpp"

namespace krping::test {

using Packet = std::vector<u8>;

class RawLink : Pinned {
 public:
  static constexpr u32 kDepth = 32;
  static constexpr u32 kSlot = 1024;

  ~RawLink();

  // At 192.0.2.1, on the default port. accept() takes one connection, and stops listening.
  void listen();
  bool accept(const Packet& privateData);
  // Does not wait for the answer; established() does.
  void connect(const Packet& privateData);
  bool established();

  // A fresh MR over the first slot of the buffer.
  RemoteBuffer expose(u32 access);
  Payload local(u32 length) const { return slot(0, length); }
  // Posts them signalled, and gives their statuses.
  std::vector<u32> execute(std::vector<WorkRequest> requests);
  bool send(const Packet& message);
  // What has arrived, after a moment's wait.
  std::vector<Packet> receive();

  const Packet& peerData() const { return peerData_; }
  kp_qp* qp() const { return qp_; }
  kp_buffer* buffer() const { return buffer_; }
  u8* data() const { return static_cast<u8*>(kp_buffer_data(buffer_)); }

 private:
  static bool onEvent(void* context, const kp_cm_event* event);
  static void onCompletion(void* context, const kp_wc* completion);
  void open();
  void postReceive(size_t index);
  Payload slot(size_t index, u32 length) const;
  bool await(const std::function<bool()>& done);

  kp_cm* listener_ = nullptr;
  kp_cm* cm_ = nullptr;
  kp_device* device_ = nullptr;
  kp_device_info info_{};
  kp_buffer* buffer_ = nullptr;
  kp_cq* cq_ = nullptr;
  kp_qp* qp_ = nullptr;
  std::vector<kp_mr*> mrs_;
  std::array<kp_cqe, kDepth> receives_{};
  Cqe sent_;
  int lastEvent_ = -1;
  Packet peerData_;
  std::vector<u32> statuses_;
  std::vector<Packet> inbox_;
};

}  // namespace krping::test
