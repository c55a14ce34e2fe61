// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An open device with its protection domain, and what it can do.
#pragma once

#include <krping/port_memory.h>

#include "krping/base/owned.hpp"

namespace krping {

class Device {
 public:
  Status open(kp_cm* cm, bool globalRkey) {
    return checkCall(create(device_, kp_device_open, cm, globalRkey, &info_), "opening the device");
  }
  void close() { device_.reset(); }

  bool isOpen() const { return device_ != nullptr; }
  bool removed() const { return isOpen() && kp_device_removed(get()); }
  kp_device* get() const { return device_.get(); }

  const kp_device_info& info() const { return info_; }
  const char* name() const { return info_.name; }
  bool can(kp_capability capability) const { return (info_.capabilities & capability) != 0; }
  bool iwarp() const { return can(KP_CAP_IWARP); }
  u64 maxRegion() const { return u64{info_.max_region_pages} * kp_page_size(); }

  // On iWARP a read's response is a write by the peer, whatever siw forgives.
  u32 readSinkAccess() const { return KP_ACCESS_LOCAL_WRITE | (iwarp() ? KP_ACCESS_REMOTE_WRITE : 0); }

 private:
  Handle<kp_device, kp_device_close> device_;
  kp_device_info info_{};
};

inline Failure deviceRemoved() { return fail(ENODEV, "the device was removed"); }

inline bool portHas(kp_feature feature) { return (kp_features() & feature) != 0; }

}  // namespace krping
