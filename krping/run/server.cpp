// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/server.hpp"

#include "krping/run/session.hpp"
#include "krping/verbs/footprint.hpp"
#include "krping/verbs/inventory.hpp"

namespace krping {
namespace {

constexpr u64 kTick = 500 * kMillisecond;

}  // namespace

Status Server::run(Run& run) {
  const Owned<Server> server = TRY(make<Server>(run));
  TRY(server->listen());
  return run.config().persistent ? server->serveMany() : server->serveOne();
}

Server::~Server() { listener_.close(); }

Status Server::listen() {
  TRY(checkBackend(config_));
  TRY(lock_.init(KP_LOCK_LISTENER));
  // As with a socket, :: takes IPv4 too.
  const bool bothFamilies =
      config_.addr.family == KP_FAMILY_IPV6 && isWildcard(config_.addr) && !config_.ipv6Only;
  TRY(listener_.listen(bothFamilies ? kp_address{} : config_.addr, config_.port,
                       Listener::ConnectHandler::to<&Server::onConnectRequest>(this),
                       config_.persistent ? kMaxClients : Listener::kOneClientsBacklog));
  if (config_.wait != 0) giveUpAt_ = kp_now_ns() + config_.wait;
  run_.enter(Run::State::listening);
  run_.debug("run {}: listening on port {}", config_.port);
  return {};
}

Result<Owned<ConnectRequest>> Server::awaitClient() {
  for (;;) {
    const u64 now = kp_now_ns();
    TRY(run_.check(now));
    TRY(listener_.health());
    reapClients();
    {
      const Guard guard(lock_);
      if (!waiting_.empty()) {
        giveUpAt_ = kNever;
        return waiting_.pop();
      }
    }
    if (now >= giveUpAt_) return fail(ETIMEDOUT, "no client came within {t}", config_.wait);
    run_.waiter().wait(std::min(giveUpAt_ - now, kTick));
  }
}

Status Server::serveOne() {
  run_.connectQueue().put(TRY(awaitClient()));
  run_.enter(Run::State::connecting);
  run_.debug("run {}: a client has come");
  return Session::run(run_);
}

Status Server::serveMany() {
  TRY(run_.report().begin(config_, nullptr, {}));
  run_.report().meter(0).start(kp_now_ns());
  run_.report().note("clients", served_);
  run_.report().note("clients_failed", failed_);

  Result<Owned<ConnectRequest>> request;
  while ((request = awaitClient())) startClient(std::move(*request));

  listener_.close();
  for (const Client& client : clients_) client.run->stop();
  while (!clients_.empty()) {
    (*clients_.begin()).run->wait(kTick);
    run_.pulse(kp_now_ns());
    reapClients();
  }
  return Failure(request.error());
}

void Server::startClient(Owned<ConnectRequest> request) {
  Owned<Client> client(new (std::nothrow) Client{Run::create()});
  if (!client || !client->run) {
    request->refuse(encodeRefusal(outOfMemory().error()));
    return dismissClient(false);
  }

  Run& run = *client->run;
  run.inherit(run_);
  run.connectQueue().put(std::move(request));
  {
    const Guard guard(lock_);
    clients_.push(std::move(client));
  }
  run.start(Session::run);
}

void Server::reapClients() {
  for (auto next = clients_.begin(); next != clients_.end();) {
    Client& client = *next;
    ++next;
    if (!client.run->wait(0)) continue;

    const Report& report = client.run->report();
    run_.report().meter(0).absorb(report.totals(), kp_now_ns());
    dismissClient(report.verdict() == Verdict::pass || report.verdict() == Verdict::stopped);
    Owned<Client> ended;  // freed once the lock is gone
    const Guard guard(lock_);
    ended = clients_.remove(client);
  }
}

void Server::dismissClient(bool passed) {
  run_.report().note("clients", ++served_);
  if (!passed) run_.report().note("clients_failed", ++failed_);
  const Guard guard(lock_);
  --admitted_;
}

void Server::onConnectRequest(Owned<ConnectRequest>& request, PrivateData& refusal) {
  if (const Status admitted = admit(request); !admitted) refusal = encodeRefusal(admitted.error());
}

Status Server::admit(Owned<ConnectRequest>& request) {
  if (!request) return outOfMemory();
  ConnectData connectData;
  if (!decode(request->data, connectData) && !isBlank(request->data))
    return fail(EPROTO, "the request's private data is neither krping's nor rping's");
  TRY(request->charge.add(kBytesPerIdentifier, "a connection"));

  const Guard guard(lock_);
  if (connectData.index != ConnectData::kControl) {
    const auto deliver = [&](Run& run) {
      if (run.connectQueue().admit(connectData.clientId, request)) run.waiter().wake();
      return request == nullptr;
    };
    if (deliver(run_)) return {};
    for (const Client& client : clients_)
      if (deliver(*client.run)) return {};
    return fail(ECONNREFUSED, "no run here expects this connection");
  }

  if (!config_.persistent && admitted_ != 0)
    return fail(ECONNREFUSED, "it is busy with another client; a persistent server takes many");
  if (admitted_ == kMaxClients) return fail(ECONNREFUSED, "it has its limit of {} clients", kMaxClients);
  ++admitted_;
  waiting_.push(std::move(request));
  run_.waiter().wake();
  return {};
}

}  // namespace krping
