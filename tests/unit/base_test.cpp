// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <gmock/gmock.h>

#include "krping/base/math.hpp"
#include "krping/base/owned.hpp"
#include "krping/base/wire.hpp"
#include "krping/verbs/pattern.hpp"

namespace krping {
namespace {

using testing::ElementsAre;

template <class... Args>
std::string printed(Format<sizeof...(Args)> format, Args... args) {
  FixedText<256> text;
  text.print(format, args...);
  return text.c_str();
}

std::string described(const Status& status) {
  FixedText<256> text;
  status.error().describe(text);
  return text.c_str();
}

TEST(Text, PrintsTheExtremeNumbers) {
  EXPECT_EQ(printed("{} {} {x}", INT64_MIN, UINT64_MAX, UINT64_MAX),
            "-9223372036854775808 18446744073709551615 0xffffffffffffffff");
}

TEST(Text, PrintsATimeInTheLargestUnitThatDividesIt) {
  EXPECT_EQ(printed("{t} {t} {t} {t} {t}", 0, 2 * kSecond, 1500 * kMillisecond, 1001 * kMicrosecond, 1001),
            "0s 2s 1500ms 1001us 1001ns");
}

TEST(Text, AStringCanNeitherForgeALineNorAddAPlaceholder) {
  EXPECT_EQ(printed("{} {}", std::string_view("a\nresult=pass\0\x1b\xff{}", 18), 7),
            "a\\x0aresult=pass\\x00\\x1b\\xff{} 7");
}

TEST(Text, CountsWhatDoesNotFit) {
  FixedText<5> text;
  text.print("{}-{}", 123, "456");
  EXPECT_STREQ(text.c_str(), "123-");
  EXPECT_EQ(text.wanted(), 7U);

  TextWriter nowhere({});
  nowhere.print("{}", 123);
  EXPECT_EQ(nowhere.view(), "");
  EXPECT_EQ(nowhere.wanted(), 3U);
}

TEST(Error, KeepsEachKindOfArgument) {
  const Status status = fail(EIO, "{} {} {x} {t} {}", "READ", -5, 255U, kSecond, std::string_view());
  EXPECT_EQ(status.error().code(), EIO);
  EXPECT_EQ(described(status), "READ -5 0xff 1s ");
}

TEST(Error, ADriversEinvalDoesNotReadAsABadCommand) {
  const Status status = checkCall(-EINVAL, "create_qp");
  EXPECT_EQ(status.error().code(), EIO);
  EXPECT_EQ(described(status), "create_qp returned EINVAL (-22)");
  EXPECT_EQ(checkCall(-ENETUNREACH, "").error().code(), EHOSTUNREACH);
  EXPECT_TRUE(checkCall(0, ""));
}

TEST(Error, NamesAnyErrnoThatTheHostKnows) {
  EXPECT_EQ(described(checkCall(-EOVERFLOW, "post")), "post returned EOVERFLOW (-75)");
  EXPECT_EQ(described(checkCall(-4000, "post")), "post returned errno (-4000)");
}

TEST(Error, EveryShortageIsEnomemAndKeepsItsName) {
  for (const int code : {ENOMEM, ENOBUFS, ENFILE, EMFILE}) {
    const Status status = checkCall(-code, "create_qp");
    EXPECT_EQ(status.error().code(), ENOMEM);
    EXPECT_EQ(described(status), printed("create_qp returned {} (-{})", strerrorname_np(code), code));
  }
}

TEST(Math, AWeekAt800GbpsKeepsItsRate) {
  constexpr u64 kBytesPerSecond = 100'000'000'000;
  constexpr u64 kWeek = u64{7} * 24 * 60 * 60;
  EXPECT_EQ(perSecond(kBytesPerSecond * kWeek, kWeek * kSecond), kBytesPerSecond);
  EXPECT_EQ(perSecond(kBytesPerSecond * kWeek - 1, kWeek * kSecond), kBytesPerSecond - 1);
}

TEST(Math, DividesAsTheCompilerDoes) {
  Random random(1);
  for (int round = 0; round < 10000; ++round) {
    const u128 dividend = (u128{random.next()} << 64 | random.next()) >> random.below(128);
    const u64 divisor = std::max<u64>(random.next() >> random.below(64), 1);
    ASSERT_EQ(divide(dividend, divisor), static_cast<u64>(std::min<u128>(dividend / divisor, UINT64_MAX)));
  }
  EXPECT_EQ(divide(1, 0), 0U);
}

TEST(Math, SharesAddUp) {
  EXPECT_THAT((std::array{share(11, 3, 0), share(11, 3, 1), share(11, 3, 2)}), ElementsAre(4, 4, 3));
}

// Saved seeds depend on it. These are SplitMix64's published values.
TEST(Math, ASeedMeansTheSameInEveryRelease) {
  Random random(1234567);
  EXPECT_EQ(random.next(), 6457827717110365317U);
  EXPECT_EQ(random.next(), 3203168211198807973U);
}

TEST(Wire, IsBigEndianAndStopsAtTheEnd) {
  std::array<u8, 7> storage{};
  WireWriter writer(storage);
  writer.put(u16{0x0102});
  writer.put(u64{0x030405060708090a});
  EXPECT_THAT(storage, ElementsAre(1, 2, 3, 4, 5, 6, 7));

  WireReader reader(storage);
  EXPECT_EQ(reader.take<u32>(), 0x01020304U);
  EXPECT_FALSE(reader.truncated());
  EXPECT_EQ(reader.take<u32>(), 0U);
  EXPECT_TRUE(reader.truncated());
  EXPECT_TRUE(reader.atEnd());
}

TEST(List, GoesOnAfterItsLastElementIsRemoved) {
  struct Node {
    int value;
    Node* next;
  };
  List<Node> list;
  list.push(std::make_unique<Node>(1));
  list.remove(list.push(std::make_unique<Node>(2)));
  list.push(std::make_unique<Node>(3));
  EXPECT_EQ(list.pop()->value, 1);
  EXPECT_EQ(list.pop()->value, 3);
  EXPECT_EQ(list.pop(), nullptr);
}

TEST(Pattern, FindsEveryWrongByteAndHasNoZero) {
  const Pattern pattern(1, 2, 3);
  std::array<u8, 29> bytes{};
  pattern.fill(bytes);
  EXPECT_TRUE(pattern.check(bytes, 3));
  EXPECT_FALSE(Pattern(1, 2, 4).matches(bytes));
  EXPECT_FALSE(Pattern(1, 3, 3).matches(bytes));
  for (size_t offset = 0; offset < bytes.size(); ++offset) {
    const u8 right = std::exchange(bytes[offset], 0);
    const Status status = pattern.check(bytes, 3);
    ASSERT_FALSE(status);
    EXPECT_THAT(described(status),
                testing::HasSubstr(printed("iteration 3 at offset {}: expected {x}", offset, right)));
    bytes[offset] = right;
  }
}

}  // namespace
}  // namespace krping
