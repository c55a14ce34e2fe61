// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Devices, memory, and what every kind of queue pair shares.
#include <algorithm>

#include "backends/rdma-core/kernel_view.hpp"
#include "tests/mlx5/double.hpp"

using namespace krping::mlx5;

namespace {

struct Context : verbs_context {
  Counted counted{"context"};
};

struct Pd : ibv_pd {
  long users = 0;
  Counted counted{"pd"};
};

// Anything that keeps a protection domain busy.
template <class Verb>
struct InDomain : Verb {
  InDomain(ibv_pd* pd, const char* kind) : Verb{.context = pd->context}, counted(kind) {
    this->pd = pd;
    ++static_cast<Pd*>(pd)->users;
  }
  ~InDomain() { --static_cast<Pd*>(this->pd)->users; }
  Counted counted;
  unsigned access = 0;
};

template <class Verb>
int destroy(Verb* verb) {
  const Locked locked;
  delete static_cast<InDomain<Verb>*>(verb);
  return 0;
}

auto& regions = *new std::map<uint32_t, InDomain<ibv_mr>*>;

int queryDevice(ibv_context*, const ibv_query_device_ex_input*, ibv_device_attr_ex* out, size_t) {
  const Locked locked;
  *out = {.orig_attr = {.max_mr_size = UINT64_MAX,
                        .max_qp_wr = 32768,
                        .device_cap_flags = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
                        .max_sge = 30,
                        .max_sge_rd = 30,
                        .max_cqe = 1 << 22,
                        .max_qp_rd_atom = 16,
                        .max_qp_init_rd_atom = 16,
                        .atomic_cap = IBV_ATOMIC_HCA,
                        .max_srq = adapter.sharedQueues,
                        .max_srq_wr = 32767},
          .completion_timestamp_mask = adapter.hasClock ? kClockMask : 0,
          .hca_core_clock = adapter.hasClock ? kClockKhz : 0};
  return 0;
}

// The attributes that each step requires and allows, besides the state: modify_dci_qp_is_ok() and
// mlx5_ib_modify_dct() in the kernel's driver, and the table in ibv_modify_qp(3).
struct Step {
  Qp::Kind kind;
  ibv_qp_state from, to;
  int required, optional;
};

constexpr int kPlace = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr int kPath = IBV_QP_AV | IBV_QP_PATH_MTU;
constexpr int kSending =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_SQ_PSN;
constexpr int kReceiving = IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;

constexpr Step kSteps[] = {
    {Qp::kRc, IBV_QPS_RESET, IBV_QPS_INIT, kPlace | IBV_QP_ACCESS_FLAGS, 0},
    {Qp::kRc, IBV_QPS_INIT, IBV_QPS_INIT, 0, kPlace | IBV_QP_ACCESS_FLAGS},
    {Qp::kRc, IBV_QPS_INIT, IBV_QPS_RTR, kPath | kReceiving, 0},
    {Qp::kRc, IBV_QPS_RTR, IBV_QPS_RTS, kSending, 0},
    {Qp::kDci, IBV_QPS_RESET, IBV_QPS_INIT, kPlace, 0},
    {Qp::kDci, IBV_QPS_INIT, IBV_QPS_INIT, 0, kPlace},
    {Qp::kDci, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV},
    {Qp::kDci, IBV_QPS_RTR, IBV_QPS_RTS, kSending, IBV_QP_MIN_RNR_TIMER},
    {Qp::kDct, IBV_QPS_RESET, IBV_QPS_INIT, kPlace | IBV_QP_ACCESS_FLAGS, 0},
    {Qp::kDct, IBV_QPS_INIT, IBV_QPS_RTR, kPath | IBV_QP_MIN_RNR_TIMER, 0},
};

bool allowed(const Qp& qp, ibv_qp_state to, int mask) {
  if (to == IBV_QPS_ERR) return qp.kind != Qp::kDct && mask == IBV_QP_STATE;
  return std::ranges::any_of(kSteps, [&](const Step& step) {
    return step.kind == qp.kind && step.from == qp.qp_base.state && step.to == to &&
           (mask & ~step.optional) == (step.required | IBV_QP_STATE);
  });
}

void number(Qp* qp) { Qp::numbered[qp->qp_base.qp_num = freshNumber()] = qp; }

}  // namespace

uint32_t krping::mlx5::freshNumber() {
  static uint32_t last = 0x100;
  return ++last;
}

ibv_qp* krping::mlx5::addQp(ibv_qp_init_attr_ex& wanted, Qp* qp) {
  ibv_pd* pd = wanted.pd;
  ibv_cq* cq = wanted.send_cq;
  qp->qp_base = {.context = pd->context,
                 .qp_context = wanted.qp_context,
                 .pd = pd,
                 .send_cq = cq,
                 .recv_cq = cq,
                 .srq = wanted.srq};
  adapter.grant(wanted.cap);
  qp->maxInline = wanted.cap.max_inline_data;
  adapter.scatteringQps += qp->scatters ? 1 : 0;
  if (qp->kind != Qp::kDct) number(qp);
  ++static_cast<Pd*>(pd)->users;
  ++static_cast<Cq*>(reinterpret_cast<ibv_cq_ex*>(cq))->users;
  return &qp->qp_base;
}

char* krping::mlx5::reachRegion(const Qp& qp, uint32_t key, uint64_t address, uint64_t length,
                                unsigned access) {
  const auto found = regions.find(key);
  if (found == regions.end()) return nullptr;
  const auto& region = *found->second;
  const uint64_t offset = address - reinterpret_cast<uintptr_t>(region.addr);
  const bool allowed = region.pd == qp.qp_base.pd && (region.access & access) == access;
  return allowed && offset <= region.length && length <= region.length - offset
             ? reinterpret_cast<char*>(address)
             : nullptr;
}

std::optional<uint32_t> krping::rdma_core::driverIdOf(const std::string&) {
  const Locked locked;
  return adapter.driverId;
}

bool krping::rdma_core::lacksKernelVerbs(const std::string&) { return false; }

ibv_device** ibv_get_device_list(int* count) {
  static ibv_device* list[] = {&device, nullptr};
  const Locked locked;
  *count = adapter.listed ? 1 : 0;
  return list;
}

void ibv_free_device_list(ibv_device**) {}

ibv_context* ibv_open_device(ibv_device*) {
  const Locked locked;
  auto* opened = new Context{};
  opened->sz = sizeof(verbs_context);
  opened->query_device_ex = queryDevice;
  opened->query_port = [](ibv_context*, uint8_t, ibv_port_attr* out, size_t) {
    return out->active_mtu = IBV_MTU_4096, 0;
  };
  opened->context = {.device = &device, .num_comp_vectors = 2, .abi_compat = __VERBS_ABI_IS_EXTENDED};
  installPosts(opened->context);
  installWindowCalls(opened->context);
  openEvents(opened->context);
  installCqCalls(*opened);
  return &opened->context;
}

int ibv_close_device(ibv_context* context) {
  const Locked locked;
  closeEvents(*context);
  delete static_cast<Context*>(verbs_get_ctx(context));
  return 0;
}

// The inline wrappers fall back on these two.
int ibv_query_device(ibv_context*, ibv_device_attr*) { return EOPNOTSUPP; }
int(ibv_query_port)(ibv_context*, uint8_t, _compat_ibv_port_attr*) { return EOPNOTSUPP; }

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  const Locked locked;
  return new Pd{{context}};
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const Locked locked;
  if (static_cast<Pd*>(pd)->users != 0) return refuse("a protection domain is freed while in use");
  delete static_cast<Pd*>(pd);
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
  const Locked locked;
  if (iova != reinterpret_cast<uintptr_t>(address))
    return refuse("the double has no other addresses"), nullptr;
  auto* region = new InDomain<ibv_mr>(pd, "mr");
  region->addr = address;
  region->length = length;
  region->access = access;
  return regions[region->lkey = region->rkey = freshNumber()] = region;
}

int ibv_dereg_mr(ibv_mr* region) {
  const Locked locked;
  regions.erase(region->lkey);
  return destroy(region);
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr*) {
  const Locked locked;
  if (adapter.sharedQueues == 0) return refuse("an SRQ though max_srq is 0"), nullptr;
  return new InDomain<ibv_srq>(pd, "srq");
}

int ibv_destroy_srq(ibv_srq* srq) {
  const Locked locked;
  retireEvents(srq->context, srq);
  const auto uses = [&](auto entry) { return entry.second->qp_base.srq == srq; };
  return std::ranges::any_of(Qp::numbered, uses) ? refuse("an SRQ is destroyed while in use") : destroy(srq);
}

// No test on this double gets as far as these.
int ibv_modify_srq(ibv_srq*, ibv_srq_attr*, int) { return refuse("modify_srq"); }
int ibv_query_srq(ibv_srq*, ibv_srq_attr*) { return refuse("query_srq"); }
int ibv_resize_cq(ibv_cq*, int) { return refuse("resize_cq"); }
int ibv_query_pkey(ibv_context*, uint8_t, int, __be16*) { return refuse("query_pkey"); }
ibv_ah* ibv_create_ah_from_wc(ibv_pd*, ibv_wc*, ibv_grh*, uint8_t) {
  return refuse("create_ah_from_wc"), nullptr;
}
int ibv_attach_mcast(ibv_qp*, const ibv_gid*, uint16_t) { return refuse("attach_mcast"); }
int ibv_detach_mcast(ibv_qp*, const ibv_gid*, uint16_t) { return refuse("detach_mcast"); }
int _ibv_query_gid_ex(ibv_context*, uint32_t, uint32_t, ibv_gid_entry*, uint32_t, size_t) {
  return refuse("query_gid");
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* route) {
  const Locked locked;
  if (route->is_global == 0 || route->port_num != 1)
    return refuse("RoCE needs a global route and a port"), nullptr;
  return new InDomain<ibv_ah>(pd, "ah");
}

int ibv_destroy_ah(ibv_ah* ah) { return destroy(ah); }

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* wanted) {
  const Locked locked;
  ibv_qp_init_attr_ex extended{.qp_context = wanted->qp_context,
                               .send_cq = wanted->send_cq,
                               .srq = wanted->srq,
                               .cap = wanted->cap,
                               .pd = pd};
  ibv_qp* qp = addQp(extended, new Qp{.kind = Qp::kRc});
  wanted->cap = extended.cap;
  return qp;
}

int ibv_modify_qp(ibv_qp* plain, ibv_qp_attr* attributes, int mask) {
  const Locked locked;
  Qp* qp = Qp::from(plain);
  if (!allowed(*qp, attributes->qp_state, mask))
    return refuse("mask " + std::to_string(mask) + " on the way to state " +
                  std::to_string(attributes->qp_state));
  if ((mask & IBV_QP_ACCESS_FLAGS) != 0) qp->access = attributes->qp_access_flags;
  if ((mask & IBV_QP_DEST_QPN) != 0) qp->peer = attributes->dest_qp_num;
  plain->state = attributes->qp_state;
  if (qp->kind == Qp::kDct && plain->state == IBV_QPS_RTR) number(qp);
  return 0;
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attributes, int, ibv_qp_init_attr*) {
  const Locked locked;
  *attributes = {.qp_state = qp->state};
  return 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
  const Locked locked;
  Qp::numbered.erase(qp->qp_num);
  retireEvents(qp->context, qp);
  --static_cast<Pd*>(qp->pd)->users;
  --static_cast<Cq*>(reinterpret_cast<ibv_cq_ex*>(qp->send_cq))->users;
  delete Qp::from(qp);
  return 0;
}
