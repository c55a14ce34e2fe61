// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The only file that knows JSON.
#include <krping/engine.h>

#include <nlohmann/json.hpp>

#include "tools/krping/results/module_report.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Only what we write keeps its keys in order: finding one then takes a search through them all.
using OrderedJson = nlohmann::ordered_json;
using Json = nlohmann::json;

constexpr const char* kFormat = "krping-results";
// Keys may be added within a version.
constexpr u64 kVersion = 1;
constexpr int kDeepest = 16;
constexpr size_t kLargestFile = size_t{64} * kMiB;

constexpr std::pair<const char*, std::string Case::*> kCaseTexts[] = {
    {"group", &Case::group},         {"name", &Case::name},         {"result", &Case::result},
    {"reason", &Case::reason},       {"expected", &Case::expected}, {"symptom", &Case::symptom},
    {"hint", &Case::hint},           {"command", &Case::command},   {"server_command", &Case::serverCommand},
    {"reproduce", &Case::reproduce}, {"series", &Case::series},     {"axis", &Case::axis},
    {"headline", &Case::headline},   {"code", &Case::code},         {"device", &Case::device},
    {"label", &Case::label},
};

constexpr std::pair<const char*, Strings Results::*> kLists[] = {{"points", &Results::points},
                                                                 {"only", &Results::only},
                                                                 {"skip", &Results::skip},
                                                                 {"with", &Results::with}};

std::string dump(const OrderedJson& json, int indent) {
  return json.dump(indent, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

OrderedJson encode(const Histogram& histogram) {
  OrderedJson buckets = OrderedJson::array();
  for (const Bucket& bucket : histogram) buckets.push_back({bucket.nanoseconds, bucket.count});
  return buckets;
}

OrderedJson encode(const Machine& machine) {
  OrderedJson json = OrderedJson::object();
  for (const auto& [key, value] : machine.facts) {
    const std::optional<u64> number = key == "mtu" || key == "port" ? toNumber(value) : std::nullopt;
    json[key] = number ? OrderedJson(*number) : OrderedJson(value);
  }
  return json;
}

OrderedJson encode(const Verdict& verdict) {
  OrderedJson json{{"name", verdict.name}, {"result", verdict.result}, {"reason", verdict.reason}};
  if (!verdict.expected.empty()) json["expected"] = verdict.expected;
  if (!verdict.symptom.empty()) json["symptom"] = verdict.symptom;
  if (!verdict.code.empty()) json["code"] = verdict.code;
  if (!verdict.evidence.empty()) json["evidence"] = verdict.evidence;
  return json;
}

OrderedJson encode(const Case& one) {
  OrderedJson json;
  for (const auto& [key, member] : kCaseTexts)
    if (!(one.*member).empty()) json[key] = one.*member;
  json["elapsed_ns"] = one.elapsed;
  if (!one.evidence.empty()) json["evidence"] = one.evidence;
  if (!one.counters.empty()) json["counters"] = one.counters;
  if (!one.series.empty()) json["at"] = one.at;
  if (!one.figures.empty()) json["figures"] = one.figures;
  if (!one.conditions.empty()) json["conditions"] = one.conditions;
  if (!one.histogram.empty()) json["histogram"] = encode(one.histogram);
  return json;
}

OrderedJson encode(const Report& report) {
  OrderedJson json = OrderedJson::object();
  for (const auto& [key, value] : report.values) {
    const bool isText =
        key.ends_with("device") || key == "command" || key == "cpus" || key.ends_with("reason");
    const std::optional<u64> number = isText ? std::nullopt : toNumber(value);
    json[key] = number ? OrderedJson(*number) : OrderedJson(value);
  }
  return json;
}

template <class T>
std::string dumpEach(const std::vector<T>& items) {
  OrderedJson json = OrderedJson::array();
  for (const T& item : items) json.push_back(encode(item));
  return dump(json, 1);
}

// What follows reads files that anybody may have written. It throws a Trouble, or a Json::exception.

const Json& member(const Json& object, const char* key, Json::value_t type, bool required = false) {
  static const Json kAbsent;
  if (!object.is_object()) throw Trouble("'{}' should be in an object", key);
  const Json& found = object.contains(key) ? object[key] : kAbsent;
  if (found.is_null() && required) throw Trouble("'{}' is missing", key);
  if (!found.is_null() && found.type() != type)
    throw Trouble("'{}' should be of type {}", key, Json(type).type_name());
  return found;
}

std::string textOf(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_number_float()) return fmt::format("{}", json.get<double>());  // 1500.0 is 1500
  return printable(json.is_string() ? json.get<std::string>() : json.dump());
}

std::string textIn(const Json& object, const char* key, bool required = false) {
  return textOf(member(object, key, Json::value_t::string, required));
}

// jq and spreadsheets may write 1000 as 1000.0 or 1e3.
u64 numberOf(const Json& json) {
  if (json.is_number_unsigned()) return json.get<u64>();
  if (json.is_number_float() && json >= 0 && json < 1e19) return static_cast<u64>(json.get<double>() + 0.5);
  throw Trouble("{} should be a number, and not negative", printable(json.dump().substr(0, 40)));
}

Samples samplesOf(const Json& json) {
  if (!json.is_array() || json.empty()) throw Trouble("a figure or a bucket should be a list of numbers");
  Samples samples;
  for (const Json& sample : json) samples.push_back(numberOf(sample));
  return samples;
}

std::string resultIn(const Json& object) {
  std::string result = textIn(object, "result", true);
  if (result != "pass" && result != "fail" && result != "skip" && result != "stopped")
    throw Trouble("'{}' is not pass, fail, skip or stopped", result);
  return result;
}

Machine decodeMachine(const Json& json) {
  Machine machine;
  for (const auto& fact : json.items()) machine.facts[printable(fact.key())] = textOf(fact.value());
  return machine;
}

Histogram decodeHistogram(const Json& json) {
  Histogram histogram;
  for (const Json& bucket : json) histogram.push_back({samplesOf(bucket).front(), samplesOf(bucket).back()});
  return histogram;
}

void decodeFigures(const Json& json, Case& one) {
  for (const auto& figure : member(json, "figures", Json::value_t::object).items())
    one.figures[printable(figure.key())] = samplesOf(figure.value());
}

// Without `group`, each case must name its own.
Case decodeCase(const Json& json, const std::string& group = "") {
  Case one;
  for (const auto& [key, text] : kCaseTexts)
    one.*text = textIn(json, key, text == &Case::name || (text == &Case::group && group.empty()));
  if (!group.empty()) one.group = group;
  one.result = resultIn(json);
  if (one.expected.empty()) one.expected = expectationIn(one.reason);  // as the first release saved it
  if (one.result != "pass") one.expected.clear();
  if (!one.expected.empty() && one.expected != "xfail" && one.expected != "xpass")
    throw Trouble("'{}' is not xfail or xpass", one.expected);
  if (json.contains("elapsed_ns")) one.elapsed = numberOf(json["elapsed_ns"]);
  if (json.contains("at")) one.at = numberOf(json["at"]);
  for (const Json& line : member(json, "evidence", Json::value_t::array))
    one.evidence.push_back(textOf(line));
  for (const auto& counter : member(json, "counters", Json::value_t::object).items())
    one.counters[printable(counter.key())] = numberOf(counter.value());
  one.conditions = decodeMachine(member(json, "conditions", Json::value_t::object)).facts;
  decodeFigures(json, one);
  one.histogram = decodeHistogram(member(json, "histogram", Json::value_t::array));
  return one;
}

Results decodeResults(const Json& json) {
  Results results{.kind = textIn(json, "kind"), .result = resultIn(json), .time = textIn(json, "time")};
  results.user = member(json, "user", Json::value_t::boolean) == true;
  results.everyDevice = member(json, "every_device", Json::value_t::boolean) == true;
  results.twoPorts = member(json, "two_ports", Json::value_t::boolean) == true;
  results.client = decodeMachine(member(json, "client", Json::value_t::object));
  results.server = decodeMachine(member(json, "server", Json::value_t::object));
  for (const Json& one : member(json, "cases", Json::value_t::array, true))
    results.cases.push_back(decodeCase(one));
  for (const auto& [key, list] : kLists)
    for (const Json& item : member(json, key, Json::value_t::array)) (results.*list).push_back(textOf(item));
  for (const Json& device : member(json, "devices", Json::value_t::array))
    results.devices.push_back(decodeMachine(device));
  for (const auto& floor : member(json, "floors", Json::value_t::object).items())
    results.floors[printable(floor.key())] = numberOf(floor.value());
  results.seed = toNumber(textIn(json, "seed"));
  // The first release did not save it.
  results.remote =
      member(json, "remote", Json::value_t::boolean) == true ||
      std::ranges::any_of(results.cases, [](const Case& one) { return one.name.starts_with(kRemotePrefix); });
  return results;
}

// What `krping run --json` prints.
Results decodeReport(const Json& json) {
  Report report;
  for (const auto& entry : json.items())
    if (entry.value().is_primitive()) report.values.emplace_back(entry.key(), textOf(entry.value()));
  Results results{.kind = "run", .result = resultIn(json), .cases = {caseOf(report)}};
  decodeFigures(json, results.cases[0]);
  results.cases[0].histogram = decodeHistogram(member(json, "lat_histogram", Json::value_t::array));
  if (!report.has("cases"))  // the first release left it a number if no case had ended
    for (const Json& one : member(json, "cases", Json::value_t::array))
      results.cases.push_back(decodeCase(one, "conform"));
  results.client.facts["device"] = report["device"];
  results.server.facts["addr"] = report["addr"];
  return results;
}

// The parser would tell a callback the depth, but with one it takes quadratic time.
bool nestsTooDeep(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size() && depth <= kDeepest; ++i) {
    if (text[i] == '\\')
      ++i;
    else if (text[i] == '"')
      quoted = !quoted;
    else if (!quoted)
      depth += (text[i] == '[' || text[i] == '{') - (text[i] == ']' || text[i] == '}');
  }
  return depth > kDeepest;
}

Json parseFile(const std::string& path, const std::string& text) {
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) throw UsageError("{}: the file is empty", path);
  if (text.substr(0, 4).contains('\0'))
    throw UsageError("{}: not UTF-8 text; is it UTF-16, or compressed?", path);
  if (nestsTooDeep(text)) throw UsageError("{}: not krping's results, which never nest so deep", path);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) throw UsageError("{}: the file is truncated", path);
    throw UsageError("{}: not JSON, at line {}; results come from --json, --save or the module", path,
                     1 + std::count(text.data(), text.data() + error.byte - 1, '\n'));
  } catch (const Json::exception& error) {
    throw UsageError("{}: not krping's results: {}", path, printable(error.what()));
  }
}

}  // namespace

std::string toJson(const Report& report, const Results& runs) {
  OrderedJson json = encode(report);
  if (report.has("lat_histogram")) json["lat_histogram"] = encode(report.histogram());
  if (report.has("lat_recent_ns")) json["lat_recent_ns"] = report.recent();
  if (!report.ktap.empty()) json["ktap"] = report.ktap;
  if (report.has("cases")) json["cases"] = OrderedJson::array();  // in place of their number
  for (const Verdict& verdict : std::span(runs.cases).subspan(1)) json["cases"].push_back(encode(verdict));
  if (report.has("runs") && !runs.cases[0].figures.empty()) json["figures"] = runs.cases[0].figures;
  if (!runs.floors.empty()) json["floors"] = runs.floors;
  return dump(json, -1);
}

std::string toJson(const Results& results) {
  OrderedJson json{{"format", kFormat},
                   {"version", kVersion},
                   {"krping", KRPING_VERSION},
                   {"kind", results.kind},
                   {"time", results.time},
                   {"result", results.result},
                   {"user", results.user},
                   {"remote", results.remote},
                   {"client", encode(results.client)},
                   {"server", encode(results.server)}};
  for (const auto& [key, list] : kLists)
    if (!(results.*list).empty()) json[key] = results.*list;
  for (const Machine& device : results.devices) json["devices"].push_back(encode(device));
  if (!results.floors.empty()) json["floors"] = results.floors;
  if (results.everyDevice) json["every_device"] = true;
  if (results.twoPorts) json["two_ports"] = true;
  if (results.seed) json["seed"] = std::to_string(*results.seed);  // jq would round a number of 64 bits
  if (!results.running.empty()) json["running"] = results.running;
  json["cases"] = OrderedJson::array();
  for (const Case& one : results.cases) json["cases"].push_back(encode(one));
  return dump(json, 1);
}

std::string toJson(const std::vector<Machine>& ports) { return dumpEach(ports); }

std::string toJson(const std::vector<Report>& reports) { return dumpEach(reports); }

std::string toJson(const Strings& names) { return dump(names, 1); }

Results loadResults(const std::string& path) {
  const std::string text = readFile(path, kLargestFile);
  if (isModulesReport(text)) return resultsOfReport(path, text);
  const Json json = parseFile(path, text);
  const bool saved = json.contains("format") && json["format"] == kFormat;
  const bool single = json.contains("command") && json.contains("result") &&
                      (json.contains("role") || json.contains("reason"));
  if (!saved && !single) throw UsageError("{}: JSON, but not krping's results", path);
  if (saved && (!json.contains("version") || json["version"] != kVersion))
    throw UsageError("{}: this krping reads version {} of the results format, not {}", path, kVersion,
                     printable(json.value("version", Json()).dump()));
  try {
    Results results = saved ? decodeResults(json) : decodeReport(json);
    results.file = printable(path);
    return results;
  } catch (const std::exception& error) {
    throw UsageError("{}: damaged results: {}", path, printable(error.what()));
  }
}

}  // namespace krping::tool
