// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which NUMA node a device is on.
#include <krping/query.h>

#include <filesystem>
#include <fstream>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/kernel_view.hpp"

// Only some of the buses on the way up to a device say.
int kp_device_node(kp_device* device) {
  namespace fs = std::filesystem;
  const ibv_device& verbs = *device->context->device;
  std::error_code absent;
  fs::path folder = fs::canonical(fs::path(verbs.ibdev_path) / "device", absent);
  if (absent)
    folder = fs::canonical("/sys/class/net/" + krping::rdma_core::ownInterfaceOf(verbs.name, device->port),
                           absent);
  for (; folder.has_relative_path(); folder = folder.parent_path())
    if (int node = 0; std::ifstream(folder / "numa_node") >> node) return node;
  return -1;
}
