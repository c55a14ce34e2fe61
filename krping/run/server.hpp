// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The listening end: lets clients in, and leads each later connection to the run that serves its client.
#pragma once

#include "krping/run/run.hpp"

namespace krping {

class Server : Pinned {
 public:
  static constexpr u32 kMaxClients = 1024;

  // A run's body.
  static Status run(Run& run);

  explicit Server(Run& run) : run_(run), config_(run.config()) {}
  ~Server();

 private:
  // A persistent server gives each client a run of its own.
  struct Client {
    Run::Owner run;
    Client* next = nullptr;
  };

  Status listen();
  Result<Owned<ConnectRequest>> awaitClient();
  Status serveOne();
  Status serveMany();
  void startClient(Owned<ConnectRequest> request);
  void reapClients();
  void dismissClient(bool passed);
  void onConnectRequest(Owned<ConnectRequest>& request, PrivateData& refusal);
  Status admit(Owned<ConnectRequest>& request);

  Run& run_;
  const Config& config_;
  u64 giveUpAt_ = kNever;
  u64 served_ = 0;
  u64 failed_ = 0;

  Lock lock_;  // against onConnectRequest(), for the rest; only the run's thread changes clients_
  u32 admitted_ = 0;
  List<ConnectRequest> waiting_;
  List<Client> clients_;
  Listener listener_;
};

}  // namespace krping
