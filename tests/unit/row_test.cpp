// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The text of an expectations file, and the rows that ship.
#include <filesystem>
#include <fstream>

#include "krping/conform/suite.hpp"
#include "krping/expect/expectations.hpp"
#include "krping/stress/walk.hpp"
#include "tests/unit/harness/property.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using expect::Row;
using testing::ElementsAre;
using testing::StartsWith;

// A line for each row, and then why the text was refused.
std::vector<std::string> read(std::string_view text) {
  std::vector<std::string> lines;
  const Status status = expect::forEachRow(text, [&](const Row& row) {
    lines.push_back(fmt::format("{} {} {}", row.drivers, row.cases, row.reason));
  });
  FixedText<400> why;
  if (!status) status.error().describe(why);
  if (!status) lines.emplace_back(why.view());
  return lines;
}

bool applies(const std::string& driverAndKernels, const expect::Platform& platform) {
  bool found = false;
  EXPECT_TRUE(expect::forEachRow(driverAndKernels + " * * skip why",
                                 [&](const Row& row) { found = row.appliesTo(platform); }));
  return found;
}

TEST(Rows, AreReadAsPeopleSaveThem) {
  for (const char* text : {"rxe * keys data xfail a # b", "\xef\xbb\xbfrxe * keys data xfail a # b\r\n",
                           "# note\n\n  \t\r\n\trxe\t*   keys  DATA  XFail \"a # b\"  # note\n",
                           "# note\rrxe * keys data xfail a # b \r",
                           "# one file\n\xef\xbb\xbfrxe * keys data xfail \"a # b\"\n"})
    EXPECT_THAT(read(text), ElementsAre("rxe keys a # b")) << text;
}

TEST(Rows, ABadOneIsRefusedWithItsLineAndItsFault) {
  using namespace std::string_literals;
  const std::pair<std::string, const char*> kBad[] = {
      {"rxe * keys xfail", "a row is DRIVER KERNELS"},
      {"rxe,siw * keys data xfail why", "not 'rxe,siw'"},
      {"rxe:both * keys data xfail why", "not 'rxe:both'"},
      {"rxe 6.x keys data xfail why", "not '6.x'"},
      {"rxe 6.12-6.1 keys data xfail why", "not '6.12-6.1'"},
      {"rxe * \"keys\" data xfail why", "cases are like"},
      {"rxe * keys data+mismatch xfail why", "'mismatch' is no symptom"},
      {"rxe * keys data ignore why", "not 'ignore'"},
      {"rxe * keys data xfail", "ends with its reason"},
      {"rxe * keys data xfail \"why", "opens a quote"},
      {"r\0x\0e\0"s, "UTF-16"},
  };
  for (const auto& [row, fault] : kBad)
    EXPECT_THAT(read("# note\r\n\r\n" + row), ElementsAre(AllOf(StartsWith("line 3: "), HasSubstr(fault))));
  EXPECT_THAT(read(std::string(KRPING_EXPECT_MAX, '\n')), testing::IsEmpty());
  EXPECT_THAT(read(std::string(KRPING_EXPECT_MAX + 1, '\n')),
              ElementsAre(HasSubstr("may have 262144 bytes")));
}

TEST(Rows, ApplyToTheirDriversAndKernels) {
  const expect::Platform debian{"rxe", "6.12.57+deb12-amd64"};
  for (const char* head :
       {"rxe *", "* *", "siw+RXE 6.12", "rxe:kernel 6", "r?e 6.1-6.12", "rxe 6.12.57-", "rxe -6.12.57"})
    EXPECT_TRUE(applies(head, debian)) << head;
  for (const char* head :
       {"siw *", "rx *", "rxe:user *", "rxe 6.1", "rxe 6.13-", "rxe -6.12.56", "rxe 6.12.58-7"})
    EXPECT_FALSE(applies(head, debian)) << head;
  EXPECT_TRUE(applies("rxe:user 6.13", {"rxe", "6.13.0-rc1", true}));
}

TEST(Rows, AnyTextIsReadOrRefusedInPrintableWords) {
  static constexpr std::array kPieces{
      "rxe", " * ", " ", "6.1-", "keys",         "+",           " data ", "xfail ",         "\"", "#",
      "\r",  "\n",  ":", "\x1b", "\xef\xbb\xbf", "99999999999", ".",      "rxe * a * skip "};
  expectAlways([] {
    std::string text;
    for (u64 count = below(12); count != 0; --count) text += kPieces[below(kPieces.size())];
    const Status status = expect::forEachRow(text, [](const Row& row) { RC_ASSERT(!row.reason.empty()); });
    if (status) return;
    const std::string why = read(text).back();
    RC_ASSERT(why.starts_with("line "));
    RC_ASSERT(std::ranges::all_of(why, [](char letter) { return letter >= ' ' && letter <= '~'; }));
  });
}

TEST(ShippedRows, EveryFileIsBuiltIn) {
  size_t bytes = 0;
  const auto folder = std::filesystem::path(__FILE__).parent_path() / "../../expectations";
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string text = (std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str();
    EXPECT_TRUE(expect::builtInRows().contains(text) && text.ends_with('\n')) << entry.path();
    bytes += text.size();
  }
  EXPECT_EQ(bytes, expect::builtInRows().size());
}

TEST(ShippedRows, NameRealCasesAndExcuseOnlyWhatWasSeen) {
  EXPECT_TRUE(expect::forEachRow(expect::builtInRows(), [](const Row& row) {
    if (row.action != expect::Action::skip) {
      EXPECT_EQ(row.action != expect::Action::suspect, row.drivers == "rxe" || row.drivers == "siw")
          << row.reason;
    }
    for (std::string_view rest = row.cases; !rest.empty();) {
      const std::string_view glob = takeItem(rest);
      bool named = glob.starts_with("quirk.") || glob.contains('/');
      const auto look = [&](std::string_view name) { named |= matchesGlob(glob, name); };
      forEachConformanceCase(look);
      forEachStressCase(look);
      EXPECT_TRUE(named) << glob;
    }
  }));
}

}  // namespace
}  // namespace krping::test
