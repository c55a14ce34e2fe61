// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/util/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

namespace krping::tool {
namespace {

bool gigabitsFirst = false;

std::string scaled(double value, std::span<const char* const> units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  return fmt::format("{:.{}f} {}", value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, units[unit]);
}

}  // namespace

Strings split(std::string_view text, char separator) {
  Strings pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end != 0) pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const Strings& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::optional<u64> toNumber(std::string_view text) {
  u64 number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return {};
  return number;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (const unsigned char byte : text) {
    if (byte >= ' ' && byte <= '~')
      safe += static_cast<char>(byte);
    else
      safe += fmt::format("\\x{:02x}", byte);
  }
  return safe;
}

std::string shellQuoted(std::string_view text) {
  const auto plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || std::string_view("%+,-./:=@_").contains(static_cast<char>(byte));
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string quoted = "'";
  for (const char character : text) quoted += character == '\'' ? "'\\''" : std::string(1, character);
  return quoted + "'";
}

std::string xmlEscaped(std::string_view text) {
  std::string escaped;
  for (const char character : printable(text)) {
    if (std::string_view("<>&\"'").contains(character))
      escaped += fmt::format("&#{};", static_cast<int>(character));
    else
      escaped += character;
  }
  return escaped;
}

std::string csvCell(std::string_view text) {
  std::string cell = printable(text);
  // A spreadsheet would take it for a formula.
  const size_t first = cell.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").contains(cell[first])) cell.insert(0, 1, '\'');
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char character : cell) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

std::string timeText(double nanoseconds) {
  static constexpr const char* kUnits[] = {"ns", "us", "ms", "s"};
  return scaled(nanoseconds, kUnits);
}

std::string byteRateText(double bytesPerSecond) {
  static constexpr const char* kUnits[] = {"B/s", "kB/s", "MB/s", "GB/s"};
  return scaled(bytesPerSecond, kUnits);
}

std::string gigabitsText(double bytesPerSecond) {
  const double gigabits = bytesPerSecond * 8 / 1e9;
  const int decimals = gigabits > 0 ? 2 - static_cast<int>(std::floor(std::log10(gigabits))) : 0;
  return fmt::format("{:.{}f} Gb/s", gigabits, std::max(decimals, 0));
}

std::string bandwidthText(double bytesPerSecond) {
  return gigabitsFirst ? gigabitsText(bytesPerSecond) : byteRateText(bytesPerSecond);
}

std::string bothBandwidthsText(double bytesPerSecond) {
  return fmt::format("{} ({})", bandwidthText(bytesPerSecond),
                     gigabitsFirst ? byteRateText(bytesPerSecond) : gigabitsText(bytesPerSecond));
}

void leadWithGigabits() { gigabitsFirst = true; }
bool gigabitsLead() { return gigabitsFirst; }

std::string rateText(double perSecond) {
  static constexpr const char* kUnits[] = {"op/s", "kop/s", "Mop/s"};
  return scaled(perSecond, kUnits);
}

std::string sizeText(u64 bytes) {
  if (bytes == 0 || bytes % kKiB != 0) return std::to_string(bytes);
  return bytes % kMiB == 0 ? fmt::format("{}m", bytes / kMiB) : fmt::format("{}k", bytes / kKiB);
}

std::string aligned(const std::vector<Strings>& rows) {
  constexpr size_t kWidest = 80;  // one long cell does not widen every row
  std::vector<size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], std::min(row[i].size(), kWidest));
  }
  std::string text;
  for (const Strings& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace krping::tool
