// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/flags/place.hpp"

#include "krping/command/value.hpp"
#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/hosts/device_name.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Gathers the options for one Place.
class Placer {
 public:
  Placer(Place::Of whose, const Config& given, const Invocation& invocation)
      : whose_(whose), given_(given), invocation_(invocation) {}

  void takeHost(const Option& option, const std::string& typed) {
    HostAndPort target = splitPort(typed);
    if (target.host.empty() && !target.port.empty()) {
      takePort(target.port, typed);
      return takeNoHost();
    }
    const bool local = !isRemote() && isDeviceName(target.host);
    std::optional<std::string> address;
    if (!local || isOfAPeer()) address = lookUpHost(target.host, local);
    if (!address && namesDevicesPort(target.port)) target.host += ':' + std::exchange(target.port, "");
    takePort(target.port, typed);

    if (address) {
      addAddress(option, *address, typed);
    } else if (isRemote()) {
      addAddress(option, addressOnRemoteHost(target.host), typed);
    } else if (whose_ == Place::kServer || whose_ == Place::kBothEnds) {
      if (given_.given(Setting::device) && target.host != given_.device.data())
        throw UsageError("'{}' and -d {} each name the device: give one", printable(typed),
                         given_.device.data());
      options_.push_back(optionText(optionFor(Setting::device), target.host));
    } else {
      addAddress(option, addressOfDevice(target.host), typed);
    }
  }

  // With --remote alone, the address is that host's.
  void takeNoHost() {
    const bool named = given_.given(Setting::device);
    const Option& addr = optionFor(Setting::addr);
    if (named && whose_ == Place::kBothEnds) return;
    if (isRemote())
      options_.push_back(optionText(addr, addressOfLogin()));
    else if (named && whose_ == Place::kSweep)
      options_.push_back(optionText(addr, addressOfDevice(given_.device.data())));
    else if (whose_ != Place::kServer && whose_ != Place::kRpingClient && whose_ != Place::kEveryDevice)
      throw UsageError("{} is required", whose_ == Place::kBothEnds ? "a device, by its name or an address,"
                                                                    : "a host name or an address");
  }

  void takeSource(const std::string& typed) {
    const std::string name(trimmed(typed));
    const HostAndPort source = splitPort(name);
    const bool elsewhere = isRemote() && whose_ == Place::kBothEnds;
    std::optional<std::string> address;
    if (!elsewhere && isDeviceName(source.host))
      address = addressOfDevice(name, parseOptions(join(options_, ",")).addr);
    else if (!source.port.empty() && !elsewhere)
      throw UsageError("src_addr takes no port, as in '{}': rdma_cm picks that", printable(name));
    else if (source.port.empty())
      address = elsewhere ? lookUpHost(name, false) : resolve(name);
    options_.push_back(
        optionText(optionFor(Setting::srcAddr), address ? *address : addressOnRemoteHost(name)));
  }

  const Strings& options() const { return options_; }

 private:
  bool isRemote() const { return !invocation_.remote.host.empty(); }
  bool isOfAPeer() const { return whose_ == Place::kClient || whose_ == Place::kRpingClient; }

  // After a device's name a small number is its own port, and any other the server's.
  static bool namesDevicesPort(const std::string& port) { return toNumber(port).value_or(~0U) <= UINT8_MAX; }

  // Nothing, if it may still be a device.
  std::optional<std::string> lookUpHost(const std::string& host, bool isLocalDevice) const try {
    return resolve(host);
  } catch (const UsageError& error) {
    if (isLocalDevice || isRemote()) return {};
    if (isOfAPeer()) throw;
    throw UsageError("{}; nor is it an RDMA device or an interface, which `krping devices` lists",
                     error.what());
  }

  // The resolver comes first: ssh may reach the same name by a management network.
  std::string addressOfLogin() const {
    const std::string& login = invocation_.remote.host;
    const std::optional<std::string> address = lookUpHost(login.substr(login.find('@') + 1), false);
    return address ? *address : resolve(realHostName(invocation_.remote));
  }

  std::string addressOnRemoteHost(const std::string& name) const {
    const Machine machine = remoteHost(invocation_.remote, invocation_.user)->describe(name);
    // An older agent repeats what it was asked.
    if (machine["trouble"].empty() && machine["addr"] != name) return machine["addr"];
    throw UsageError(
        "cannot resolve '{}', and on {}: {}", printable(name), printable(invocation_.remote.host),
        machine["trouble"].empty() ? "krping is too old to take a device's name" : machine["trouble"]);
  }

  void addAddress(const Option& option, const std::string& address, const std::string& typed) {
    // Even addr6 takes an IPv4 address that was typed as ::ffff:192.0.2.1.
    const bool unmapped = !address.contains(':') && splitPort(typed).host.contains(':');
    options_.push_back(optionText(unmapped ? optionFor(Setting::addr) : option, address));
  }

  void takePort(const std::string& port, const std::string& typed) {
    if (port.empty()) return;
    const Option& option = optionFor(Setting::port);
    if (given_.given(Setting::port) && parseValue(option, port) != given_.port)
      throw UsageError("'{}' and the flag for the port, {}, disagree", printable(typed), given_.port);
    options_.push_back(optionText(option, port));
  }

  const Place::Of whose_;
  const Config& given_;
  const Invocation& invocation_;
  Strings options_;
};

}  // namespace

Strings Place::options(Of whose, const Config& given, const Invocation& invocation) const {
  Placer placer(whose, given, invocation);
  if (addr || !host.empty())
    placer.takeHost(*addrOption, std::string(trimmed(addr.value_or(host))));
  else
    placer.takeNoHost();
  if (source) placer.takeSource(*source);
  return placer.options();
}

}  // namespace krping::tool
