// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each real driver, as its source describes it. All that is legal passes, and each fault is named by few
// cases.
#include "tests/system/harness/workloads.hpp"
#include "tests/unit/fabric/adapters.hpp"
#include "tests/unit/harness/world.hpp"
#include "tools/krping/suites/ladder.hpp"

namespace krping::test {
namespace {

using fake::Adapter;
using fake::Defects;

constexpr const char* kConform = "conform,addr=192.0.2.1,seed=1,";

std::string briefly(const char* workload) { return fmt::format("{},count=12,txdepth=6", workload); }
std::string stress(u32 seed, const char* options = "") {
  return fmt::format("stress,addr=192.0.2.1,count=600,size=2k,seed={},{}", seed, options);
}

Outcome conform(const std::string& options = "", const std::string& rows = "") {
  const Outcome outcome = run(kConform + options, rows);
  forgiveMeantRefusals();
  return outcome;
}

// The steps of `krping check` that take a server and a client, by what came of them.
std::map<std::string, std::vector<std::string>> climbLadder(const std::string& rows = "") {
  std::map<std::string, std::vector<std::string>> steps;
  for (const tool::Rung& rung : tool::ladder({})) {
    if (rung.name == "conform" || rung.name == "stress") continue;
    for (const tool::Step& step : rung.steps) {
      const Outcome outcome =
          runPair(step.serverOptions, step.options + (rung.measures ? ",duration=20us" : ""), rows).client;
      steps[outcome["result"]].push_back(fmt::format("{}: {}", rung.idOf(step), outcome["reason"]));
    }
  }
  return steps;
}

struct Imitation : World {
  explicit Imitation(const Adapter& adapter, u32 features = KP_FEATURE_FAST_REG) : World(adapter.transport) {
    adapter.imitate();
    fabric.features = features;
    if (features == kUserSpace)
      fabric.habits.checksKeysAtThePost = fabric.habits.srqsOnlyForUserSpace = false;
  }
};

std::vector<const char*> adaptersWhere(bool kernelVerbs) {
  std::vector<const char*> names;
  for (const Adapter& adapter : fake::adapters())
    if (adapter.habits.hasNoKernelVerbs != kernelVerbs) names.push_back(adapter.name);
  return names;
}

class Legal : public testing::TestWithParam<const char*> {
 protected:
  static const Adapter& adapter() { return fake::adapterNamed(GetParam()); }
  static bool hasMrs() { return (adapter().lacks & KP_CAP_FAST_REG) == 0; }
  static bool hasSrqs() { return fabric.device.max_srq_wr != 0 && !fabric.habits.srqsOnlyForUserSpace; }
};

INSTANTIATE_TEST_SUITE_P(, Legal, testing::ValuesIn(adaptersWhere(true)),
                         [](const auto& info) { return info.param; });

TEST_P(Legal, EveryWorkloadPassesOrNamesWhatTheDeviceLacks) {
  const Imitation device(adapter());
  for (const Sample& sample : samplesFor(Sample::kAdapters)) {
    SCOPED_TRACE(sample.client);
    const bool sends = sample.needs == Sample::Needs::sends;
    const bool rkeys = sample.needs == Sample::Needs::rkeys;
    const bool possible = sends ? hasSrqs() || !std::string_view(sample.client).contains("srq") : hasMrs();
    const char* lack = sends ? "shared receive queue" : rkeys ? "mem_mode=dma" : "fast registration";
    const Pair pair = runPair("", briefly(sample.client));
    EXPECT_THAT(pair.client, possible ? Passed() : Failed(EOPNOTSUPP, lack));
    EXPECT_THAT(pair.server, possible ? Passed() : Not(Reports("result", "fail")));
    if (rkeys) passingPair("mem_mode=dma", briefly(sample.client) + ",mem_mode=dma");
  }
}

TEST(Ping, QuickOnesTakeTurnsWithMrsThatWereMappedTogether) {
  for (const char* options : {"", "server_inv", "read_inv", "local_dma_lkey", "qps=3"}) {
    SCOPED_TRACE(options);
    const Imitation device(fake::adapterNamed("cxgb4"));
    u64 mrs = 0;
    fabric.faults.onCall = [&](std::string_view call) {
      mrs += call == "kp_mr_allocate" ? 1 : 0;
      return false;
    };
    passingPair(options, fmt::format("count=100,{}", options));
    EXPECT_THAT(std::exchange(mrs, 0), AnyOf(45U, 48U));
    passingPair("", "count=100,validate");
    EXPECT_EQ(mrs, 3U);
  }
}

TEST_P(Legal, NoStepOfCheckFails) {
  const Imitation device(adapter());
  auto steps = climbLadder();
  EXPECT_THAT(steps["fail"], testing::IsEmpty());
  EXPECT_THAT(steps["pass"], testing::Contains("connect/send: "));
  if (hasMrs()) {
    EXPECT_THAT(steps["skip"], testing::Each(AnyOf(HasSubstr("read_inv"), HasSubstr("size=1m"))));
  } else {
    EXPECT_THAT(steps["skip"], testing::Each(HasSubstr("no fast registration")));
    EXPECT_GE(steps["pass"].size(), 8U);
  }
}

TEST_P(Legal, ConformPasses) {
  const Imitation device(adapter());
  const Outcome outcome = conform();
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("expected_failures", "0"), Reports("unexpected_passes", "0")));
  EXPECT_GT(outcome.number("passed"), hasMrs() ? 200U : 25U);
  if (hasMrs()) return;
  const Outcome opened = conform("mem_mode=dma");
  EXPECT_THAT(opened, Passed());
  EXPECT_GT(opened.number("passed"), 100U);
}

TEST_P(Legal, StressPasses) {
  const Imitation device(adapter());
  for (const char* options : {"", "poll", "mem_mode=dma"}) {
    const Outcome outcome = run(stress(1 + std::string_view(options).size(), options));
    EXPECT_THAT(outcome, AllOf(Passed(), Reports("expected_failures", "0"))) << options;
    EXPECT_GT(outcome.number("refusals"), 0U) << options;
  }
}

TEST_P(Legal, UserSpacePasses) {
  const Imitation device(adapter(), kUserSpace);
  for (const Sample& sample : samplesFor(Sample::kAdapters))
    if (sample.needs == Sample::Needs::rkeys) passingPair("", briefly(sample.client));
  EXPECT_THAT(conform(), Passed());
  EXPECT_THAT(run(stress(1)), Passed());
}

TEST(WithoutKernelVerbs, EachTestPointsToUserSpace) {
  for (const char* name : adaptersWhere(false)) {
    const Imitation device(fake::adapterNamed(name));
    for (const std::string& command : {server(), client(), std::string(kConform), stress(1)})
      EXPECT_THAT(run(command), AllOf(Failed(ENODEV, "no kernel verbs"), Failed(ENODEV, "--user")))
          << command;
  }
}

struct Finding {
  std::string name;
  std::string reason;
  std::string code;
};

// Each "not ok" follows a line "# NAME: REASON [CODE]".
std::vector<Finding> findingsOf(const Outcome& outcome) {
  std::vector<Finding> findings;
  std::istringstream report(outcome.report);
  for (std::string line, previous; std::getline(report, line); previous = line) {
    if (!line.starts_with("not ok")) continue;
    const size_t open = previous.rfind('[');
    findings.push_back(
        {line.substr(line.rfind(' ') + 1), previous, previous.substr(open + 1, previous.size() - open - 2)});
  }
  return findings;
}

struct Fault {
  const char* name;
  const char* adapter;
  bool Defects::* defect;
  const char* function;  // that each failure names
  size_t cases;          // that fail
  u32 features = KP_FEATURE_FAST_REG;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.name; }

#define FAULT(adapter, defect, ...) {#adapter "_" #defect, #adapter, &Defects::defect, __VA_ARGS__}
constexpr Fault kFaults[] = {
    FAULT(mlx5, localInvalidationIgnoresTag, "handle_local_inv", 1),
    FAULT(bnxt_re, inlineCarriesNothing, "bnxt_re_copy_wr_payload", 1),
    FAULT(bnxt_re, fetchesHaveNoLength, "bnxt_qplib_cq_process_req", 3),
    FAULT(bnxt_re, alwaysGrantsLocalWrite, "bnxt_qplib_post_send", 6),
    FAULT(bnxt_re, allocatesNoWindows, "bnxt_re_query_device", 2, kUserSpace),
    FAULT(cxgb4, losesSolicitedReceives, "__c4iw_poll_cq_one", 1),
    FAULT(cxgb4, dropsRdmaFences, "c4iw_post_send", 2),
    FAULT(cxgb4, allocatesNoWindows, "c4iw_query_device", 1, kUserSpace),
    FAULT(hfi1, rkeyZeroOpensAll, "rvt_rkey_ok", 1),
    FAULT(hfi1, registersValidRegions, "rvt_fast_reg_mr", 1),
    FAULT(hfi1, changesKeysAtThePost, "rvt_post_one_wr", 1),
    FAULT(hfi1, badRemoteInvalidationIsPlainSend, "hfi1_rc_rcv", 4),
    FAULT(erdma_iwarp, flushesNoLatePosts, "erdma_flush_worker", 1),
    FAULT(hns, refusesLocalInvalidation, "set_rc_opcode", 1),
    FAULT(hns, mapsOnlyAlignedSgOffsets, "hns_roce_map_mr_sg", 1),
    FAULT(irdma_roce, rnrExhaustionIsFlush, "irdma_set_flush_fields", 4),
    FAULT(erdma_iwarp, overfillsReceiveQueue, "erdma_post_recv_one", 1),
    FAULT(erdma_roce, readNeedsOneSge, "erdma_push_one_sqe", 2),
    FAULT(qedr, ignoresSgOffset, "qedr_map_mr_sg", 1),
    FAULT(qedr, overfillsReceiveQueue, "qedr_post_recv", 1),
};
#undef FAULT

// The rows that a user would write for these findings make everything green.
void expectGreenOnceExcused(const Adapter& adapter, const std::vector<Finding>& findings) {
  std::string rows;
  for (const Finding& finding : findings)
    rows += fmt::format("{} * {} {} xfail seen\n", adapter.driver, finding.name, finding.code);
  SCOPED_TRACE(rows);
  EXPECT_THAT(conform("strict", rows),
              AllOf(Passed(), Reports("expected_failures", std::to_string(findings.size()))));
  for (u32 seed = 1; seed <= 2; ++seed) EXPECT_THAT(run(stress(seed), rows), Passed());
  if (fabric.features == kUserSpace) return;
  // This one is the same test as the case keys.register_twice.
  EXPECT_THAT(climbLadder(rows)["fail"],
              testing::Each(testing::StartsWith(fabric.defects.registersValidRegions ? "fr/fr=2: " : "-")));
}

class Faulty : public testing::TestWithParam<Fault> {};
INSTANTIATE_TEST_SUITE_P(, Faulty, testing::ValuesIn(kFaults),
                         [](const auto& info) { return info.param.name; });

TEST_P(Faulty, FewCasesNameItAndTheRestStillRun) {
  const Fault& fault = GetParam();
  const Adapter& adapter = fake::adapterNamed(fault.adapter);
  ASSERT_TRUE(adapter.defects.*fault.defect);
  const Imitation device(adapter, fault.features);
  fabric.defects.*fault.defect = true;
  fabric.kernelRelease = "6.1.0";

  const Outcome outcome = conform();
  const std::vector<Finding> findings = findingsOf(outcome);
  EXPECT_THAT(outcome, Reports("result", "fail"));
  EXPECT_THAT(outcome.report, Not(HasSubstr("Bail out!")));
  EXPECT_EQ(findings.size(), fault.cases);
  // A failure spares the driver the few cases that could crash it, and those that need what has failed.
  EXPECT_GT(outcome.number("passed"), fault.features == kUserSpace ? 160U : 230U);
  for (const Finding& finding : findings)
    EXPECT_THAT(finding.reason,
                AllOf(HasSubstr("; the driver's source suggests this fault: "), HasSubstr(fault.function)));
  expectGreenOnceExcused(adapter, findings);
}

}  // namespace
}  // namespace krping::test
