// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/axis.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "krping/command/value.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// As the engine prints it, so that a point has one name however it was typed.
std::string plainValue(const Option& option, std::string_view typed) {
  return valueIn(parseOptions(optionText(option, typed)), option);
}

std::vector<Axis::Value> amountsIn(const Option& option, const Strings& items) {
  std::set<u64> amounts;
  for (const std::string& item : items) {
    const size_t dots = item.find("..");
    const u64 first = parseValue(option, item.substr(0, dots));
    const u64 last = dots == std::string::npos ? first : parseValue(option, item.substr(dots + 2));
    if (last < first)
      throw UsageError("a range of {} goes upwards, and '{}' does not", option.name, printable(item));
    for (u64 amount = first; amount < last; amount += std::clamp<u64>(amount, 1, last - amount))
      amounts.insert(amount);
    amounts.insert(last);
  }
  std::vector<Axis::Value> values;
  for (const u64 amount : amounts) {
    Config config;
    option.set(config, amount);
    const bool isTest = option.kind == Kind::numberedTest;
    values.push_back({option.kind == Kind::bytes ? sizeText(amount)
                      : isTest                   ? std::to_string(amount)
                                                 : valueIn(config, option),
                      amount});
  }
  return values;
}

std::vector<Axis::Value> wordsIn(const Option& option, const Strings& items) {
  std::vector<Axis::Value> values;
  for (const std::string& item : items)
    if (std::string text = plainValue(option, item);
        std::ranges::count(values, text, &Axis::Value::text) == 0)
      values.push_back({std::move(text), values.size()});
  return values;
}

bool holdsAmounts(Kind kind) {
  return kind == Kind::number || kind == Kind::bytes || kind == Kind::time || kind == Kind::numberedTest;
}

Axis defaultAxis(const Config& given) {
  const char* sizes = given.transport == Transport::ud ? "2..4k" : "2..1m";
  return parseAxis(optionFor(Setting::size), isAtomic(given.op) ? std::to_string(kAtomicSize) : sizes);
}

}  // namespace

Axis parseAxis(const Option& option, const std::string& typed) {
  Strings items;
  for (const std::string& item : split(typed, ','))
    if (!trimmed(item).empty()) items.emplace_back(trimmed(item));
  if (items.empty()) throw UsageError("the sweep has no value of {}", option.name);
  const bool amounts = holdsAmounts(option.kind);
  return {&option, amounts, amounts ? amountsIn(option, items) : wordsIn(option, items)};
}

Axis parseAxis(const std::string& typed) {
  const size_t equals = std::min(typed.find('='), typed.size());
  std::string name(trimmed(typed.substr(0, equals)));
  std::ranges::replace(name, '-', '_');
  const Option* option = findOption(name);
  if (option == nullptr)
    throw UsageError("--over takes an option, and there is no '{}': see krping options", printable(name));
  if (const Option& general = optionFor(option->setting());
      option->kind == Kind::choice && general.kind == Kind::keyword)
    throw UsageError("{} is one value of {}: sweep over that", option->name, general.name);
  if (option->kind == Kind::choice || option->setting() == Setting::addr ||
      option->setting() == Setting::dryRun)
    throw UsageError("a sweep cannot be over {}", option->name);
  if (equals < typed.size()) return parseAxis(*option, typed.substr(equals + 1));
  if (option->kind == Kind::flag) return parseAxis(*option, "0,1");
  if (option->kind == Kind::keyword)
    return parseAxis(*option, join(split(option->keywords->listed.data(), '|'), ","));
  throw UsageError("--over {0} needs its values, as in {0}=A,B", option->name);
}

void settleAxes(std::vector<Axis>& axes, const Config& given) {
  if (axes.empty()) axes.push_back(defaultAxis(given));
  if (axes.size() > 2) throw UsageError("a sweep has one axis or two, not {}", axes.size());
  if (axes.size() == 2 && axes[0].option->setting() == axes[1].option->setting())
    throw UsageError("both axes of the sweep are {}", axes[0].option->name);
  for (const Axis& axis : axes) {
    std::string flag = axis.option->name;
    std::ranges::replace(flag, '_', '-');
    if (given.given(axis.option->setting()) && axis.option->kind != Kind::numberedTest)
      throw UsageError("the sweep is over {}, so it cannot also be given --{}", axis.option->name, flag);
  }
  std::ranges::stable_sort(axes, std::greater(), [](const Axis& axis) {
    return std::tuple(axis.option->setting() == Setting::size, axis.hasAmounts, axis.values.size());
  });
}

}  // namespace krping::tool
