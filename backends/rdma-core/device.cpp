// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Devices.
#include <rdma/ib_user_ioctl_verbs.h>

#include <algorithm>
#include <cstdio>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/kernel_view.hpp"

using namespace krping::rdma_core;

namespace {

uint32_t capabilitiesOf(ibv_device& device, const ibv_device_attr_ex& attributes) {
  const unsigned flags = attributes.orig_attr.device_cap_flags;
  uint32_t capabilities = 0;
  if (device.transport_type == IBV_TRANSPORT_IWARP) capabilities |= KP_CAP_IWARP;
  if (attributes.orig_attr.atomic_cap != IBV_ATOMIC_NONE) capabilities |= KP_CAP_ATOMICS;
  if ((flags & IBV_DEVICE_MEM_WINDOW) != 0) capabilities |= KP_CAP_MW_TYPE_1;
  if ((flags & (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B)) != 0)
    capabilities |= KP_CAP_MW_TYPE_2;
  if (attributes.completion_timestamp_mask != 0 && attributes.hca_core_clock != 0)
    capabilities |= KP_CAP_TIMESTAMPS;
  if (hasMlx5dv(&device)) capabilities |= KP_CAP_DC;
  return capabilities;
}

int describe(ibv_context* context, uint8_t portNumber, kp_device_info& info) {
  ibv_device_attr_ex extended{};
  ibv_port_attr port{};
  if (const int result = ibv_query_device_ex(context, nullptr, &extended)) return verbResult(result);
  if (const int result = ibv_query_port(context, portNumber, &port)) return verbResult(result);

  const ibv_device_attr& limits = extended.orig_attr;
  const auto count = [](int limit) { return static_cast<uint32_t>(std::max(limit, 0)); };
  info = {.port = portNumber,
          .capabilities = capabilitiesOf(*context->device, extended),
          .max_qp_wr = count(limits.max_qp_wr),
          .max_send_sge = count(limits.max_sge),
          .max_recv_sge = count(limits.max_sge),
          .max_read_sge = count(limits.max_sge_rd),
          .max_cqe = count(limits.max_cqe),
          .max_srq_wr = limits.max_srq > 0 ? count(limits.max_srq_wr) : 0,
          .max_multicast_groups = count(limits.max_mcast_grp),
          .max_responder_resources = count(limits.max_qp_rd_atom),
          .max_initiator_depth = count(limits.max_qp_init_rd_atom),
          .max_mr_pages =
              static_cast<uint32_t>(std::min<uint64_t>(limits.max_mr_size / kp_page_size(), UINT32_MAX)),
          .mtu = bytesOf(port.active_mtu),
          .gids = count(port.gid_tbl_len),
          .completion_vectors = count(context->num_comp_vectors),
          .max_contiguous = UINT64_MAX,
          .clock_khz = extended.hca_core_clock,
          .timestamp_mask = extended.completion_timestamp_mask};
  std::snprintf(info.name, sizeof info.name, "%s", context->device->name);
  info.driver_id = driverIdOf(context->device->name).value_or(RDMA_DRIVER_UNKNOWN);
  return 0;
}

// A context's queues are mapped at offsets that count up from 0, and siw's library takes 0x90000 for "no
// mapping": it refuses whichever queue starts there. So none does.
int coverSiwsInvalidOffset(kp_device& device) {
  constexpr int kInvalidOffset = 0x90000;
  constexpr int kEntryBytes = 32;
  return createWith(device.spacer, [&] {
    return ibv_create_cq(device.context.get(), kInvalidOffset / kEntryBytes, nullptr, nullptr, 0);
  });
}

int openPort(ibv_device* verbs, uint32_t port, bool globalRkey, kp_device_info& info, kp_device** device) {
  if (globalRkey) return -EOPNOTSUPP;
  auto opened = std::make_unique<kp_device>();
  opened->port = static_cast<uint8_t>(port);
  if (const int result = openPd(verbs, *opened)) return result;
  if (const int result = describe(opened->context.get(), opened->port, info)) return result;
  if (info.driver_id == RDMA_DRIVER_SIW)
    if (const int result = coverSiwsInvalidOffset(*opened)) return result;
  if (const int result = watchEvents(*opened)) return result;
  *device = opened.release();
  return 0;
}

}  // namespace

uint32_t krping::rdma_core::countDevices(FunctionRef<bool(const ibv_device*)> counts) {
  int length = 0;
  const Verb<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(&length));
  return list ? std::count_if(list.get(), list.get() + length, counts) : 0;
}

int krping::rdma_core::openPd(ibv_device* verbs, kp_device& device) {
  if (const int result = createWith(device.context, [&] { return ibv_open_device(verbs); })) return result;
  return createWith(device.pd, [&] { return ibv_alloc_pd(device.context.get()); });
}

uint32_t kp_features() { return KP_FEATURE_MW | KP_FEATURE_NO_DRAIN | KP_FEATURE_DC; }

uint32_t kp_device_count() {
  return countDevices([](const ibv_device* device) { return !lacksKernelVerbs(device->name); });
}

// rdma_cm is not told of them, so they are of no more use here than to the module.
uint32_t kp_user_only_device_count() {
  return countDevices([](const ibv_device* device) { return lacksKernelVerbs(device->name); });
}

int kp_device_open(const char* name, uint32_t port, bool global_rkey, kp_device_info* info,
                   kp_device** device) {
  int length = 0;
  const Verb<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(&length));
  for (ibv_device* verbs : std::span(list.get(), list ? length : 0))
    if (std::string_view(verbs->name) == name) return openPort(verbs, port, global_rkey, *info, device);
  return -ENODEV;
}

int kp_cm_open_device(kp_cm* cm, bool global_rkey, kp_device_info* info, kp_device** device) {
  if (cm->id->verbs == nullptr) return -ENODEV;
  return openPort(cm->id->verbs->device, cm->id->port_num, global_rkey, *info, device);
}

void kp_device_close(kp_device* device) { delete device; }

bool kp_cm_is_on(const kp_cm* cm, const kp_device* device) {
  return cm->id->verbs != nullptr && cm->id->verbs->device == device->context->device;
}
