// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/survey.hpp"

#include <set>

#include "tools/krping/hosts/command.hpp"
#include "tools/krping/hosts/device_name.hpp"
#include "tools/krping/suites/device_rung.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Empty if nothing does.
std::string keptFromCheck(const Machine& port) try {
  if (!port.isUp()) return notActive(port);
  addressOfDevice(port.portName());
  return {};
} catch (const Trouble& trouble) {
  return trouble.what();
}

// If none is fit they are all taken, for the first rung to fail on each.
Strings activePorts(bool user) {
  if (!user) loadModule();  // it knows which devices have kernel verbs
  Strings all, fit, leftOut;
  for (const Machine& port : rdmaPorts()) {
    if (std::ranges::count(all, port.portName()) != 0) continue;
    all.push_back(port.portName());
    const std::string why = keptFromCheck(port);
    why.empty() ? fit.push_back(port.portName()) : leftOut.push_back(why);
  }
  if (all.empty()) throw Trouble("{}", kNoDevice);
  if (fit.empty()) return all;
  for (const std::string& why : leftOut) warn("left out: " + why);
  return fit;
}

// The servers of a check need an address. A device without one keeps its name, and fails the first rung.
std::string withAddress(const std::string& options) try {
  return givenText(withoutDeviceName(parseOptions(options)));
} catch (const UsageError&) {
  throw;
} catch (const Trouble&) {
  if (parseOptions(options).given(Setting::addr)) throw;
  return options;
}

}  // namespace

Survey::Survey(const Invocation& invocation) {
  const Config config = parseOptions(invocation.options);
  const bool named = config.given(Setting::addr) || config.given(Setting::device);
  everyDevice_ = !named;
  for (const std::string& port : named ? Strings{""} : activePorts(invocation.user)) {
    std::string& options = invocations_.emplace_back(invocation).options;
    if (!named) options = commaJoined({optionText(optionFor(Setting::device), port), options});
    if (invocation.remote.host.empty()) options = withAddress(options);
  }
}

Results Survey::with(Results device) const {
  device.everyDevice = everyDevice_;
  if (invocations_.size() == 1) return device;
  const Machine& machine = device.server;
  for (Case& one : device.cases) one.device = machine.portName();
  Results all = results_.devices.empty() ? device : results_;
  if (!results_.devices.empty()) all.cases.insert(all.cases.end(), device.cases.begin(), device.cases.end());
  all.devices.push_back(machine);
  if (!device.running.empty()) all.running = machine.portName() + '/' + device.running;
  all.conclude();
  return all;
}

std::string Survey::verdict() const {
  if (invocations_.size() == 1) return {};
  Strings failed;
  for (const Case& one : results_.cases)
    if (one.result == "fail" && std::ranges::count(failed, one.device) == 0) failed.push_back(one.device);
  return fmt::format("krping check of {} ports: {}{} ({})\n", invocations_.size(),
                     coloured(results_.result, results_.result),
                     failed.empty() ? "" : " on " + join(failed, ", "), results_.tally().text());
}

}  // namespace krping::tool
