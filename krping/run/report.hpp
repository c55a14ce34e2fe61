// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A run's verdict and figures, and their three forms: the report, the live row and the log line.
//
// The run's thread writes it. Anybody may print it at any time.
#pragma once

#include "krping/command/config.hpp"
#include "krping/run/meter.hpp"
#include "krping/verbs/device.hpp"
#include "krping/verbs/driver.hpp"
#include "krping/verbs/recorder.hpp"

namespace krping {

struct Metering {
  u32 meters = 1;
  bool latencies = false;
  u32 completionsPerIteration = 1;
};

class Report : Pinned {
 public:
  static constexpr size_t kReasonSize = 480;
  static constexpr size_t kUsualNotes = 48;

  Status init() { return lock_.init(KP_LOCK_LEAF); }

  // The command as it was typed, until there is a parsed one. Neither is copied.
  void setCommand(std::string_view text) { text_ = text; }
  void setCommand(const Config& config) { command_ = &config; }

  // Once, when it is known what will run where. A persistent server has no device. `peer` is this
  // host's too.
  Status begin(const Config& agreed, const Device* device, Metering metering, const Device* peer = nullptr);
  // A server's, for the status.
  void setClient(const kp_address& address);
  Recorder& recorder() { return recorder_; }
  bool begun() const { return begun_.load(std::memory_order_acquire); }
  std::string_view deviceName() const { return begun() ? device_.view() : ""; }
  Meter& meter(size_t index) { return meters_[index]; }
  Totals totals() const;

  // A key of the test's own. Both strings are literals. A second note of a key replaces the first.
  // It may come from a callback, and so allocates nothing: one that finds no room fails the run.
  void note(const char* key, Argument value);
  // Takes the text over.
  void noteCpus(Array<char>& text);
  // Of all the iterations, with the warm-up: the rates leave their share out.
  void discount(u64 lost) { lost_ = lost; }
  // Room for so many more keys than the kUsualNotes that every report has.
  Status reserveNotes(size_t more);
  // Text that follows the keys, such as KTAP. What does not fit the reserved room is an error.
  Status reserveAppendix(size_t capacity);
  Status append(std::string_view text);

  // For a person, if the run fails. What finds no room is left out: the verdict matters more.
  void addEvidence(std::string_view line);
  bool hasEvidence() const { return evidenceLines_ != 0; }

  // The first failure stands, and nothing changes the verdict once it is sealed. Its reason names the events.
  void conclude(const Status& status, u32 events = 0);
  // What may explain a failure, unless its reason says so already.
  void addToReason(std::string_view circumstance);
  bool seal();  // true for the first caller
  int code() const;
  Verdict verdict() const;

  void print(TextWriter& out) const;
  void printCounters(TextWriter& out) const;
  void printStatus(TextWriter& out) const;
  void logOutcome(u64 runId) const;

 private:
  struct Note {
    const char* key = nullptr;
    Argument value;
  };

  bool keep(const Note& note);
  const Config* shown() const { return begun() ? &agreed_ : command_; }
  u64 rateOf(u64 amount, const Totals& sum) const;
  void printVerdict(TextWriter& out) const;
  void printSettings(TextWriter& out) const;
  void printFigures(TextWriter& out) const;
  void printHeadline(TextWriter& out) const;
  void forEachEvidence(FunctionRef<void(u32 number, std::string_view line)> visit) const;

  std::string_view text_;
  const Config* command_ = nullptr;

  // Fixed from begin() on.
  std::atomic<bool> begun_ = false;
  Config agreed_;
  FixedText<64> device_;
  DriverName driver_;
  FixedText<64> peerDevice_;
  DriverName peerDriver_;
  u32 completionsPerIteration_ = 1;
  Array<Meter> meters_;
  Array<Histogram> histograms_;

  Recorder recorder_;
  Counter lost_;
  Array<char> cpus_;

  Lock lock_;  // for the rest
  bool sealed_ = false;
  Verdict verdict_ = Verdict::pass;
  int code_ = 0;
  Symptom symptom_ = Symptom::other;
  FixedText<kReasonSize> reason_;
  std::array<Note, kUsualNotes> usualNotes_;
  Array<Note> reservedNotes_;
  std::span<Note> notes_ = usualNotes_;  // one of those two
  u64 lostNotes_ = 0;
  Array<char> appendix_;
  size_t appended_ = 0;
  kp_address client_{};
  Owned<FixedText<8 * kKiB>> evidence_;
  u32 evidenceLines_ = 0;
};

}  // namespace krping
