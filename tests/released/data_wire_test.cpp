// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the workloads say on their data connections, byte by byte. Two ends of one build would agree on any
// layout, so these tests read it without the engine's help.
#include "tests/unit/fabric/objects.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test::released {
namespace {

using testing::ElementsAre;

u64 bigEndian(ConstBytes bytes) {
  u64 value = 0;
  for (const u8 byte : bytes) value = value << 8 | byte;
  return value;
}

// Shows `see` each SEND of this length that the client of a passing run makes, while its keys are live.
void tapClient(const std::string& options, size_t length, const std::function<void(ConstBytes)>& see) {
  const World world;
  fabric.faults.onTransfer = [&](const fake::Transfer& transfer) {
    if (transfer.fromClient && transfer.opcode == KP_OP_SEND && transfer.data.size() == length)
      see(transfer.data);
  };
  passingPair("", options);
}

// An address (8), an rkey (4) and a length (4). Gives the length, or 0 if the key does not open that address.
u64 advertisedLength(ConstBytes advert) {
  const u64 address = bigEndian(advert.first(8));
  const auto rkey = static_cast<u32>(bigEndian(advert.subspan(8, 4)));
  const fake::Key* key = fake::Key::find(rkey >> 8);
  const bool opens = key != nullptr && key->value == rkey && address - key->extent.iova < key->extent.length;
  return opens ? bigEndian(advert.subspan(12)) : 0;
}

TEST(ReleasedWire, APingAdvertisesItsSourceAndItsSink) {
  std::vector<u64> lengths;
  tapClient("ping,count=1,size=300", 16, [&](ConstBytes sent) { lengths.push_back(advertisedLength(sent)); });
  EXPECT_THAT(lengths, ElementsAre(300, 300));
}

TEST(ReleasedWire, AnIoCommandHasItsBufferItsNumberItsDirectionAndAnAdvert) {
  for (const int reads : {0, 1}) {
    std::vector<std::array<u64, 4>> commands;
    tapClient(fmt::format("io,count=2,txdepth=2,size=300,validate,read_pct={}", 100 * reads), 29,
              [&](ConstBytes sent) {
                commands.push_back({bigEndian(sent.first(4)), bigEndian(sent.subspan(4, 8)), sent[12],
                                    advertisedLength(sent.subspan(13))});
              });
    EXPECT_THAT(commands, ElementsAre(ElementsAre(0, 0, reads, 300), ElementsAre(1, 1, reads, 300)));
  }
}

TEST(ReleasedWire, ValidatedWritesAreFollowedByTheirCount) {
  std::vector<u64> counts;
  tapClient("bw,op=write,count=3,txdepth=1,size=300,validate", 8,
            [&](ConstBytes sent) { counts.push_back(bigEndian(sent)); });
  EXPECT_THAT(counts, ElementsAre(1, 2, 3));
}

TEST(ReleasedWire, ChurnEndsWithTheCountOfItsAnswers) {
  std::vector<u64> counts;
  tapClient("churn,count=3,size=300", 8, [&](ConstBytes sent) { counts.push_back(bigEndian(sent)); });
  EXPECT_THAT(counts, ElementsAre(3));
}

}  // namespace
}  // namespace krping::test::released
