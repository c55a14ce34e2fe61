// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the workloads say on their data connections, field by field. Two ends of one build would agree on any
// layout, so these tests read it without the workloads' own decoders.
#include "krping/base/wire.hpp"
#include "tests/unit/fabric/objects.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test::released {
namespace {

using testing::ElementsAre;

// Shows `see` each SEND of this length that the client of a passing run makes, while its keys are live.
void tapClient(const std::string& options, size_t length, const std::function<void(WireReader)>& see) {
  const World world;
  fabric.faults.onTransfer = [&](const fake::Transfer& transfer) {
    if (transfer.fromClient && transfer.opcode == KP_OP_SEND && transfer.data.size() == length)
      see(WireReader(transfer.data));
  };
  passingPair("", options);
}

// An address (8), an rkey (4) and a length (4). Gives the length, or 0 if the key does not open that address.
u64 advertisedLength(WireReader advert) {
  const u64 address = advert.take<u64>();
  const u32 rkey = advert.take<u32>();
  const fake::Key* key = fake::Key::find(rkey >> 8);
  const bool opens = key != nullptr && key->value == rkey && address - key->extent.iova < key->extent.length;
  return opens ? advert.take<u32>() : 0;
}

TEST(ReleasedWire, APingAdvertisesItsSourceAndItsSink) {
  std::vector<u64> lengths;
  tapClient("ping,count=1,size=300", 16, [&](WireReader sent) { lengths.push_back(advertisedLength(sent)); });
  EXPECT_THAT(lengths, ElementsAre(300, 300));
}

TEST(ReleasedWire, AnIoCommandHasItsBufferItsNumberItsDirectionAndAnAdvert) {
  for (const int reads : {0, 1}) {
    std::vector<std::array<u64, 4>> commands;
    tapClient(
        fmt::format("io,count=2,txdepth=2,size=300,validate,read_pct={}", 100 * reads), 29,
        [&](WireReader sent) {
          commands.push_back({sent.take<u32>(), sent.take<u64>(), sent.take<u8>(), advertisedLength(sent)});
        });
    EXPECT_THAT(commands, ElementsAre(ElementsAre(0, 0, reads, 300), ElementsAre(1, 1, reads, 300)));
  }
}

TEST(ReleasedWire, ValidatedWritesAreFollowedByTheirCount) {
  std::vector<u64> counts;
  tapClient("bw,op=write,count=3,txdepth=1,size=300,validate", 8,
            [&](WireReader sent) { counts.push_back(sent.take<u64>()); });
  EXPECT_THAT(counts, ElementsAre(1, 2, 3));
}

TEST(ReleasedWire, ChurnEndsWithTheCountOfItsAnswers) {
  std::vector<u64> counts;
  tapClient("churn,count=3,size=300", 8, [&](WireReader sent) { counts.push_back(sent.take<u64>()); });
  EXPECT_THAT(counts, ElementsAre(3));
}

}  // namespace
}  // namespace krping::test::released
