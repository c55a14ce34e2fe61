// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// query.h.
#include <krping/query.h>

#include <filesystem>
#include <fstream>

#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_DEVICE_SRQ_RESIZE} == IBV_DEVICE_SRQ_RESIZE && int{KP_PORT_ACTIVE} == IBV_PORT_ACTIVE);

int kp_device_query(kp_device* device, kp_device_attr* to) {
  ibv_device_attr found{};
  const ibv_device_attr* from = &found;
  if (const int result = ibv_query_device(device->context.get(), &found)) return verbResult(result);
  KP_DEVICE_ATTRS(KP_COPY_ATTR);
  to->node_guid = be64toh(found.node_guid);
  to->firmware[std::string_view(found.fw_ver).copy(to->firmware, sizeof to->firmware - 1)] = '\0';
  return 0;
}

int kp_port_query(kp_device* device, kp_port_attr* to) {
  ibv_port_attr found{};
  const ibv_port_attr* from = &found;
  if (const int result = ibv_query_port(device->context.get(), device->port, &found))
    return verbResult(result);
  KP_PORT_ATTRS(KP_COPY_ATTR);
  to->max_mtu = bytesOf(found.max_mtu);
  to->active_mtu = bytesOf(found.active_mtu);
  to->ethernet = found.link_layer == IBV_LINK_LAYER_ETHERNET;
  return 0;
}

int kp_port_query_pkey(kp_device* device, uint16_t index, uint16_t* pkey) {
  __be16 found = 0;
  if (const int result = ibv_query_pkey(device->context.get(), device->port, index, &found))
    return verbResult(result);
  *pkey = be16toh(found);
  return 0;
}

int kp_port_read_counters(kp_device* device, const kp_counter_reader* reader) {
  const std::filesystem::path whole = device->context->device->ibdev_path;
  for (const auto& owner : {whole / "ports" / std::to_string(device->port), whole}) {
    std::error_code absent;
    for (std::filesystem::directory_iterator file(owner / "hw_counters", absent); file != end(file);
         file.increment(absent)) {
      const std::string name = file->path().filename();
      if (!reader->wants(reader->context, name.c_str())) continue;
      uint64_t value = 0;
      if (!(std::ifstream(file->path()) >> value)) return -EIO;
      reader->take(reader->context, name.c_str(), value);
    }
  }
  return 0;
}

int kp_device_modify_nothing(kp_device*) { return -EOPNOTSUPP; }
int kp_port_modify_nothing(kp_device*) { return -EOPNOTSUPP; }
