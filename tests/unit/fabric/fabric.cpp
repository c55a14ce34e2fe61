// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdexcept>

#include "krping/verbs/driver.hpp"
#include "tests/unit/fabric/objects.hpp"

namespace krping::fake {
namespace {

constexpr kp_device_info kRoce{
    .name = "fake0",
    .port = 1,
    .capabilities = KP_CAP_FAST_REG | KP_CAP_ATOMICS | KP_CAP_MW_TYPE_1 | KP_CAP_MW_TYPE_2 | KP_CAP_SG_GAPS,
    .max_qp_wr = 16384,
    .max_send_sge = 8,
    .max_recv_sge = 8,
    .max_read_sge = 8,
    .max_cqe = 32767,
    .max_srq_wr = 16384,
    .max_multicast_groups = 64,
    .max_responder_resources = 16,
    .max_initiator_depth = 16,
    .max_mr_pages = 512,
    .mtu = 4096,
    .gids = kGidTableLength,
    .completion_vectors = 4,
    .max_contiguous = 4 * kMiB,
    .local_dma_lkey = kLocalDmaLkey,
};

constexpr kp_device_attr kDeviceAttr{
    .sys_image_guid = 1,
    .max_mr_size = kNever,
    .page_size_cap = 512 | kPage | 64 * kKiB | 2 * kMiB,
    .device_cap_flags = KP_DEVICE_BAD_QKEY_CNTR | KP_DEVICE_SYS_IMAGE_GUID | KP_DEVICE_SRQ_RESIZE,
    .max_qp = 1 << 24,
    .max_cq = 1 << 24,
    .max_mr = 1 << 24,
    .max_pd = 1 << 24,
    .max_ah = 600,
    .max_srq = 600,
    .max_srq_sge = 4,
    .max_mcast_qp_attach = 8,
    .max_pkeys = 1,
    .node_guid = 1,
    .firmware = "1.0"};

constexpr kp_port_attr kPortAttr{.state = KP_PORT_ACTIVE,
                                 .max_msg_sz = 1U << 30,
                                 .gid_tbl_len = kGidTableLength,
                                 .pkey_tbl_len = 1,
                                 .active_speed = 32,
                                 .active_width = 2,
                                 .phys_state = KP_PORT_LINK_UP,
                                 .max_mtu = 4096,
                                 .active_mtu = 4096,
                                 .ethernet = true};

}  // namespace

void Fabric::reset(Personality personality, u64 seed) {
  const Call call(Call::kMaySleep);
  cancelActions();
  reseed(seed);
  *this = Fabric{.device = kRoce, .deviceAttr = kDeviceAttr, .port = kPortAttr, .maxInline = 256};
  if (personality == Personality::iwarp) {
    device.capabilities = KP_CAP_IWARP | KP_CAP_FAST_REG | KP_CAP_READ_WITH_INV;
    device.max_read_sge = 1;
    device.max_mr_pages = 128;
    maxInline = 80;
  }
}

void Fabric::nameDriver(std::string_view name) {
  constexpr u32 kIds = 64;
  for (device.driver_id = 0; DriverName(device.driver_id).view() != name; ++device.driver_id)
    if (device.driver_id == kIds) throw std::invalid_argument("no such driver");
}

void Fabric::raise(kp_event event) {
  const Call call(Call::kAtomic);
  events |= 1U << event;
  for (const auto& [number, qp] : kp_qp::all) raiseEvent(*qp, event);
  for (const auto& [number, cq] : kp_cq::all) cq->events |= 1U << event;
  for (const auto& [number, open] : kp_device::all) open->events |= 1U << event;
  noteActivity();
}

void Fabric::removeDevice() {
  const Call call(Call::kAtomic);
  removed = true;
  announceRemoval();
  noteActivity();
}

void Fabric::recover() {
  const Call call(Call::kAtomic);
  faults.stall = faults.neverFlush = false;
  for (const auto& [number, qp] : kp_qp::all) qp->state == KP_QPS_ERR ? enterError(*qp) : startWorking(*qp);
}

std::string Fabric::leaks() const {
  std::string text;
  for (const auto& [kind, count] : live)
    if (count != 0)
      text.append(text.empty() ? "" : ", ").append(std::to_string(count)).append(" ").append(kind);
  return text;
}

void Dispatcher::start(const char* name, std::function<bool()> step) {
  if (stopped_ || std::exchange(running_, true)) return;
  spawn(name, [this, step = std::move(step)] {
    while (!stopped_ && step()) {
    }
    running_ = false;
    stopper_.wakeAll();
  });
}

void Dispatcher::stop() {
  stopped_ = true;
  while (running_) stopper_.wait();
}

}  // namespace krping::fake
