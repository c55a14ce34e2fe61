// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/device.hpp"

#include <algorithm>

#include "krping/verbs/driver.hpp"

namespace krping {
namespace {

// For a contiguous buffer's guards, and for data that starts anywhere in its page.
constexpr u64 kSparePages = 4;

}  // namespace

Status Device::open(kp_cm* cm, bool globalRkey, std::string_view usersRows) {
  return finishOpening(create(device_, kp_cm_open_device, cm, globalRkey, &info_), globalRkey, usersRows);
}

Status Device::open(const char* name, u32 port, bool globalRkey, std::string_view usersRows) {
  return finishOpening(create(device_, kp_device_open, name, port, globalRkey, &info_), globalRkey,
                       usersRows);
}

Status Device::finishOpening(int result, bool globalRkey, std::string_view usersRows) {
  globalRkey_ = globalRkey;
  TRY(checkCall(result, "opening the device"));
  TRY(loadExpectations(usersRows, expectations_));
  quirks_.assume(expectations_);
  return {};
}

Status Device::loadExpectations(std::string_view usersRows, expect::Expectations& expectations) const {
  const DriverName driver(info_.driver_id);
  return expectations.load(usersRows, {driver.view(), kp_kernel_release(), !backendHas(KP_FEATURE_FAST_REG)});
}

// Tests give a transfer's two buffers one length and one kind of key.
void Device::fitTo(const Device& peer) {
  constexpr u32 kMutual = KP_CAP_FAST_REG | KP_CAP_ATOMICS;
  info_.capabilities &= peer.info_.capabilities | ~kMutual;
  for (const auto limit : {&kp_device_info::mtu, &kp_device_info::max_mr_pages})
    info_.*limit = std::min(info_.*limit, peer.info_.*limit);
  info_.max_contiguous = std::min(info_.max_contiguous, peer.info_.max_contiguous);
  fitted_ = true;
  quirks_.avoidToo(peer.quirks_);
}

u64 Device::maxMrLength() const {
  if (!hasMrs()) return info_.max_contiguous - kSparePages * kp_page_size();
  return u64{info_.max_mr_pages} * kp_page_size();
}

Failure Device::expectedToFail(kp_opcode opcode) const {
  return unsupported("it needs {}, which does not work on {}{} (basic.{})", nameOf(opcode), name(), orPeer(),
                     kOperationNames[opcode]);
}

Status Device::requireMrs() const {
  if (hasMrs()) return {};
  if (can(KP_CAP_FAST_REG)) return expectedToFail(KP_OP_REG_MR);
  return unsupported("{}{} has no fast registration (MEM_MGT_EXTENSIONS)", name(), orPeer());
}

Status Device::require(kp_opcode opcode) const {
  if (needsRkey(opcode) && !hasMrs() && !globalRkey_) {
    if (can(KP_CAP_FAST_REG)) return expectedToFail(KP_OP_REG_MR);
    return unsupported("{}{} has no fast registration, so only mem_mode=dma gives it an rkey", name(),
                       orPeer());
  }
  switch (opcode) {
    case KP_OP_WRITE_WITH_IMM:
    case KP_OP_SEND_WITH_IMM:
      if (iwarp()) return unsupported("iWARP has no immediate data");
      break;
    case KP_OP_COMPARE_SWAP:
    case KP_OP_FETCH_ADD:
      if (!can(KP_CAP_ATOMICS)) return unsupported("the device{} has no atomics", orPeer());
      if (!hasMrs()) return unsupported("atomics need fast registration: the global rkey has no such right");
      break;
    case KP_OP_READ_WITH_INV:
      if (!can(KP_CAP_READ_WITH_INV)) return unsupported("the device has no READ_WITH_INV");
      [[fallthrough]];
    case KP_OP_SEND_WITH_INV:
    case KP_OP_LOCAL_INV:
    case KP_OP_REG_MR: TRY(requireMrs()); break;
    default: break;
  }
  return quirks_.lacks(opcode) ? expectedToFail(opcode) : Status();
}

Failure noDevice(const char* why) {
  if (kp_user_only_device_count() == 0) return fail(ENODEV, "{}", why);
  return fail(ENODEV, "{}, except one that has no kernel verbs, which rdma_cm hides from krping --user too",
              why);
}

}  // namespace krping
