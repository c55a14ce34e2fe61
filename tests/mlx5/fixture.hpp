// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Runs of the engine on the double, which must leave it unoffended and empty.
#pragma once

#include <krping/engine.h>

#include <thread>

#include "tests/mlx5/double.hpp"
#include "tests/system/harness/outcome.hpp"

namespace krping::test {

using mlx5::adapter;
using testing::AllOf;
using testing::IsEmpty;

class Job {
 public:
  explicit Job(const std::string& options) {
    const std::string command = "addr=192.0.2.1,timeout=60," + options;
    run_ = krping_run_start(command.data(), command.size(), KRPING_CALLER_NET_ADMIN);
    while (krping_run_state(run_) == std::string("connecting")) std::this_thread::yield();
  }
  ~Job() { krping_run_release(run_); }

  Outcome sofar() const {
    std::string report(65536, '\0');
    krping_run_report(run_, report.data(), report.size());
    return {-krping_run_result(run_), report.c_str()};
  }
  Outcome wait() const {
    while (!krping_run_wait(run_, UINT64_MAX)) {
    }
    return sofar();
  }

 private:
  krping_run* run_;
};

class Mlx5 : public testing::Test {
 protected:
  Mlx5() { krping_engine_init(); }
  ~Mlx5() override {
    krping_engine_exit();
    const mlx5::Locked locked;
    EXPECT_THAT(adapter.violations, IsEmpty());
    EXPECT_THAT(adapter.live, IsEmpty());
    adapter = {};
  }

  static Outcome passing(const std::string& options) {
    const Job server("server");
    const Outcome client = Job("client," + options).wait();
    EXPECT_THAT(client, Passed());
    EXPECT_THAT(server.wait(), Passed());
    return client;
  }
};

}  // namespace krping::test
