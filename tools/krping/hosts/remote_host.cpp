// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Another host, through one SSH session to `krping agent`.
//
// Commands travel on the agent's standard input, so no shell ever sees them, and the agent stops its run when
// that input ends. A request is one line: "start COMMAND", "stop", "wait MILLISECONDS", "report",
// "describe PLACE", "warning" or "expect HEX", which gives the rows of later runs. Its reply is lines that
// begin with kMore, then one that begins with kDone or kTrouble; any other line is a login script's.
#include <unistd.h>

#include <charconv>

#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/host.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr std::string_view kMore = "krping+";
constexpr std::string_view kDone = "krping.";
constexpr std::string_view kTrouble = "krping!";
constexpr std::string_view kSudoHint = " (--remote-path 'sudo krping' makes it root there)";
constexpr Duration kPatience = 2min;
constexpr Duration kPatienceOnceInterrupted = 5s;
constexpr size_t kLongestReply = size_t{16} * kMiB;

std::optional<std::string> takeLine(std::string& buffer) {
  const size_t end = buffer.find('\n');
  if (end == std::string::npos) return {};
  std::string line = buffer.substr(0, end);
  buffer.erase(0, end + 1);
  return line;
}

std::string toHex(std::string_view text) {
  std::string hex;
  for (const unsigned char byte : text) hex += fmt::format("{:02x}", byte);
  return hex;
}

std::string fromHex(std::string_view hex) {
  std::string text;
  for (unsigned char byte = 0; hex.size() >= 2; hex.remove_prefix(2)) {
    std::from_chars(hex.data(), hex.data() + 2, byte, 16);
    text += static_cast<char>(byte);
  }
  return text;
}

class RemoteHost : public Host {
 public:
  RemoteHost(const RemoteAccess& access, bool user)
      : access_(access),
        name_(printable(access.host)),
        ssh_(sshArguments(access, user ? "agent --user" : "agent")) {}
  ~RemoteHost() override { ssh_.finish(30s); }

  std::unique_ptr<Run> start(const std::string& command, const std::string& rows) override;
  Machine describe(const std::string& place) override {
    const Report facts = Report::parse(ask("describe " + place));
    return {{facts.values.begin(), facts.values.end()}};
  }
  KernelNews kernelNews() override {
    const Report news = Report::parse(ask("warning"));
    return {news["warning"], news["blind_spot"]};
  }

  std::string ask(const std::string& request) {
    if (!lost_.empty()) throw Trouble("{}", lost_);
    ssh_.send(printable(request) + '\n');
    std::string reply;
    for (auto deadline = Clock::now() + kPatience;;) {
      const std::string line = readLine(deadline);
      if (line.starts_with(kDone)) return reply;
      if (line.starts_with(kTrouble))
        throw Trouble("{}: {}{}", name_, printable(line.substr(kTrouble.size())),
                      line.contains("not permitted") || line.contains("run as root") ? kSudoHint : "");
      if (line.starts_with(kMore)) reply += line.substr(kMore.size()) + '\n';
      if (reply.size() > kLongestReply) lose("its reply has no end");
    }
  }

 private:
  std::string readLine(Clock::time_point& deadline) {
    while (Clock::now() < deadline && buffer_.size() < kLongestReply) {
      if (std::optional<std::string> line = takeLine(buffer_)) return *line;
      if (interrupted()) deadline = std::min(deadline, Clock::now() + kPatienceOnceInterrupted);
      if (!ssh_.channel().awaitInput(100ms) || ssh_.channel().readInto(buffer_)) continue;
      lose(whyItEnded());
    }
    lose("it does not answer");
  }

  std::string whyItEnded() {
    const int status = ssh_.finish(5s);
    if (std::string why = explainHostKey(access_, ssh_.errors()); !why.empty()) return why;
    if (status == 0 && ssh_.errors().empty())
      return "it ended without a word; does the client pass on its standard input?";
    return ssh_.complaint();
  }

  [[noreturn]] void lose(const std::string& why) {
    ssh_.finish(0s);
    lost_ = fmt::format("cannot reach krping on {}: {}", name_, why);
    throw Trouble("{}", lost_);
  }

  RemoteAccess access_;
  std::string name_;
  Child ssh_;
  std::string buffer_;
  std::string lost_;
  std::string rows_;  // those that the agent has
};

class RemoteRun : public Run {
 public:
  RemoteRun(RemoteHost& host, const std::string& command) : host_(host) { host.ask("start " + command); }
  ~RemoteRun() override {
    try {
      if (!error_) stop();
    } catch (const Trouble&) {  // the session is gone, and its agent has stopped the run
    }
  }

  bool wait(Duration timeout) override {
    if (!error_) error_ = toNumber(Report::parse(host_.ask(fmt::format("wait {}", timeout / 1ms)))["errno"]);
    return error_.has_value();
  }
  void stop() override { host_.ask("stop"); }
  Report report() override {
    Report report = Report::parse(host_.ask("report"));
    report.error = static_cast<int>(error_.value_or(0));
    return report;
  }

 private:
  RemoteHost& host_;
  std::optional<u64> error_;
};

std::unique_ptr<Run> RemoteHost::start(const std::string& command, const std::string& rows) {
  if (rows != rows_) {
    ask("expect " + toHex(rows));
    rows_ = rows;
  }
  return std::make_unique<RemoteRun>(*this, command);
}

std::string answer(const std::string& request, Host& host, std::string& rows, std::unique_ptr<Run>& run) {
  const size_t space = std::min(request.find(' '), request.size());
  const std::string verb = request.substr(0, space);
  const std::string argument = request.substr(std::min(space + 1, request.size()));
  if (verb == "describe") {
    const Machine machine = host.describe(withOwnScope(argument));
    return Report{{machine.facts.begin(), machine.facts.end()}}.text();
  }
  if (verb == "warning") {
    const KernelNews news = host.kernelNews();
    return fmt::format("warning={}\nblind_spot={}", news.warning, news.blindSpot);
  }
  if (verb == "expect") {
    rows = fromHex(argument);
    return {};
  }
  if (verb == "start") {
    run.reset();
    run = host.start(argument, rows);
    return {};
  }
  if (run && verb == "stop") {
    run->stop();
    run->wait(0s);
    return {};
  }
  if (run && verb == "report") return run->report().text();
  if (run && verb == "wait") {
    const bool ended = run->wait(1ms * std::min<u64>(toNumber(argument).value_or(0), 1000));
    return ended ? fmt::format("errno={}", run->report().error) : "";
  }
  throw Trouble("its krping cannot answer '{}'", verb);
}

}  // namespace

std::unique_ptr<Host> remoteHost(const RemoteAccess& access, bool user) {
  return std::make_unique<RemoteHost>(access, user);
}

int serveAsAgent(Host& host) {
  const File input(dup(STDIN_FILENO));
  std::unique_ptr<Run> run;
  std::string rows;
  std::string buffer;
  while (!interrupted()) {
    const std::optional<std::string> request = takeLine(buffer);
    if (!request) {
      if (run) run->wait(0s);  // which keeps up with the kernel's log
      if (input.awaitInput(1s) && !input.readInto(buffer)) break;
      continue;
    }
    std::string reply = "\n";  // in case a login script left a line unfinished
    try {
      for (const std::string& line : split(answer(*request, host, rows, run), '\n'))
        reply += fmt::format("{}{}\n", kMore, line);
      reply += kDone;
    } catch (const Trouble& trouble) {
      reply += fmt::format("{}{}", kTrouble, printable(trouble.what()));
    }
    say(reply + '\n');
  }
  return kExitPass;
}

}  // namespace krping::tool
