// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Listens for connect requests, and hands each one over or refuses it, exactly once.
#pragma once

#include <krping/cm.h>

#include <atomic>

#include "krping/base/function.hpp"
#include "krping/base/owned.hpp"

namespace krping {

using Cm = Handle<kp_cm, kp_cm_destroy>;

struct PrivateData {
  static constexpr size_t kInRequest = 56;  // what each message holds on InfiniBand
  static constexpr size_t kInRejection = 148;
  static constexpr size_t kCapacity = 196;  // and an acceptance

  void assign(const kp_conn_param& param);
  ConstBytes bytes() const { return {storage.data(), length}; }

  std::array<u8, kCapacity> storage{};
  u8 length = 0;
};

// A connect request that has no answer yet. Dropping it refuses it.
struct ConnectRequest {
  ~ConnectRequest() { refuse({}); }
  void refuse(const PrivateData& why);

  Charge charge;  // for whoever lets it wait
  Cm cm;
  PrivateData data;
  u8 responderResources = 0;
  u8 initiatorDepth = 0;
  ConnectRequest* next = nullptr;
};

class Listener : Pinned {
 public:
  // Takes the connect request, or leaves it and may say why. It runs in the connection manager's threads.
  // The request is null if there was no memory for it.
  using ConnectHandler = FunctionRef<void(Owned<ConnectRequest>&, PrivateData& refusal)>;

  // iWARP allocates its whole backlog when it listens, and drops the requests that overflow it.
  static constexpr u32 kOneClientsBacklog = 32;

  ~Listener() { close(); }

  // No address means every address, in both families.
  Status listen(const kp_address& address, u16 port, ConnectHandler handler,
                u32 backlog = kOneClientsBacklog);
  void close();

  u16 port() const { return kp_cm_local_port(cms_[0].get()); }
  Status health() const;

 private:
  static bool onEvent(void* context, const kp_cm_event* event);
  int listenOn(Cm& cm, const kp_address& address, u16 port);
  bool onConnectRequest(const kp_cm_event& event);

  ConnectHandler handler_;
  u32 backlog_ = 0;
  std::atomic<bool> deviceRemoved_ = false;
  std::array<Cm, 2> cms_;
};

}  // namespace krping
