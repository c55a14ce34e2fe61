// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/hosts/testbed.hpp"

#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"

namespace krping::tool {
namespace {

constexpr Duration kTick = 50ms;
// A server ends by itself, within its own timeout, once its client has gone.
constexpr Duration kServerGrace = 1min;
// If its client failed it may never have had one, but it may also know why.
constexpr Duration kServerGraceAfterFailure = 1s;

Report finish(Run& run, const Observer& observer, Clock::time_point deadline = Clock::time_point::max()) {
  auto nextLook = Clock::now();
  while (!run.wait(std::min(kTick, observer.period))) {
    if (interrupted() || Clock::now() > deadline) run.stop();
    if (!observer.look || Clock::now() < nextLook) continue;
    nextLook = Clock::now() + observer.period;
    if (const Report live = run.report(); live.has("state")) observer.look(live);
  }
  return run.report();
}

bool awaitListening(Run& server) {
  while (!server.wait(2ms) && !interrupted())
    if (const std::string state = server.report()["state"]; state == "listening" || state == "running")
      return true;
  return false;
}

Report withServers(Report client, const Report& server, bool remote) {
  if (client.passed() && !server.passed() && !interrupted()) {
    client.setFailed("the server: " + server["reason"], server["symptom"]);
    client.error = server.error;
  } else if (client.failed() && server.failed() && !client["reason"].contains(server["reason"])) {
    client.set("server_reason", server["reason"]);
  }
  if (client.failed()) client.addEvidence(server.verdict().evidence);
  if (remote || server["device"] != client["device"])
    for (const auto& [key, moved] : server.counters()) client.set("peer_" + key, std::to_string(moved));
  return client;
}

Report troubled(const std::string& command, const Trouble& trouble) {
  Report report = Report::failure(command, trouble.what());
  if (interrupted()) report.set("result", "stopped");
  return report;
}

Report runAlone(Host& host, const std::string& command, const std::string& rows,
                const Testbed::Script& script) try {
  return script(*host.start(command, rows));
} catch (const Trouble& trouble) {
  return troubled(command, trouble);
}

}  // namespace

Testbed::Testbed(const Invocation& invocation, LogListener listener) {
  catchInterrupts();
  local_ = localHost(invocation.user, std::move(listener));
  if (!invocation.remote.host.empty()) remote_ = remoteHost(invocation.remote, invocation.user);
  for (const Host* host : {&local(), &serving()}) expect(*host, invocation.rows);
}

Report Testbed::run(Host& host, const std::string& command, const Observer& observer) {
  return conduct(host, command, [&](Run& run) { return finish(run, observer); });
}

Report Testbed::conduct(Host& host, const std::string& command, const Script& script) {
  Report report = runAlone(host, command, rows_[&host], script);
  // One that is refused, or dry, touches no device.
  if (report.has("role") && !glanceAt(command).dryRun) addKernelNews(host, report);
  return report;
}

Report Testbed::runPair(const std::string& server, const std::string& client, const Observer& observer) {
  Report report = pair(server, client, observer);
  addKernelNews(local(), report);
  if (isRemote()) addKernelNews(serving(), report);
  return report;
}

void Testbed::addKernelNews(Host& host, Report& report) try {
  const bool here = &host == &local();
  const KernelNews news = host.kernelNews();
  if (!news.warning.empty()) report.addWarning(here ? "the kernel" : "the remote kernel", news.warning);
  const std::string blindSpot = (here ? "" : "on the remote host: ") + news.blindSpot;
  if (!news.blindSpot.empty() && blindSpots_.insert(blindSpot).second) warn(blindSpot);
} catch (const Trouble& trouble) {
  if (report.passed()) report.setFailed(trouble.what());
}

Report Testbed::pair(const std::string& serverCommand, const std::string& clientCommand,
                     const Observer& observer) try {
  // If we vanish without a word, it does not listen for ever.
  const std::unique_ptr<Run> server = serving().start(serverCommand + ",wait=10m", rows_[&serving()]);
  if (!awaitListening(*server)) {
    const Report served = finish(*server, {});
    Report report = Report::failure(clientCommand, "the server: " + served["reason"]);
    report.set("result", served["result"]);
    report.error = served.error;
    return report;
  }
  const Report client =
      runAlone(local(), clientCommand, rows_[&local()], [&](Run& run) { return finish(run, observer); });
  const bool connected = client.passed() && client.has("device");
  const Report served =
      finish(*server, {}, Clock::now() + (connected ? kServerGrace : kServerGraceAfterFailure));
  return client.has("device") ? withServers(client, served, isRemote()) : client;
} catch (const Trouble& trouble) {
  return troubled(clientCommand, trouble);
}

ExitStatus exitStatusOf(std::string_view result) {
  if (result == "pass") return kExitPass;
  return result == "skip" ? kExitSkip : kExitFail;
}

}  // namespace krping::tool
