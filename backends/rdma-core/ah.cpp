// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// GIDs, paths and AHs.
#include <net/if.h>

#include <algorithm>
#include <cstring>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/host/interface.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_GID_ROCE_V1} == IBV_GID_TYPE_ROCE_V1 && int{KP_GID_ROCE_V2} == IBV_GID_TYPE_ROCE_V2);

int kp_device_query_gid(kp_device* device, uint32_t index, kp_gid_entry* entry) {
  ibv_gid_entry found{};
  ibv_port_attr port{};
  ibv_context* context = device->context.get();
  if (const int result = ibv_query_gid_ex(context, device->port, index, &found, 0)) return verbResult(result);
  if (const int result = ibv_query_port(context, device->port, &port)) return verbResult(result);
  *entry = {{.lid = port.lid}, static_cast<kp_gid_type>(found.gid_type)};
  std::ranges::copy(found.gid.raw, entry->address.gid);
  if (if_indextoname(found.ndev_ifindex, entry->netdev) != nullptr) entry->netdev_mtu = mtuOf(entry->netdev);
  return 0;
}

ibv_ah_attr krping::rdma_core::translatePath(const kp_device& device, const kp_ah_attr& path) {
  ibv_ah_attr translated{.grh = {.flow_label = path.flow_label,
                                 .sgid_index = path.sgid_index,
                                 .hop_limit = path.hop_limit,
                                 .traffic_class = path.traffic_class},
                         .dlid = path.destination.lid,
                         .sl = path.sl,
                         .is_global = 1,
                         .port_num = device.port};
  std::ranges::copy(path.destination.gid, translated.grh.dgid.raw);
  return translated;
}

kp_ah_attr krping::rdma_core::describePath(const ibv_ah_attr& path) {
  const ibv_global_route& grh = path.grh;
  kp_ah_attr described{{.lid = path.dlid}, grh.sgid_index, grh.hop_limit,
                       grh.traffic_class,  path.sl,        grh.flow_label};
  std::ranges::copy(grh.dgid.raw, described.destination.gid);
  return described;
}

namespace {

int createAh(kp_ah** ah, krping::FunctionRef<ibv_ah*()> create) {
  Verb<ibv_ah, ibv_destroy_ah> created;
  if (const int result = createWith(created, create)) return result;
  *ah = reinterpret_cast<kp_ah*>(created.release());
  return 0;
}

}  // namespace

int kp_ah_create(kp_device* device, const kp_ah_attr* attr, kp_ah** ah) {
  ibv_ah_attr path = translatePath(*device, *attr);
  return createAh(ah, [&] { return ibv_create_ah(device->pd.get(), &path); });
}

int kp_ah_create_reply(kp_device* device, const kp_arrival* arrival, const void* grh, kp_ah** ah) {
  ibv_wc wc{.wc_flags = IBV_WC_GRH,
            .slid = arrival->slid,
            .sl = arrival->sl,
            .dlid_path_bits = arrival->dlid_path_bits};
  ibv_grh header;
  std::memcpy(&header, grh, sizeof header);
  return createAh(ah, [&] { return ibv_create_ah_from_wc(device->pd.get(), &wc, &header, device->port); });
}

int kp_ah_try_atomically(kp_device*, const kp_ah_attr*) { return -EOPNOTSUPP; }
int kp_ah_query(kp_ah*, kp_ah_attr*) { return -EOPNOTSUPP; }
int kp_ah_modify(kp_device*, kp_ah*, const kp_ah_attr*) { return -EOPNOTSUPP; }

void kp_ah_destroy(kp_ah* ah) { ibv_destroy_ah(reinterpret_cast<ibv_ah*>(ah)); }
