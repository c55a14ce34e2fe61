// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// GIDs, paths and AHs.
#include <algorithm>

#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_GID_ROCE_V1} == IBV_GID_TYPE_ROCE_V1 && int{KP_GID_ROCE_V2} == IBV_GID_TYPE_ROCE_V2);

int kp_device_query_gid(kp_device* device, uint8_t index, kp_gid_entry* entry) {
  ibv_gid_entry found{};
  ibv_port_attr port{};
  ibv_context* context = device->context.get();
  if (const int result = ibv_query_gid_ex(context, device->port, index, &found, 0)) return verbResult(result);
  if (const int result = ibv_query_port(context, device->port, &port)) return verbResult(result);
  *entry = {{.lid = port.lid}, static_cast<kp_gid_type>(found.gid_type)};
  std::ranges::copy(found.gid.raw, entry->address.gid);
  return 0;
}

ibv_ah_attr krping::rdma_core::translatePath(const kp_device& device, const kp_ah_attr& path) {
  ibv_ah_attr translated{.grh = {.sgid_index = path.sgid_index, .hop_limit = path.hop_limit},
                         .dlid = path.destination.lid,
                         .is_global = 1,
                         .port_num = device.port};
  std::ranges::copy(path.destination.gid, translated.grh.dgid.raw);
  return translated;
}

int kp_ah_create(kp_device* device, const kp_ah_attr* attr, kp_ah** ah) {
  ibv_ah_attr path = translatePath(*device, *attr);
  Verb<ibv_ah, ibv_destroy_ah> created;
  if (const int result = createWith(created, [&] { return ibv_create_ah(device->pd.get(), &path); }))
    return result;
  *ah = reinterpret_cast<kp_ah*>(created.release());
  return 0;
}

void kp_ah_destroy(kp_ah* ah) { ibv_destroy_ah(reinterpret_cast<ibv_ah*>(ah)); }
