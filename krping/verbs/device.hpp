// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An open device with its PD: what it can do, and what is expected of its driver.
#pragma once

#include "krping/verbs/events.hpp"
#include "krping/verbs/quirks.hpp"

namespace krping {

inline Failure deviceRemoved() { return fail(ENODEV, "the device was removed"); }

inline bool backendHas(kp_feature feature) { return (kp_features() & feature) != 0; }

class Device {
 public:
  // The rows must outlive this.
  Status open(kp_cm* cm, bool globalRkey, std::string_view usersRows);
  Status open(const char* name, u32 port, bool globalRkey, std::string_view usersRows);
  void close() { device_.reset(); }

  bool isOpen() const { return device_ != nullptr; }
  bool removed() const { return isOpen() && kp_device_removed(get()); }
  u32 events() const { return isOpen() ? kp_device_events(get()) & ~provoked_ : 0; }
  void overlook(u32 provoked) { provoked_ |= provoked; }
  // It will do nothing more.
  bool lost() const { return removed() || (events() & bitOf(KP_EVENT_DEVICE_FATAL)) != 0; }
  Status health() const {
    if (removed()) return deviceRemoved();
    if (const u32 ruin = events() & kRuinEvents; ruin != 0) return eventRaised(ruin);
    return {};
  }
  kp_device* get() const { return device_.get(); }

  const kp_device_info& info() const { return info_; }
  const char* name() const { return info_.name; }
  bool isPortOf(const Device& other) const {
    return std::string_view(name()) == other.name() && info_.port == other.info_.port;
  }
  bool can(kp_capability capability) const { return (info_.capabilities & capability) != 0; }
  bool iwarp() const { return can(KP_CAP_IWARP); }
  // If not, all memory is reached through the DMA keys.
  bool hasMrs() const {
    return !backendHas(KP_FEATURE_FAST_REG) || (can(KP_CAP_FAST_REG) && !quirks_.lacks(KP_OP_REG_MR));
  }
  bool hasGlobalRkey() const { return globalRkey_; }
  // The most bytes that one key can open.
  u64 maxMrLength() const;
  // A skip that says why, if the operation cannot be used.
  Status require(kp_opcode opcode) const;
  bool offers(kp_opcode opcode) const { return require(opcode).has_value(); }

  // On iWARP a read's response is a write by the peer, whatever siw forgives.
  u32 readSinkAccess() const { return KP_ACCESS_LOCAL_WRITE | (iwarp() ? KP_ACCESS_REMOTE_WRITE : 0); }

  const expect::Expectations& expectations() const { return expectations_; }
  Status loadExpectations(std::string_view usersRows, expect::Expectations& expectations) const;
  const Quirks& quirks() const { return quirks_; }
  void assume(const Quirks& quirks) { quirks_ = quirks; }
  // Gives up what takes both ends and the peer lacks, and steers round the peer's faults too.
  void fitTo(const Device& peer);

 private:
  Status finishOpening(int result, bool globalRkey, std::string_view usersRows);
  Failure expectedToFail(kp_opcode opcode) const;
  Status requireMrs() const;
  const char* orPeer() const { return fitted_ ? " or its peer" : ""; }

  Handle<kp_device, kp_device_close> device_;
  kp_device_info info_{};
  bool globalRkey_ = false;
  bool fitted_ = false;
  u32 provoked_ = 0;
  expect::Expectations expectations_;
  Quirks quirks_;
};

// For an address that no device has. `why` is a literal.
Failure noDevice(const char* why);

}  // namespace krping
