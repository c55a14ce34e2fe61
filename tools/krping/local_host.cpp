// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/host.hpp"
#include "tools/krping/kernel_log.hpp"

namespace krping::tool {
namespace {

class LocalHost : public Host {
 public:
  explicit LocalHost(bool user) : user_(user) {}

  std::unique_ptr<Run> start(const std::string& command) override {
    return user_ ? startInProcess(command) : startInModule(command);
  }
  Machine describe(const std::string& address) override { return describeMachine(address); }
  std::string kernelWarning() override { return log_.newWarning(); }

 private:
  bool user_;
  KernelLog log_;
};

}  // namespace

std::unique_ptr<Host> localHost(bool user) { return std::make_unique<LocalHost>(user); }

}  // namespace krping::tool
