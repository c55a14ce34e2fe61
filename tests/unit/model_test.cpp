// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// conform and stress hold a driver to the same rules.
#include "krping/model/refusal.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

Outcome runCase(const std::string& name) { return run("conform,addr=192.0.2.1,seed=1,only=" + name); }
Outcome runSteps(const std::string& name) {
  return run("stress,addr=192.0.2.1,seed=1,size=2k,count=300,only=stress." + name);
}

void reportStatusAs(kp_status right, kp_status wrong) {
  fabric.faults.onCompletion = [=](kp_wc& wc) {
    if (wc.status == right) wc.status = wrong;
    return true;
  };
}

TEST(Model, AnAtomicHasAByteLen) {
  const World world;
  fabric.defects.fetchesHaveNoLength = true;
  for (const std::string atomic : {"fetch_add", "compare_swap"}) {
    EXPECT_THAT(runCase("fields.byte_len." + atomic), Failed(EIO, "with byte_len 8, found 0"));
    EXPECT_THAT(runSteps(atomic), Failed(EIO, "completed with byte_len 0x0, not 0x8"));
  }
}

TEST(Model, ARefusalHasOneStatus) {
  struct Rule {
    const char* name;
    kp_status status;
  };
  const World world;
  for (const auto [name, status] : {Rule{"keys.stale.read", KP_WC_REM_ACCESS_ERR},
                                    {"keys.stale.send", KP_WC_REM_OP_ERR},
                                    {"atomics.misaligned", KP_WC_REM_INV_REQ_ERR}}) {
    for (const auto& [wrong, symptom] :
         {std::pair{KP_WC_RETRY_EXC_ERR, "retry_exc_err"}, {KP_WC_SUCCESS, "accepted"}}) {
      reportStatusAs(status, wrong);
      EXPECT_THAT(runCase(name), Reports("symptom", symptom)) << name;
      EXPECT_THAT(runSteps(name), Reports("symptom", symptom)) << name;
    }
  }
  reportStatusAs(KP_WC_REM_OP_ERR, KP_WC_RETRY_EXC_ERR);
  EXPECT_THAT(runCase("invalidate.posted_receive"), Reports("symptom", "retry_exc_err"));
}

TEST(Model, AReceiveThatIsRefusedCompletes) {
  const World world;
  fabric.faults.onCompletion = [](kp_wc& wc) { return wc.status != KP_WC_LOC_PROT_ERR; };
  EXPECT_THAT(runCase("keys.stale.send"), Reports("symptom", "timeout"));
  EXPECT_THAT(runSteps("keys.stale.send"), Reports("symptom", "timeout"));
}

TEST(Model, EvenOnIwarpASenderKnowsItsOwnBadKey) {
  const World world(Personality::iwarp);
  reportStatusAs(KP_WC_LOC_PROT_ERR, KP_WC_SUCCESS);
  EXPECT_THAT(runCase("keys.stale.source"), Reports("symptom", "accepted"));
  EXPECT_THAT(runSteps("keys.stale.source"), Reports("symptom", "accepted"));
}

// The fabric keeps its order, so this changes the engine's record of it.
void makeOvertake(kp_opcode earlier, kp_opcode later) {
  fabric.faults.onCompletion = [=, overtaken = std::optional<kp_wc>()](kp_wc& wc) mutable {
    if (wc.opcode == later && overtaken) cqeOf<TrackedWr>(*std::exchange(overtaken, {})).rank += 2;
    if (wc.opcode == earlier && wc.status == KP_WC_SUCCESS && cqeOf<Cqe>(wc).mayFail) overtaken = wc;
    return true;
  };
}

TEST(Model, AFencedWrDoesNotOvertakeARead) {
  const World world;
  makeOvertake(KP_OP_READ, KP_OP_WRITE);
  EXPECT_THAT(runCase("order.fence_protects_read"), Failed(EIO, "found a WRITE ahead of an earlier READ"));
}

TEST(Model, AReadOvertakesNothing) {
  const World world;
  makeOvertake(KP_OP_SEND, KP_OP_READ);
  EXPECT_THAT(runCase("rnr.neighbours.read"), Failed(EIO, "found a READ ahead of an earlier SEND"));
}

// Two SGEs at the flawed place, unless that is remote.
struct RefusedWr : model::Wr {
  RefusedWr(kp_opcode operation, model::Violation kind, model::Place place, u32 bytes) {
    useStorage(ranges, {});
    reset(operation);
    length = bytes;
    violation = kind;
    flawed = place;
    add(verb().source, {});
    if (place == verb().source && place != model::Place::remote) add(place, {});
    add(verb().sink, {});
    if (place == verb().sink && place != model::Place::remote) add(place, {});
  }

  std::array<model::MrRange, 3> ranges;
};

TEST(Model, ARefusedWrChangesOnlyWhatItMayHaveReached) {
  using enum model::Violation;
  using enum model::Place;
  using Reached = std::pair<size_t, size_t>;  // on InfiniBand and on iWARP
  const auto reached = [](const RefusedWr& wr) {
    return Reached{model::Refusal(wr, {.mtu = 1024}).sinksReached.size(),
                   model::Refusal(wr, {.capabilities = KP_CAP_IWARP, .mtu = 1024}).sinksReached.size()};
  };
  EXPECT_EQ(reached({KP_OP_WRITE, protection, remote, 4096}), Reached(0, 0));
  EXPECT_EQ(reached({KP_OP_WRITE, outOfBounds, remote, 4096}), Reached(0, 1));
  EXPECT_EQ(reached({KP_OP_READ, outOfBounds, remote, 4096}), Reached(0, 0));
  EXPECT_EQ(reached({KP_OP_WRITE, outOfBounds, local, 1024}), Reached(0, 0));
  EXPECT_EQ(reached({KP_OP_WRITE, protection, local, 1024}), Reached(0, 0));
  EXPECT_EQ(reached({KP_OP_WRITE, protection, local, 1025}), Reached(1, 1));
  EXPECT_EQ(reached({KP_OP_SEND, protection, receive, 64}), Reached(1, 1));

  RefusedWr send(KP_OP_SEND, outOfBounds, receive, 64);
  EXPECT_EQ(reached(send), Reached(2, 2));
  send.refusedAtThePost = true;
  EXPECT_EQ(reached(send), Reached(0, 0));
}

// A saved replay= line is of use only while this holds.
TEST(Model, ASeedKeepsItsSteps) {
  for (const auto& [personality, counts] : {std::pair{Personality::roce, "23 371887 544318 361064"},
                                            {Personality::iwarp, "20 339839 504402 582434"}}) {
    const World world(personality);
    const Outcome outcome = run("stress,addr=192.0.2.1,seed=1,size=9k,count=1000");
    EXPECT_EQ(fmt::format("{} {} {} {}", outcome["refusals"], outcome["send_bytes"], outcome["write_bytes"],
                          outcome["read_bytes"]),
              counts);
  }
}

}  // namespace
}  // namespace krping::test
