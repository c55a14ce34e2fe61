// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/disrupt/upset.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "backends/rdma-core/kernel_view.hpp"
#include "tools/krping/disrupt/network.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

namespace fs = std::filesystem;

// For an adapter's driver to make its interfaces.
constexpr Duration kProbing = 2min;

void expectEvent(Onlooker& onlooker, const char* key, const char* event) {
  onlooker.expect(fmt::format("the event {}", event), [&] { return onlooker.live().has(key); });
}

void writeAttribute(const fs::path& path, const std::string& text) {
  const File file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || write(file.fd(), text.data(), text.size()) < 0)
    throw Trouble("cannot write to {}: {}", printable(path.string()), strerror(errno));
}

// One that concerns the address's interface.
class PortUpset : public Upset {
 public:
  explicit PortUpset(const Machine& port)
      : port_(port),
        device_(fs::path("/sys/class/infiniband") / port["device"]),
        own_(rdma_core::ownInterfaceOf(port["device"], toNumber(port["port"]).value_or(1))) {}

  Strings interfaces() const override { return withUppers({port_["netdev"]}); }
  void apply() final {
    before_.emplace(interfaces());
    disturb();
  }
  void undo() override {
    if (before_) before_->restore();
  }

 protected:
  virtual void disturb() = 0;

  fs::path portFolder() const { return device_ / "ports" / port_["port"]; }
  // A VLAN or IPoIB goes down and changes its MTU without the port.
  bool portFollows() const { return own_ == port_["netdev"] && port_["link_layer"] != "InfiniBand"; }

  void addSoftDevice() const {
    if (!port_.isSoft() || fs::exists(device_)) return;
    if (const int error =
            rdma_core::addSoftDevice(port_["device"], port_["driver"] == "siw" ? "siw" : "rxe", own_))
      throw Trouble("cannot add {} again: {}", port_["device"], strerror(error));
  }
  void followRemoval(Onlooker& onlooker) const {
    onlooker.expect("the device to be gone", [&] { return !fs::exists(device_); });
    onlooker.expect("its users to hear of the removal", [&] { return onlooker.live().has("devices_lost"); });
  }

  const Machine port_;
  const fs::path device_;
  const std::string own_;
  std::optional<NetworkState> before_;
};

class LinkDown final : public PortUpset {
  using PortUpset::PortUpset;

  void disturb() override { setLinkUp(port_["netdev"], false); }
  void follow(Onlooker& onlooker) override {
    if (!portFollows()) return;
    onlooker.expect("the port to be DOWN",
                    [&] { return firstLine(portFolder() / "state").ends_with("DOWN"); });
    expectEvent(onlooker, "event_port_err", "PORT_ERR");
  }
  void followBack(Onlooker& onlooker) override {
    if (portFollows()) expectEvent(onlooker, "event_port_active", "PORT_ACTIVE");
  }
};

class AddressGone final : public PortUpset {
  using PortUpset::PortUpset;

  void disturb() override { before_->removeAddress(port_["addr"]); }
  void follow(Onlooker& onlooker) override {
    if (!isRoce()) return;
    onlooker.expect("the address's GID to leave the table", [&] { return !hasGid(); });
    expectEvent(onlooker, "event_gid_change", "GID_CHANGE");
  }
  void followBack(Onlooker& onlooker) override {
    if (isRoce()) onlooker.expect("the address's GID to be back", [&] { return hasGid(); });
  }

  // A port's default GID may equal its link-local address, and stays.
  bool isRoce() const { return port_["link_layer"] == "Ethernet" && !port_["addr"].contains('%'); }
  bool hasGid() const {
    const std::string address = port_["addr"];
    const auto parsed = [](const std::string& text) {
      std::array<u8, sizeof(in6_addr)> gid{};
      inet_pton(AF_INET6, text.c_str(), gid.data());
      return gid;
    };
    const auto wanted = parsed(address.contains(':') ? address : "::ffff:" + address);
    return std::ranges::any_of(entriesOf(portFolder() / "gids"),
                               [&](const fs::path& slot) { return parsed(firstLine(slot)) == wanted; });
  }
};

class MtuChange final : public PortUpset {
  using PortUpset::PortUpset;

  // So far that the port's must change, and not so low that the interface loses IPv6.
  void disturb() override {
    constexpr u32 kUsual = 1500, kJumbo = 2200, kLeast = 1280;
    const bool lowers = toNumber(port_["mtu"]).value_or(0) >= kJumbo;
    for (const u32 mtu : {lowers ? kUsual : kJumbo, kLeast})
      if (setMtu(port_["netdev"], mtu_ = mtu)) return;
    throw Trouble("{} takes no other MTU", port_["netdev"]);
  }
  void prepare(Onlooker& onlooker) override { active_ = activeMtu(onlooker); }
  // An adapter may have no larger one to go to.
  void follow(Onlooker& onlooker) override {
    if (!portFollows()) return;
    onlooker.expect(fmt::format("the port's active_mtu to fit an MTU of {}", mtu_), [&] {
      const u64 now = activeMtu(onlooker);
      return now <= mtu_ && (now >= active_ || 2 * now > mtu_);
    });
  }
  void followBack(Onlooker& onlooker) override {
    onlooker.expect(fmt::format("the port's active_mtu to be {} again", active_),
                    [&] { return activeMtu(onlooker) == active_; });
  }

  static u64 activeMtu(Onlooker& onlooker) { return onlooker.live().number("active_mtu"); }

  u32 mtu_ = 0;
  u64 active_ = 0;
};

class SoftDeviceGone final : public PortUpset {
  using PortUpset::PortUpset;

  // Nothing but RDMA goes through it.
  Strings interfaces() const override { return {}; }
  void disturb() override {
    if (const int error = rdma_core::deleteSoftDevice(port_["device"]))
      throw Trouble("cannot delete {}: {}", port_["device"], strerror(error));
  }
  void follow(Onlooker& onlooker) override { followRemoval(onlooker); }
  void undo() override { addSoftDevice(); }
};

// Of an adapter, or of the card under a soft device. Its interfaces may go, and come back bare.
class PciUpset : public PortUpset {
 public:
  explicit PciUpset(const Machine& port) : PortUpset(port) {
    std::error_code absent;
    function_ = fs::canonical(
        port_.isSoft() ? fs::path("/sys/class/net") / own_ / "device" : device_ / "device", absent);
    while (function_.has_relative_path() &&
           fs::read_symlink(function_ / "subsystem", absent).filename() != "pci")
      function_ = function_.parent_path();
    names_ = presentInterfaces();
  }

  std::string obstacle() const override {
    if (!function_.has_relative_path()) return port_["device"] + " is on no PCI device";
    if (withUppers(names_) != names_ || std::ranges::count(names_, port_["netdev"]) == 0)
      return "a VLAN, a bond or a bridge stands on the device, and could not be put back";
    return {};
  }
  Strings interfaces() const override { return withUppers(names_); }

  void undo() override {
    if (!eventually(kProbing, [&] { return presentInterfaces().size() >= names_.size(); }))
      throw NotFollowed("expected the device's interfaces to come back, found none in time");
    // udev has the first say.
    if (!eventually(2s, [&] { return presentInterfaces() == names_; })) {
      const Strings present = presentInterfaces();
      for (size_t index = 0; index < names_.size(); ++index)
        if (present.at(index) != names_[index]) renameLink(present[index], names_[index]);
    }
    PortUpset::undo();
    addSoftDevice();
  }

 protected:
  fs::path function_;

 private:
  // In the order of the ports.
  Strings presentInterfaces() const {
    std::multimap<u64, std::string> byPort;
    std::error_code absent;
    for (const fs::path& interface : entriesOf("/sys/class/net"))
      if (function_.has_relative_path() &&
          fs::canonical(interface, absent).string().starts_with(function_.string() + '/'))
        byPort.emplace(toNumber(firstLine(interface / "dev_port")).value_or(0), interface.filename());
    Strings names;
    for (const auto& [port, name] : byPort) names.push_back(name);
    return names;
  }

  Strings names_;
};

class Rebind final : public PciUpset {
  using PciUpset::PciUpset;

  void disturb() override {
    driver_ = fs::canonical(function_ / "driver");
    writeAttribute(driver_ / "unbind", function_.filename());
  }
  void follow(Onlooker& onlooker) override { followRemoval(onlooker); }
  void undo() override {
    if (!driver_.empty() && !fs::exists(function_ / "driver"))
      writeAttribute(driver_ / "bind", function_.filename());
    PciUpset::undo();
  }

  fs::path driver_;
};

class FunctionReset final : public PciUpset {
  using PciUpset::PciUpset;

  std::string obstacle() const override {
    const std::string first = PciUpset::obstacle();
    return !first.empty() || fs::exists(function_ / "reset") ? first
                                                             : "the kernel has no way to reset the device";
  }
  void disturb() override { writeAttribute(function_ / "reset", "1"); }
};

// It must put back what it changes, so after Ctrl-C it has some time to end.
class OwnCommand final : public Upset {
 public:
  explicit OwnCommand(std::string command) : command_(std::move(command)) {}

 private:
  Strings interfaces() const override { return {}; }
  void apply() override {
    Child child({"/bin/sh", "-c", "exec >&2; " + command_});
    child.closeInput();
    eventually(std::chrono::years(1), [&] { return child.ended() || interrupted(); });
    if (const int status = child.finish(1min); status != 0)
      throw Trouble("the command ended with status {}: {}", status, child.complaint());
  }
  void undo() override {}

  std::string command_;
};

}  // namespace

std::unique_ptr<Upset> upsetFor(const std::string& name, const Machine& port, const std::string& command) {
  if (name == "link") return std::make_unique<LinkDown>(port);
  if (name == "address") return std::make_unique<AddressGone>(port);
  if (name == "mtu") return std::make_unique<MtuChange>(port);
  if (name == "device" && port.isSoft()) return std::make_unique<SoftDeviceGone>(port);
  if (name == "device" || name == "rebind") return std::make_unique<Rebind>(port);
  if (name == "reset") return std::make_unique<FunctionReset>(port);
  if (name == "run") return std::make_unique<OwnCommand>(command);
  return nullptr;
}

}  // namespace krping::tool
