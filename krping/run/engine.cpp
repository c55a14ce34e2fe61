// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The engine's C face: from a caller's command to the body that runs it.

#include <krping/engine.h>

#include "krping/run/live_runs.hpp"
#include "krping/run/server.hpp"
#include "krping/run/session.hpp"

namespace krping {
namespace {

Run& from(krping_run* handle) { return *reinterpret_cast<Run*>(handle); }

Status checkCaller(const Config& config, u32 caller) {
  if (config.memMode == MemMode::dma && (caller & KRPING_CALLER_RAW_IO) == 0)
    return fail(EPERM, "mem_mode=dma opens all memory to the peer, and needs CAP_SYS_RAWIO");
  return {};
}

// No body means that there is nothing to run.
Result<Run::Body> admit(Run& run, std::string_view command, std::string_view rows, u32 caller) {
  Status parsed = run.parse(command);
  if (parsed) parsed = run.expect(rows);
  if ((caller & KRPING_CALLER_NET_ADMIN) == 0)
    return fail(EPERM, "starting a run needs CAP_NET_ADMIN in the initial user namespace");
  // A dry run starts nothing, so it may be answered before the rest is known.
  if (parsed && run.config().dryRun) return nullptr;
  if ((caller & KRPING_CALLER_UNFINISHED) != 0 && command.size() <= KRPING_COMMAND_MAX)
    return fail(E2BIG, "the command has not ended after {} bytes, which is the limit with its newline",
                KRPING_COMMAND_MAX);
  TRY(parsed);

  const Config& config = run.config();
  TRY(checkCaller(config, caller));
  TRY(run.resolveDevice());
  if (config.memMode == MemMode::dma && backendHas(KP_FEATURE_FAST_REG))
    log(KP_LOG_WARNING,
        "run {}: warning: mem_mode=dma lets the peer read and write all of this host's memory", run.id());

  if (config.role == Role::server) return Server::run;
  const Workload& workload = workloadOf(config);
  return workload.solo ? workload.ops->standalone : Session::run;
}

}  // namespace
}  // namespace krping

using krping::from;
using krping::LiveRuns;
using krping::Run;
using krping::TextWriter;

int krping_engine_init(void) { return LiveRuns::init() ? 0 : -ENOMEM; }

void krping_engine_exit(void) { LiveRuns::exit(); }

void krping_engine_watch(void) { LiveRuns::watch(); }

void krping_engine_network_deleted(uint32_t id) { LiveRuns::failThoseIn(id); }

krping_run* krping_run_start(const char* command, size_t length, uint32_t caller) {
  return krping_run_start_expecting(command, length, nullptr, 0, caller);
}

krping_run* krping_run_start_expecting(const char* command, size_t length, const char* rows,
                                       size_t rowsLength, uint32_t caller) {
  Run::Owner run = Run::create();
  if (!run) return nullptr;

  const krping::Result<Run::Body> body = krping::admit(*run, {command, length}, {rows, rowsLength}, caller);
  if (!body)
    run->end(krping::Failure(body.error()));
  else if (*body == nullptr)
    run->end({});
  else
    run->start(*body);
  return reinterpret_cast<krping_run*>(run.release());
}

bool krping_run_started(krping_run* run) { return from(run).started(); }

void krping_run_stop(krping_run* run) { from(run).stop(); }

bool krping_run_wait(krping_run* run, uint64_t timeout_ns) { return from(run).wait(timeout_ns); }

int krping_run_result(krping_run* run) { return -from(run).report().code(); }

const char* krping_run_state(krping_run* run) { return from(run).stateName(); }

void krping_run_release(krping_run* run) { Run::Releaser()(&from(run)); }

size_t krping_run_report(krping_run* run, char* text, size_t size) {
  TextWriter out({text, size});
  if (from(run).state() != Run::State::done) out.print("state={}\n", krping_run_state(run));
  from(run).report().print(out);
  return out.wanted();
}

size_t krping_live_rows(char* text, size_t size) {
  TextWriter out({text, size});
  LiveRuns::print(out);
  return out.wanted();
}

size_t krping_live_status(char* text, size_t size) {
  TextWriter out({text, size});
  LiveRuns::printStatus(out);
  return out.wanted();
}
