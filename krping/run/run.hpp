// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The control block: one command, one thread, one report.
//
// Its owner and its thread each hold a reference, so that the owner can have its verdict and leave while the
// thread still waits for a broken driver to give memory back.
#pragma once

#include "krping/base/log.hpp"
#include "krping/run/connect_queue.hpp"
#include "krping/run/report.hpp"
#include "krping/verbs/endpoint.hpp"

namespace krping {

// Endpoints, together with every request and buffer that was posted through them.
class Resources : Pinned {
 public:
  virtual ~Resources() = default;
  // As Endpoint::close(). Only after it has returned true may the resources be destroyed.
  virtual bool close(u64 timeout) = 0;

  Resources* next = nullptr;
};

class Run final : public Supervisor, Pinned {
 public:
  enum class State : u8 { connecting, listening, running, done };
  using Body = Status (*)(Run&);
  struct Releaser {
    void operator()(Run* run) const { run->release(); }
  };
  using Owner = std::unique_ptr<Run, Releaser>;

  // For the owner. After create() comes either start() or end().
  static Owner create();
  Status parse(std::string_view command);
  Status expect(std::string_view rows);
  // Before anybody else can read the command.
  Status resolveDevice();
  // In place of those three, for a run that serves one client of a persistent server.
  void inherit(Run& server);
  void start(Body body);
  void end(const Status& status);
  bool started() const { return static_cast<bool>(thread_); }  // until wait() has returned true
  void stop();
  bool wait(u64 timeout);

  // For anybody.
  u64 id() const { return id_; }
  State state() const { return state_; }
  const char* stateName() const;
  const Config& config() const { return config_; }
  Report& report() { return report_; }
  const Report& report() const { return report_; }
  ConnectQueue& connectQueue() { return connectQueue_; }
  std::string_view usersRows() const override;
  bool stopRequested() const override { return stopRequested_.load(std::memory_order_relaxed); }
  bool debugs() const { return config_.debug || kp_debug_enabled(); }
  template <class... Args>
  void debug(Format<sizeof...(Args) + 1> format, Args... args) const {
    if (debugs()) log(KP_LOG_INFO, format, id_, args...);
  }

  // For the run's thread.
  const Waiter& waiter() const override { return waiter_; }
  Recorder& recorder() override { return report_.recorder(); }
  Status check(u64 now) override;
  void pulse(u64 now) override { lastPulse_ = now; }
  void blame(const Error& error, u32 events) override { report_.conclude(Failure(error), events); }
  void enter(State state);
  Status sleep(u64 duration);
  // Closes and frees the resources. If the driver holds on to its requests the result is ETIMEDOUT, or a stop
  // that would not wait, and the thread stays behind for them. Record any Error that quotes the resources
  // before this.
  Status dismantle(Owned<Resources> resources);

 private:
  friend class LiveRuns;

  using PortTrouble = FixedText<360>;

  Run() = default;
  ~Run();
  Status launch(Body body);
  static void main(void* context);
  Status execute();
  Status checkPorts();
  void suspectPorts();
  void outwaitDriver();
  bool stuckInDriver() const;
  void giveUp();
  void release();
  void unreference();

  u64 id_ = 0;
  const u32 network_ = kp_network_id();
  Array<char> text_;
  Array<char> rows_;
  Run* server_ = nullptr;  // referenced, for its rows: our thread may outlast it
  Config config_;
  Report report_;
  PortTrouble portTrouble_;
  ConnectQueue connectQueue_;
  Waiter waiter_;
  Waiter ended_;
  Body body_ = nullptr;
  Thread thread_;
  List<Resources> undrained_;
  Counter lastPulse_;
  std::atomic<State> state_ = State::connecting;
  std::atomic<bool> stopRequested_ = false;
  std::atomic<bool> portWasDown_ = false;  // portTrouble_ then says which
  std::atomic<bool> leftBehind_ = false;
  std::atomic<u32> references_ = 1;
  Run* nextLive_ = nullptr;
};

}  // namespace krping
