// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The device.
#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

int openPort(const Call& call, bool second, bool global_rkey, kp_device_info* info, kp_device** device) {
  const bool kernel = (fabric.features & KP_FEATURE_FAST_REG) != 0;
  if (call.fails()) return call.error(ENOMEM);
  if (fabric.removed) return -ENODEV;
  if (global_rkey && !kernel) return -EOPNOTSUPP;
  *info = second ? *fabric.second : fabric.device;
  info->global_rkey = global_rkey ? kGlobalRkey : 0;
  if (!kernel) info->capabilities &= ~(KP_CAP_FAST_REG | KP_CAP_READ_WITH_INV);
  if (!kernel) info->max_mr_pages = ~0U;
  *device = new kp_device;
  (*device)->globalRkey = global_rkey;
  (*device)->second = second;
  return 0;
}

}  // namespace

uint32_t kp_device_count() {
  return fabric.removed || fabric.habits.hasNoKernelVerbs || fabric.host.obstacle != KP_OBSTACLE_NONE ? 0 : 1;
}
uint32_t kp_user_only_device_count() { return fabric.habits.hasNoKernelVerbs ? 1 : 0; }

int kp_device_open(const char* name, uint32_t port, bool global_rkey, kp_device_info* info,
                   kp_device** device) {
  const Call call(Call::kMaySleep);
  const bool second = fabric.second && std::string_view(name) == fabric.second->name;
  if ((!second && std::string_view(name) != fabric.device.name) || port != fabric.device.port) return -ENODEV;
  return openPort(call, second, global_rkey, info, device);
}

int kp_cm_open_device(kp_cm* cm, bool global_rkey, kp_device_info* info, kp_device** device) {
  const Call call(Call::kMaySleep);
  call.require(cm->hasDevice, "the identifier is bound to no device");
  return openPort(call, cm->onSecond, global_rkey, info, device);
}

void kp_device_close(kp_device* device) {
  const Call call(Call::kMaySleep);
  call.require(device->dependants == 0, "it still has queues, keys or buffers");
  delete device;
}

bool kp_device_removed(const kp_device*) {
  const Call call(Call::kAtomic);
  return fabric.removed;
}

uint32_t kp_device_events(const kp_device* device) {
  const Call call(Call::kAtomic);
  return device->events;
}

bool kp_cm_is_on(const kp_cm* cm, const kp_device* device) {
  const Call call(Call::kMaySleep);
  return cm->hasDevice && cm->onSecond == device->second;
}

const char* kp_event_name(kp_event event) {
  switch (event) {  // as the kernel words them
    case KP_EVENT_CQ_ERR: return "CQ error";
    case KP_EVENT_QP_FATAL: return "QP fatal error";
    case KP_EVENT_QP_ACCESS_ERR: return "QP access error";
    case KP_EVENT_DEVICE_FATAL: return "device fatal error";
    case KP_EVENT_PORT_ERR: return "port error";
    case KP_EVENT_SRQ_ERR: return "SRQ error";
    default: return "unrecognized event";
  }
}
