// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// query.h, and the kernel's memory.
#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

int kp_device_query(kp_device*, kp_device_attr* to) {
  const Call call(Call::kMaySleep);
  *to = fabric.deviceAttr;
  return 0;
}

int kp_device_node(kp_device*) { return fabric.node; }

int kp_port_query(kp_device*, kp_port_attr* to) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  *to = fabric.port;
  return 0;
}

int kp_port_query_pkey(kp_device*, uint16_t index, uint16_t* pkey) {
  const Call call(Call::kMaySleep);
  if (index >= fabric.port.pkey_tbl_len) return -EINVAL;
  *pkey = 0xffff;
  return 0;
}

int kp_port_read_counters(kp_device*, const kp_counter_reader* reader) {
  for (const char* name : {"rx_write_requests", "out_of_buffer", "duplicate_request"}) {
    if (!reader->wants(reader->context, name)) continue;
    const u64 value = [&] {
      const Call call(Call::kMaySleep);
      return fabric.counters[name];
    }();
    reader->take(reader->context, name, value);
  }
  return 0;
}

int kp_device_modify_nothing(kp_device*) { return 0; }
int kp_port_modify_nothing(kp_device*) { return 0; }

int kp_kernel_memory(int64_t* bytes) {
  const Call call(Call::kMaySleep);
  if ((fabric.features & KP_FEATURE_FAST_REG) == 0) return -EOPNOTSUPP;
  *bytes = fabric.faults.othersMemory ? fabric.faults.othersMemory() : 0;
  for (const auto& [kind, count] : fabric.live) *bytes += count * static_cast<int64_t>(kPage);
  return 0;
}
