// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/fabric/adapters.hpp"

#include <algorithm>
#include <stdexcept>

namespace krping::fake {
namespace {

constexpr Habits kRdmavt{
    .grantsLessInline = true, .lkeyKeepsMappedAddress = true, .checksKeysAtThePost = true};
constexpr Habits kWithoutUc{.lacksUc = true};
constexpr Habits kOnlyRc{.lacksUc = true, .lacksUd = true};

void withoutSrqs(kp_device_info& device) { device.max_srq_wr = 0; }

void asErdma(kp_device_info& device) {
  device.max_send_sge = 6;
  device.max_recv_sge = device.max_read_sge = 1;
  withoutSrqs(device);
}

constexpr Adapter kAdapters[] = {
    // The backend keeps from the engine the atomics that mlx5 refuses to the kernel.
    {.name = "mlx5",
     .driver = "mlx5",
     .lacks = KP_CAP_ATOMICS,
     .maxInline = 828,
     .habits = {.emptyReceiveSgeIs2GiB = true},
     .defects = {.localInvalidationIgnoresTag = true}},
    {.name = "mlx4",
     .driver = "mlx4",
     .habits = {.grantsLessInline = true, .emptyReceiveSgeIs2GiB = true, .emptySendSgeIs2GiB = true}},
    {.name = "bnxt_re",
     .driver = "bnxt_re",
     .maxInline = 96,
     .habits = kWithoutUc,
     .defects = {.alwaysGrantsLocalWrite = true,
                 .allocatesNoWindows = true,
                 .inlineCarriesNothing = true,
                 .fetchesHaveNoLength = true}},
    {.name = "cxgb4",
     .driver = "cxgb4",
     .transport = Personality::iwarp,
     .maxInline = 256,
     .limit = [](kp_device_info& device) { device.capabilities |= KP_CAP_MW_TYPE_1; },
     .defects = {.allocatesNoWindows = true, .dropsRdmaFences = true, .losesSolicitedReceives = true}},
    {.name = "cxgb4_small",
     .driver = "cxgb4",
     .transport = Personality::iwarp,
     .maxInline = 256,
     .limit =
         [](kp_device_info& device) {
           device.max_mr_pages = 32;
           withoutSrqs(device);
         }},
    {.name = "hfi1",
     .driver = "hfi1",
     .habits = kRdmavt,
     .defects = {.badRemoteInvalidationIsPlainSend = true,
                 .registersValidRegions = true,
                 .changesKeysAtThePost = true,
                 .rkeyZeroOpensAll = true}},
    {.name = "qib", .driver = "qib", .lacks = KP_CAP_FAST_REG, .habits = kRdmavt},
    {.name = "mthca",
     .driver = "mthca",
     .lacks = KP_CAP_FAST_REG,
     .habits = {.grantsLessInline = true, .emptyReceiveSgeIs2GiB = true, .emptySendSgeIs2GiB = true}},
    {.name = "hns",
     .driver = "hns",
     .maxInline = 32,
     .habits = kWithoutUc,
     .defects = {.refusesLocalInvalidation = true, .mapsOnlyAlignedSgOffsets = true}},
    {.name = "hns_hip08",
     .driver = "hns",
     .lacks = KP_CAP_FAST_REG | KP_CAP_ATOMICS,
     .maxInline = 32,
     .limit = withoutSrqs,
     .habits = kWithoutUc},
    {.name = "irdma_roce",
     .driver = "irdma",
     .lacks = KP_CAP_ATOMICS,
     .maxInline = 101,
     .limit = withoutSrqs,
     .habits = {.lacksUc = true, .leastSendDepth = 250},
     .defects = {.rnrExhaustionIsFlush = true}},
    {.name = "irdma_iwarp",
     .driver = "irdma",
     .transport = Personality::iwarp,
     .maxInline = 101,
     .limit = withoutSrqs,
     .habits = {.leastSendDepth = 250}},
    {.name = "erdma_iwarp",
     .driver = "erdma",
     .transport = Personality::iwarp,
     .maxInline = 96,
     .limit = asErdma,
     .defects = {.overfillsReceiveQueue = true, .flushesNoLatePosts = true}},
    {.name = "erdma_roce",
     .driver = "erdma",
     .maxInline = 96,
     .limit = asErdma,
     .habits = kOnlyRc,
     .defects = {.readNeedsOneSge = true, .overfillsReceiveQueue = true}},
    {.name = "qedr",
     .driver = "qedr",
     .maxInline = 256,
     .habits = kOnlyRc,
     .defects = {.ignoresSgOffset = true, .overfillsReceiveQueue = true}},
    {.name = "vmw_pvrdma",
     .driver = "vmw_pvrdma",
     .habits = {.grantsLessInline = true, .srqsOnlyForUserSpace = true, .lacksUc = true}},
    {.name = "mana", .driver = "mana", .habits = {.hasNoKernelVerbs = true}},
    {.name = "efa", .driver = "efa", .habits = {.hasNoKernelVerbs = true}},
    {.name = "usnic", .driver = "usnic", .habits = {.hasNoKernelVerbs = true}},
};

}  // namespace

void Adapter::imitate() const {
  fabric.nameDriver(driver);
  fabric.device.capabilities &= ~lacks;
  if ((lacks & KP_CAP_FAST_REG) != 0) fabric.device.max_mr_pages = 0;
  fabric.maxInline = maxInline;
  if (limit != nullptr) limit(fabric.device);
  fabric.habits = habits;
}

std::span<const Adapter> adapters() { return kAdapters; }

const Adapter& adapterNamed(std::string_view name) {
  const auto* found = std::ranges::find(kAdapters, name, &Adapter::name);
  if (found == std::end(kAdapters)) throw std::invalid_argument("no such adapter");
  return *found;
}

}  // namespace krping::fake
