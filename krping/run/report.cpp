// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/report.hpp"

#include <algorithm>

#include "krping/base/log.hpp"
#include "krping/command/command.hpp"
#include "krping/command/rules.hpp"
#include "krping/verbs/events.hpp"

namespace krping {
namespace {

constexpr std::array<const char*, kTrafficKinds> kTrafficNames{"send", "recv", "write", "read"};

const char* resultName(Verdict verdict) {
  constexpr std::array kNames{"pass", "fail", "skip", "stopped"};
  return kNames[static_cast<size_t>(verdict)];
}

// A driver that fails to clean up after a skip or a stop has still failed.
int gravityOf(Verdict verdict) {
  switch (verdict) {
    case Verdict::pass: return 0;
    case Verdict::stopped: return 1;
    case Verdict::skip: return 2;
    default: return 3;
  }
}

}  // namespace

Status Report::begin(const Config& agreed, const Device* device, Metering metering, const Device* peer) {
  TRY(meters_.allocate(metering.meters));
  if (metering.latencies) TRY(histograms_.allocate(metering.meters));
  for (size_t index = 0; index < histograms_.size(); ++index)
    meters_[index].keepLatencies(histograms_[index]);
  agreed_ = agreed;
  if (device != nullptr) {
    device_.print("{}", device->name());
    driver_.assign(device->info().driver_id);
    if (device->quirks().ignoresTos) ignore(optionFor(Setting::tos), agreed_);
  }
  if (peer != nullptr && !peer->isPortOf(*device)) {
    peerDevice_.print("{}", peer->name());
    peerDriver_.assign(peer->info().driver_id);
  }
  recorder_.journals |= agreed.validate;
  completionsPerIteration_ = metering.completionsPerIteration;
  begun_.store(true, std::memory_order_release);
  return {};
}

void Report::setClient(const kp_address& address) {
  const Guard guard(lock_);
  client_ = address;
}

Totals Report::totals() const {
  if (!begun()) return {};
  Totals totals = Meter::total(meters_.span());
  totals.iterations /= completionsPerIteration_;
  return totals;
}

void Report::note(const char* key, Argument value) {
  if (!keep({key, value})) conclude(fail(ENOMEM, "the report has no room for its key {}", key));
}

void Report::noteCpus(Array<char>& text) {
  cpus_.swap(text);
  note("cpus", cpus_.begin());
}

bool Report::keep(const Note& note) {
  const Guard guard(lock_);
  const auto slot = std::ranges::find_if(notes_, [&](const Note& kept) {
    return kept.key == nullptr || std::string_view(kept.key) == note.key;
  });
  if (slot == notes_.end()) {
    ++lostNotes_;
    return false;
  }
  *slot = note;
  return true;
}

Status Report::reserveNotes(size_t more) {
  Array<Note> room;
  TRY(room.allocate(notes_.size() + more));
  const Guard guard(lock_);
  std::ranges::copy(notes_, room.begin());
  reservedNotes_.swap(room);
  notes_ = reservedNotes_.span();
  return {};
}

Status Report::reserveAppendix(size_t capacity) {
  Array<char> room;
  TRY(room.allocate(capacity));
  const Guard guard(lock_);
  appendix_.swap(room);
  appended_ = 0;
  return {};
}

Status Report::append(std::string_view text) {
  const Guard guard(lock_);
  if (text.size() > appendix_.size() - appended_)
    return fail(ENOMEM, "the report has outgrown its {} bytes", appendix_.size());
  std::ranges::copy(text, appendix_.begin() + appended_);
  appended_ += text.size();
  return {};
}

void Report::addEvidence(std::string_view line) {
  using Text = decltype(evidence_)::element_type;
  Result<Owned<Text>> room = evidence_ ? Owned<Text>() : make<Text>();
  if (!room) return;
  const Guard guard(lock_);
  if (sealed_) return;
  if (!evidence_) evidence_.swap(*room);
  evidence_->append(line);
  evidence_->append("\n");
  ++evidenceLines_;
}

// Once it is sealed.
void Report::forEachEvidence(FunctionRef<void(u32 number, std::string_view line)> visit) const {
  if (!sealed_ || verdict_ != Verdict::fail || !evidence_) return;
  std::string_view rest = evidence_->view();
  for (u32 number = 1; rest.contains('\n'); ++number) {
    visit(number, rest.substr(0, rest.find('\n')));
    rest.remove_prefix(rest.find('\n') + 1);
  }
}

void Report::conclude(const Status& status, u32 events) {
  const Guard guard(lock_);
  if (sealed_) return;
  if (gravityOf(verdictOf(status)) > gravityOf(verdict_)) {
    verdict_ = status.error().verdict();
    code_ = status.error().code();
    symptom_ = status.error().symptom();
    reason_.clear();
    status.error().describe(reason_);
  }
  // To an earlier failure too: a driver refuses posts at once, and its event may come only with the drain.
  if (verdict_ == Verdict::fail) appendEvents(events, reason_);
}

void Report::addToReason(std::string_view circumstance) {
  const Guard guard(lock_);
  if (!sealed_ && !reason_.view().contains(circumstance)) reason_.print("; {}", circumstance);
}

bool Report::seal() {
  const Guard guard(lock_);
  return !std::exchange(sealed_, true);
}

int Report::code() const {
  const Guard guard(lock_);
  return code_;
}

Verdict Report::verdict() const {
  const Guard guard(lock_);
  return verdict_;
}

void Report::print(TextWriter& out) const {
  printVerdict(out);
  printSettings(out);
  if (begun()) printFigures(out);
  recorder_.counters.print(out);

  const Guard guard(lock_);
  for (const Note& note : notes_)
    if (note.key != nullptr) out.print("{}={}\n", note.key, note.value);
  if (lostNotes_ != 0) out.print("keys_lost={}\n", lostNotes_);
  forEachEvidence([&](u32 number, std::string_view line) { out.print("evidence_{}={}\n", number, line); });
  out.append({appendix_.begin(), appended_});
}

void Report::printVerdict(TextWriter& out) const {
  const Guard guard(lock_);
  out.print("result={}\n", sealed_ ? resultName(verdict_) : "running");
  if (sealed_ && code_ != 0) out.print("reason={}\nerrno={}\n", reason_.view(), errnoName(code_));
  if (sealed_ && verdict_ == Verdict::fail) out.print("symptom={}\n", nameOf(symptom_));
}

void Report::printSettings(TextWriter& out) const {
  if (command_ == nullptr) return out.print("command={}\n", text_);

  out.append("command=");
  printCommand(*command_, out);
  const Config& config = *shown();
  if (!config.ignoredSettings.empty()) {
    out.append("\nignored=");
    printIgnored(config, out);
  }
  out.print("\ntest={}\nrole={}\naddr=", nameOf(config.test), nameOf(config.role));
  printAddress(config.addr, out);
  out.print("\nport={}\nsize={}\ncount={}\n", config.port, config.size, config.count);
  out.print("txdepth={}\nmem_mode={}\nseed={}\n", config.txdepth, nameOf(config.memMode), config.seed);
}

u64 Report::rateOf(u64 amount, const Totals& sum) const {
  return perSecond(lessLosses(amount, lost_, sum.completed), sum.elapsed);
}

void Report::printFigures(TextWriter& out) const {
  const Totals sum = totals();
  if (!device_.view().empty()) out.print("device={}\ndriver_id={}\n", device_.view(), driver_.view());
  if (!peerDevice_.view().empty())
    out.print("peer_device={}\npeer_driver_id={}\n", peerDevice_.view(), peerDriver_.view());
  out.print("iterations={}\nelapsed_ns={}\n", sum.iterations, sum.elapsed);
  for (size_t kind = 0; kind < kTrafficKinds; ++kind) {
    out.print("{}_bytes={}\n", kTrafficNames[kind], sum.bytes[kind]);
    out.print("{}_msgs={}\n", kTrafficNames[kind], sum.messages[kind]);
  }
  if (sum.iterations == 0 || sum.elapsed == 0) return;
  out.print("ops_per_sec={}\n", rateOf(sum.iterations, sum));
  if (sum.payloadBytes != 0) out.print("bytes_per_sec={}\n", rateOf(sum.payloadBytes, sum));

  const LatencySummary latency = Histogram::summarise(histograms_.span());
  if (latency.samples == 0) return;
  out.print("lat_samples={}\nlat_last_ns={}\n", latency.samples, sum.lastLatency);
  out.print("lat_min_ns={}\nlat_avg_ns={}\nlat_p50_ns={}\n", latency.min, latency.average, latency.p50);
  out.print("lat_p99_ns={}\nlat_p999_ns={}\nlat_max_ns={}\n", latency.p99, latency.p999, latency.max);
  if (agreed_.samples) {
    Histogram::printBuckets(histograms_.span(), out);
    histograms_[0].printRecent(out);
  }
  if (sum.timedPosts != 0)
    out.print("post_avg_ns={}\nreap_avg_ns={}\n", sum.postTime / sum.timedPosts,
              sum.reapTime / sum.timedPosts);
}

void Report::printCounters(TextWriter& out) const {
  const Totals sum = totals();
  out.print("{}", device_.view());
  for (size_t kind = 0; kind < kTrafficKinds; ++kind)
    out.print(" {} {}", sum.bytes[kind], sum.messages[kind]);
}

void Report::printStatus(TextWriter& out) const {
  const Config& config = *shown();
  const bool serves = config.role == Role::server;
  if (!serves || config.given(Setting::test) || (begun() && !device_.view().empty()))
    out.print(" test={}", nameOf(config.test));
  out.print(" role={} port={}", nameOf(config.role), config.port);
  const Guard guard(lock_);
  if (const kp_address& peer = serves ? client_ : config.addr; peer.family != KP_FAMILY_NONE) {
    out.append(" peer=");
    printAddress(peer, out);
  }
  if (!begun()) return;
  const Totals sum = totals();
  out.print(" iterations={} bytes={}", sum.iterations, sum.payloadBytes);
  // Last, since a device's name may have any characters.
  if (!device_.view().empty()) out.print(" device={}", device_.view());
}

void Report::printHeadline(TextWriter& out) const {
  const Totals sum = totals();
  out.print("{} iterations in {} ms, {} a second", sum.iterations, sum.elapsed / kMillisecond,
            rateOf(sum.iterations, sum));
  const bool streams = workloadOf(agreed_).headline == Headline::bandwidth;
  if (streams) {
    const u64 bytes = rateOf(sum.payloadBytes, sum);
    const u64 centigigabits = bytes / 1'250'000;
    out.print(", {} MB/s, {}.{}{} Gb/s", bytes / 1'000'000, centigigabits / 100, centigigabits / 10 % 10,
              centigigabits % 10);
  }
  if (lost_ != 0) out.print(", {} lost", u64{lost_});
  if (const LatencySummary latency = Histogram::summarise(histograms_.span()); latency.samples != 0)
    out.print(", {}p50 {} ns, max {} ns", streams && agreed_.rate == 0 ? "in the queue " : "", latency.p50,
              latency.max);
}

void Report::logOutcome(u64 runId) const {
  kp_trace_verdict(runId, resultName(verdict_), code_, reason_.c_str());
  forEachEvidence([&](u32, std::string_view line) { log(KP_LOG_DEBUG, "run {}: {}", runId, line); });

  FixedText<kReasonSize + 160> line;
  line.print("run {}", runId);
  if (const Config* config = shown(); config != nullptr) {
    line.print(": {}", nameOf(config->test));
    if (config->role != Role::both) line.print(" {}", nameOf(config->role));
    line.print(", port {}", config->port);
  }
  if (begun() && !device_.view().empty()) line.print(" on {}", device_.view());

  line.print(": {}", resultName(verdict_));
  const bool quiet = verdict_ == Verdict::pass || verdict_ == Verdict::stopped;
  if (!quiet) {
    line.print(" ({}): {}", errnoName(code_), reason_.view());
  } else if (begun()) {
    line.append(": ");
    printHeadline(line);
  }
  kp_log(quiet ? KP_LOG_INFO : KP_LOG_WARNING, line.c_str());
}

}  // namespace krping
