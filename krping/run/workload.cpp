// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/workload.hpp"

#include "krping/command/command.hpp"

namespace krping {

Status checkBackend(const Config& config) {
  const bool kernelMode = config.memMode == MemMode::reg || config.memMode == MemMode::dma;
  if (kernelMode && !backendHas(KP_FEATURE_FAST_REG))
    return unsupported("mem_mode={} needs kernel verbs: use the module, or mem_mode=mr or mw",
                       nameOf(config.memMode));
  if (config.localDmaLkey && !backendHas(KP_FEATURE_FAST_REG))
    return unsupported("local_dma_lkey needs kernel verbs: use the module");
  if (config.memMode == MemMode::mw && config.role != Role::server && !backendHas(KP_FEATURE_MW))
    return unsupported("only user space can bind a memory window: run the client with krping --user");
  if (config.memMode == MemMode::mw && !workloadOf(config).uses(Setting::mwType))
    return unsupported("only ping binds memory windows: run {} with mem_mode=mr", nameOf(config.test));
  if (config.transport == Transport::dc && !backendHas(KP_FEATURE_DC))
    return unsupported("transport=dc needs krping --user on an mlx5 adapter");
  return {};
}

Status checkGlobs(const Selection& selection, NameLister forEachName, const char* example) {
  for (auto [option, list] : {std::pair{"only", selection.only}, {"skip", selection.skip}}) {
    while (!list.empty()) {
      const std::string_view glob = takeItem(list);
      bool matched = glob.empty();
      forEachName([&](std::string_view name) { matched = matched || matchesGlob(glob, name); });
      if (!matched)
        return fail(EINVAL, "{}={} matches no case: names are like {}, and * stands for anything", option,
                    glob, example);
    }
  }
  return {};
}

Status chooseKeys(Config& config, const Device& device) {
  if (config.serverInv) TRY(device.require(KP_OP_SEND_WITH_INV));
  if (config.memMode != MemMode::reg || workloadOf(config).defaults.memMode != MemMode::reg) return {};
  const Status invalidates = device.require(KP_OP_LOCAL_INV);
  if (config.given(Setting::memMode) || config.serverInv || config.readInv) return invalidates;
  if (!invalidates) config.memMode = MemMode::mr;
  return {};
}

QpAttr basicQpAttr(const Config& config, u32 inlineUpTo) {
  QpAttr attr;
  attr.cqMode = static_cast<kp_cq_mode>(config.cq);
  attr.inlineRequired = config.given(Setting::inlineBytes);
  attr.inlineBytes = attr.inlineRequired ? config.inlineBytes : inlineUpTo;
  return attr;
}

MemoryPolicy memoryPolicy(const Config& config) {
  return {.globalRkey = config.memMode == MemMode::dma, .localDmaLkey = config.localDmaLkey};
}

Route routeTo(const Config& config) {
  Route route{config.srcAddr, config.addr, config.port};
  if (config.given(Setting::tos)) route.tos = config.tos;
  return route;
}

}  // namespace krping
