// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Saved results as one HTML page that needs nothing else. It is well-formed XML too.
#include <algorithm>
#include <set>

#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/results/charts.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/suites/cause.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

using Files = std::vector<Results>;

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"/><title>krping report</title>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"/>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 75em; margin: 1.5em auto; padding: 0 1em }
h1, h2, h3 { margin: .9em 0 .4em }
h3 { font-size: 1em }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { text-align: left; vertical-align: top; padding: .25em .7em; border-bottom: 1px solid #ddd }
code { font-size: .9em; overflow-wrap: anywhere }
pre { font-size: .85em; margin: .3em 0; white-space: pre-wrap }
.pass, .fail, .skip, .stopped, .xfail, .xpass { padding: .1em .5em; border-radius: .3em; display: inline-block; margin: .1em 0 }
.pass { background: #d9f2df; color: #0b5423 }
.fail { background: #b3261e; color: #fff }
.skip, .stopped { background: #f6ecc8; color: #5d4a00 }
.xfail, .xpass { background: #dde7f7; color: #173a73 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(22em, 1fr)); gap: 0 1.5em }
figure { margin: 0 }
figcaption span { display: inline-block; margin-right: 1em; font-size: .85em }
figcaption i { display: inline-block; width: 1.4em; margin-right: .4em; vertical-align: middle }
summary { cursor: pointer; margin: .4em 0 }
</style></head><body>
<h1>krping report</h1>
)";

// The only place where text becomes markup.
std::string element(const char* name, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", name, xmlEscaped(text));
}
std::string badge(std::string_view result, std::string_view text) {
  return fmt::format(R"(<span class="{0}" title="{0}">{1}</span>)", xmlEscaped(result), xmlEscaped(text));
}

std::string headings(const Strings& titles) {
  std::string row = "<tr>";
  for (const std::string& title : titles) row += element("th", title);
  return row + "</tr>\n";
}

std::string headlineOf(const Case& one) {
  return one.figures.contains(one.headline)
             ? fullFigureText(one.headline, static_cast<double>(one.figure(one.headline)))
             : "";
}

std::string groupBadges(const Results& results) {
  Strings badges;
  for (const auto& group : results.groups())
    badges.push_back(badge(Tally(group).result(), group[0].fullGroup()));
  return join(badges, " ");
}

std::string verdicts(const Files& files) {
  std::string html =
      "<h2>Verdicts</h2>\n<table>" + headings({"Result", "File", "From", "To", "Tests", "Cases"});
  for (const Results& results : files)
    html += fmt::format("<tr><td>{}</td>{}{}{}<td>{}</td>{}</tr>\n", badge(results.result, results.result),
                        element("td", results.file), element("td", results.client.summary()),
                        element("td", results.server["addr"]), groupBadges(results),
                        element("td", results.tally().text()));
  return html + "</table>\n";
}

std::string casesLike(const Cause& cause) {
  if (cause.others.empty()) return {};
  std::string html =
      "<details>" + element("summary", fmt::format("and {} more like it", cause.others.size()));
  for (const Case* one : cause.others) html += element("div", one->id());
  return html + "</details>";
}

std::string evidenceOf(const Case& one) {
  const std::string counters =
      one.counters.empty() ? "" : element("div", "Counters that moved: " + countersText(one.counters));
  if (one.evidence.empty()) return counters;
  Strings lines;
  for (const std::string& line : one.evidence) lines.push_back(xmlEscaped(line));
  return fmt::format("{}<details><summary>Evidence</summary><pre>{}</pre></details>", counters,
                     join(lines, "\n"));
}

std::string failures(const Files& files) {
  std::string rows;
  for (const Results& results : files) {
    for (const Cause& cause : causesOf(results.cases)) {
      const Case& one = *cause.first;
      rows +=
          fmt::format("<tr>{}<td>{}{}</td><td>{}{}<br/>{}{}</td></tr>\n", element("td", results.file),
                      element("span", one.id()), casesLike(cause), element("b", one.seen()),
                      one.hint.empty() ? "" : "<br/>" + element("span", "Look at: " + one.hint),
                      element("code", one.reproduce.empty() ? one.command : one.reproduce), evidenceOf(one));
    }
  }
  return rows.empty() ? ""
                      : "<h2>Failures</h2>\n<table id=\"failures\">" + headings({"File", "Case", "Why"}) +
                            rows + "</table>\n";
}

std::string knownFaults(const Files& files) {
  std::string rows;
  for (const Results& results : files)
    for (const Case& one : results.cases)
      if (!one.expected.empty())
        rows +=
            fmt::format("<tr>{}{}<td>{}<br/>{}</td></tr>\n", element("td", results.file),
                        element("td", one.id()), element("span", one.reason), element("code", one.seen()));
  if (rows.empty()) return {};
  return "<h2>Known faults</h2>\n<table id=\"known\">" + headings({"File", "Case", "Fault"}) + rows +
         "</table>\n";
}

std::string cellBeside(const Case* one, const Case* old) {
  if (one == nullptr) return "<td>-</td>";
  std::string text = headlineOf(*one);
  if (old != nullptr && old != one && old->figure(one->headline) != 0 && !text.empty())
    text += fmt::format(" ({:+.0f}%)", 100 * (static_cast<double>(one->figure(one->headline)) /
                                                  static_cast<double>(old->figure(one->headline)) -
                                              1));
  return fmt::format("<td>{} {}</td>", badge(one->outcome(), one->outcome()), xmlEscaped(text));
}

// The first file, and those that repeat some of its cases. A row is a figure, or an outcome that has changed.
std::string oldBesideNew(const Files& files) {
  constexpr size_t kMostColumns = 8;
  std::vector<std::map<std::string, const Case*>> columns;
  Strings titles{"Case"}, ids;
  std::set<std::string> listed;
  for (const Results& results : files) {
    std::map<std::string, const Case*> cases;
    for (const Case& one : results.cases) cases.emplace(one.id(), &one);
    const auto repeats = [&](const auto& entry) {
      return columns.empty() || columns[0].contains(entry.first);
    };
    if (columns.size() == kMostColumns || std::ranges::none_of(cases, repeats)) continue;
    for (const Case& one : results.cases)
      if (listed.insert(one.id()).second) ids.push_back(one.id());
    columns.push_back(std::move(cases));
    titles.push_back(results.file);
  }
  if (columns.size() < 2) return {};

  std::string changed, measured;
  for (const std::string& id : ids) {
    const auto caseIn = [&](const auto& column) { return column.contains(id) ? column.at(id) : nullptr; };
    const Case* old = caseIn(columns[0]);
    std::string row = "<tr>" + element("td", id);
    bool same = old != nullptr;
    for (const auto& column : columns) {
      const Case* one = caseIn(column);
      row += cellBeside(one, old);
      same = same && one != nullptr && one->outcome() == old->outcome();
    }
    if (!same || !headlineOf(*old).empty()) (same ? measured : changed) += row + "</tr>\n";
  }
  return fmt::format("<h2>Old beside new</h2>\n{}<table id=\"beside\">{}{}{}</table>\n",
                     changed.empty() ? element("p", "No outcome has changed.") : "", headings(titles),
                     changed, measured);
}

// The verdict, and of the first series the best latency or rate.
std::string matrixCell(const Results& results) {
  const Case* best = nullptr;
  u64 bestFigure = 0;
  for (const Case& one : results.cases) {
    if (!one.figures.contains(one.headline) || (best != nullptr && one.series != best->series)) continue;
    const u64 figure = one.figure(one.headline);
    if (best != nullptr && (figure < bestFigure) != one.headline.ends_with("_ns")) continue;
    best = &one;
    bestFigure = figure;
  }
  return badge(results.result,
               best == nullptr ? results.result
                               : fmt::format("{}: {} {}", results.result, best->series,
                                             figureText(best->headline, static_cast<double>(bestFigure))));
}

std::string matrix(const Files& files) {
  // A server that was not ours to start is known only by its address, until it turns up as a client.
  std::map<std::string, std::string> names;
  for (const Results& results : files)
    for (const Machine* machine : {&results.client, &results.server})
      if (!(*machine)["host"].empty()) names[(*machine)["addr"]] = (*machine)["host"];

  std::set<std::string> hosts;
  std::map<std::pair<std::string, std::string>, Strings> cells;
  for (const Results& results : files) {
    const std::string address = results.server["addr"];
    const std::string from = results.client["host"];
    const std::string to = !results.server["host"].empty() ? results.server["host"]
                           : names.contains(address)       ? names[address]
                                                           : address;
    if (from.empty()) continue;
    hosts.insert({from, to});
    cells[{from, to}].push_back(matrixCell(results));
  }
  if (cells.size() < 2) return {};

  Strings titles{"From \\ to"};
  titles.insert(titles.end(), hosts.begin(), hosts.end());
  std::string html = "<h2>Host by host</h2>\n<table id=\"matrix\">" + headings(titles);
  for (const std::string& from : hosts) {
    html += "<tr>" + element("th", from);
    for (const std::string& to : hosts) html += fmt::format("<td>{}</td>", join(cells[{from, to}], "<br/>"));
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

std::string figures(const Files& files) try {
  const std::string html = drawCharts(files);
  return html.empty() ? "" : "<h2>Figures</h2>\n<div class=\"charts\">" + html + "</div>\n";
} catch (const Trouble& trouble) {
  const std::string why = fmt::format("the page has no charts: {}", trouble.what());
  warn(why);
  return "<h2>Figures</h2>\n" + element("p", why);
}

// What was measured beside the headline, and under which conditions.
std::string asideOf(const Case& one) {
  Strings parts;
  for (const auto& [key, words] : {std::pair{"peer_bytes_per_sec", "the other direction"},
                                   {"cpu_ns_per_op", "CPU for each operation"},
                                   {"peer_cpu_ns_per_op", "at the peer"},
                                   {"lost_msgs", "messages lost"}})
    if (one.figures.contains(key))
      parts.push_back(fmt::format("{} {}", words, fullFigureText(key, static_cast<double>(one.figure(key)))));
  return (parts.empty() ? "" : element("div", join(parts, ", "))) +
         (one.conditions.empty() ? "" : element("div", conditionsText(one.conditions)));
}

std::string floorsOf(const Results& results) {
  Strings parts;
  for (const auto& [key, limit] : results.floors)
    parts.push_back(key + ' ' + fullFigureText(key, static_cast<double>(limit)));
  return parts.empty() ? "" : element("p", "Floors: " + join(parts, ", "));
}

std::string details(const Results& results) {
  std::string html = fmt::format(
      "<details>{}\n<table>",
      element("summary", fmt::format("{}: {}; {}", results.file, results.tally().text(), results.time)));
  Strings titles{"", "Client", "Server"};
  std::vector<Machine> machines{results.client, results.server};
  if (!results.devices.empty()) {
    machines = results.devices;
    titles.resize(1);
    for (const Machine& device : machines) titles.push_back(device.portName());
  }
  html += headings(titles);
  for (const char* fact : {"host", "addr", "kernel", "device", "driver", "driver_version", "firmware",
                           "link_layer", "rate", "mtu"}) {
    html += "<tr>" + element("th", fact);
    for (const Machine& machine : machines) html += element("td", machine[fact]);
    html += "</tr>\n";
  }
  html += "</table>\n" + floorsOf(results) + "<table>" +
          headings({"Result", "Case", "Figure or reason", "Command"});
  for (const Case& one : results.cases)
    html += fmt::format("<tr><td>{}</td>{}<td>{}{}</td><td>{}</td></tr>\n",
                        badge(one.outcome(), one.outcome()), element("td", one.id()),
                        xmlEscaped(one.outcome() == "pass" ? headlineOf(one) : one.reason),
                        asideOf(one) + evidenceOf(one), element("code", one.command));
  return html + "</table></details>\n";
}

std::string pathOfPage(const std::string& given) {
  if (given.empty() && outputIsTerminal()) return "krping-report.html";
  return given.empty() || given == "-" ? OutputFile::kStandardOutput : given;
}

}  // namespace

int writePage(const Invocation& invocation) {
  exitWhenOutOfMemory();
  const std::string path = pathOfPage(invocation.output);
  OutputFile output(path, invocation.files);
  Files files;
  for (const std::string& input : invocation.files) files.push_back(loadResults(input));
  const std::string hosts = matrix(files);
  std::string page = kHead + hosts + verdicts(files) + failures(files) +
                     (hosts.empty() ? oldBesideNew(files) : "") + knownFaults(files) + figures(files) +
                     "<h2>Every case</h2>\n";
  for (const Results& results : files) page += details(results);
  page += "</body></html>\n";

  output.write(page);
  if (!output.isStandardOutput()) say(fmt::format("Wrote {}\n", path));
  return kExitPass;
}

}  // namespace krping::tool
