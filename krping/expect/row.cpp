// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/expect/row.hpp"

#include <krping/engine.h>

#include <algorithm>
#include <charconv>

#include "krping/base/glob.hpp"
#include "krping/command/value.hpp"

namespace krping::expect {
namespace {

constexpr std::array kActions{"xfail", "flaky", "skip", "pass", "suspect"};
constexpr u32 kVersionParts = 3;

// Takes MAJOR[.MINOR[.PATCH]] off the text, as one number. What it leaves out is `unsaid`.
std::optional<u64> takeVersion(std::string_view& text, u16 unsaid) {
  u64 version = 0;
  bool goesOn = true;
  for (u32 part = 0; part < kVersionParts; ++part) {
    u16 number = unsaid;
    if (goesOn) {
      if (part != 0) text.remove_prefix(1);
      const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
      if (error != std::errc{}) return {};
      text = {rest, text.end()};
      goesOn = text.starts_with('.');
    }
    version = version << 16 | number;
  }
  return version;
}

bool parseBound(std::string_view text, u16 unsaid, u64& bound) {
  if (text.empty()) return true;
  const std::optional<u64> version = takeVersion(text, unsaid);
  bound = version.value_or(0);
  return version && text.empty();
}

std::string_view takeWord(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line = trimmed(line.substr(word.size()));
  return word;
}

class Parser {
 public:
  Parser(u32 number, Row& row) : number_(number), row_(row) {}

  Status parse(std::string_view line) {
    if (line.contains('\0'))
      return fail(EINVAL, "line {}: it has a NUL byte: save the file as UTF-8, not as UTF-16", number_);
    std::array<std::string_view, 5> words;
    for (std::string_view& word : words) word = takeWord(line);
    if (words.back().empty())
      return fail(EINVAL,
                  "line {}: a row is DRIVER KERNELS CASES SYMPTOMS ACTION REASON, with spaces between",
                  number_);
    TRY(parseDrivers(words[0]));
    TRY(parseKernels(words[1]));
    TRY(parseCases(words[2]));
    TRY(parseSymptoms(words[3]));
    TRY(parseAction(words[4]));
    return parseReason(line);
  }

 private:
  Status parseDrivers(std::string_view word) {
    row_.drivers = word.substr(0, word.find(':'));
    if (row_.drivers.size() != word.size()) {
      const std::string_view where = word.substr(row_.drivers.size() + 1);
      row_.inKernel = sameWord(where, "kernel");
      row_.inUserSpace = sameWord(where, "user");
    }
    const auto fits = [](char letter) {
      letter = folded(letter);
      return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
             std::string_view("_+*?").contains(letter);
    };
    if (!row_.drivers.empty() && std::ranges::all_of(row_.drivers, fits) &&
        (row_.inKernel || row_.inUserSpace))
      return {};
    return fail(EINVAL, "line {}: a driver is like rxe, mlx4+mlx5, siw:user, siw:kernel or *, not '{}'",
                number_, word);
  }

  Status parseKernels(std::string_view word) {
    if (word == "*") return {};
    const size_t dash = word.find('-');
    const std::string_view newest = dash == std::string_view::npos ? word : word.substr(dash + 1);
    if (word != "-" && parseBound(word.substr(0, dash), 0, row_.oldestKernel) &&
        parseBound(newest, 0xffff, row_.newestKernel) && row_.oldestKernel <= row_.newestKernel)
      return {};
    return fail(EINVAL, "line {}: kernels are like 6.12, 6.1-6.12, 6.1.120-, -6.12 or *, not '{}'", number_,
                word);
  }

  Status parseCases(std::string_view word) {
    row_.cases = word;
    const auto fits = [](char letter) { return letter > ' ' && letter <= '~' && letter != '"'; };
    if (std::ranges::all_of(word, fits)) return {};
    return fail(EINVAL, "line {}: cases are like keys.stale.write, keys.*+rights or fr/fr=2, not '{}'",
                number_, word);
  }

  Status parseSymptoms(std::string_view list) {
    while (!list.empty()) {
      const std::string_view item = takeItem(list);
      const std::optional<Symptom> symptom = findSymptom(item);
      if (!symptom && item != "*")
        return fail(EINVAL, "line {}: '{}' is no symptom: a failure ends with its code, such as [accepted]",
                    number_, item);
      row_.symptoms |= symptom ? u64{1} << static_cast<u8>(*symptom) : ~u64{0};
    }
    return {};
  }

  Status parseAction(std::string_view word) {
    const auto* found =
        std::ranges::find_if(kActions, [&](const char* name) { return sameWord(word, name); });
    if (found == kActions.end())
      return fail(EINVAL, "line {}: the action is xfail, flaky, skip, pass or suspect, not '{}'", number_,
                  word);
    row_.action = static_cast<Action>(found - kActions.begin());
    return {};
  }

  // Without quotes it is the rest of the line. With them, a comment may follow.
  Status parseReason(std::string_view rest) {
    if (rest.starts_with('"')) {
      size_t close = rest.find('"', 1);
      const auto endsThere = [&] {
        const std::string_view after = trimmed(rest.substr(close + 1));
        return after.empty() || after.starts_with('#');
      };
      while (close != std::string_view::npos && !endsThere()) close = rest.find('"', close + 1);
      if (close == std::string_view::npos)
        return fail(EINVAL, "line {}: the reason opens a quote, and does not end by closing it", number_);
      rest = trimmed(rest.substr(1, close - 1));
    }
    row_.reason = rest;
    return rest.empty() ? fail(EINVAL, "line {}: a row ends with its reason", number_) : Status();
  }

  const u32 number_;
  Row& row_;
};

}  // namespace

bool Row::appliesTo(const Platform& platform) const {
  std::string_view release = platform.kernel;
  const u64 kernel = takeVersion(release, 0).value_or(0);
  return (platform.userSpace ? inUserSpace : inKernel) && kernel >= oldestKernel && kernel <= newestKernel &&
         matchesAny(drivers, platform.driver);
}

Status forEachRow(std::string_view text, FunctionRef<void(const Row&)> visit) {
  if (text.size() > KRPING_EXPECT_MAX)
    return fail(E2BIG, "expectations may have {} bytes, not {}", KRPING_EXPECT_MAX, text.size());
  for (u32 number = 1; !text.empty(); ++number) {
    // Not find_first_of(), which makes a call for each character: every run reads all the built-in rows.
    const auto endsLine = [](char letter) { return letter == '\r' || letter == '\n'; };
    const std::string_view whole(text.begin(), std::ranges::find_if(text, endsLine));
    text.remove_prefix(whole.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));

    // Files that were put together have a byte order mark at the start of each.
    const std::string_view line = withoutWrapping(whole);
    if (line.empty() || line.starts_with('#')) continue;
    Row row;
    TRY(Parser(number, row).parse(line));
    visit(row);
  }
  return {};
}

}  // namespace krping::expect
