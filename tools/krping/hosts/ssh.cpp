// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/hosts/ssh.hpp"

#include <algorithm>
#include <map>

#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Each keeps its quotes.
Strings shellWords(std::string_view text) {
  Strings words(1);
  char quote = 0;
  bool escaped = false;
  for (const char letter : text) {
    if (letter == ' ' && quote == 0 && !escaped) {
      words.emplace_back();
      continue;
    }
    words.back() += letter;
    if (!escaped && (letter == '\'' || letter == '"') && (quote == 0 || quote == letter)) quote ^= letter;
    escaped = !escaped && letter == '\\' && quote != '\'';
  }
  std::erase(words, "");
  return words;
}

// No later option undoes -n, which a script's loop needs, and which would leave the agent without requests.
void dropNullInput(std::string& word) {
  constexpr std::string_view kPlainFlags = "46AaCgKkMnqTtvXxYy";
  if (!word.starts_with('-')) return;
  const size_t flags = std::min(word.find_first_not_of(kPlainFlags, 1), word.size());
  // We ask for no terminal anyway.
  std::ranges::replace(word.begin(), word.begin() + static_cast<ptrdiff_t>(flags), 'n', 'T');
}

class Client {
 public:
  explicit Client(const RemoteAccess& access) : host_(access.host), words_(shellWords(access.ssh)) {
    const auto isSsh = [](const std::string& word) { return word == "ssh" || word.ends_with("/ssh"); };
    const auto ssh = std::ranges::find_if(words_, isSsh);
    if (ssh == words_.end()) return;
    options_ = ssh - words_.begin() + 1;
    std::for_each(ssh, words_.end(), dropNullInput);
  }

  // Otherwise it is a wrapper, which may take any argument for a command.
  bool isOpenSsh() const { return options_ != 0; }
  // The first value that ssh is given stands.
  void insist(const char* option) { words_.insert(words_.begin() + options_, option); }

  Strings arguments(const Strings& options) const {
    Strings all{"sh", "-c", "exec " + join(words_, " ") + " \"$@\"", "sh"};
    all.insert(all.end(), options.begin(), options.end());
    all.insert(all.end(), {"--", host_});
    return all;
  }

  // What it would use for the host. If it cannot tell, the login will say why.
  std::map<std::string, std::string> settings() const try {
    std::map<std::string, std::string> found;
    for (const std::string& line : split(filter(arguments({"-G"}), ""), '\n'))
      if (const size_t space = line.find(' '); space != std::string::npos)
        found.emplace(line.substr(0, space), line.substr(space + 1));
    return found;
  } catch (const Trouble&) {
    return {};
  }

 private:
  std::string host_;
  Strings words_;
  ptrdiff_t options_ = 0;  // where they start
};

// A password would be read from our requests.
std::string programText(const RemoteAccess& access) {
  if (!access.usesSudo()) return shellQuoted(access.program);
  Strings words = split(access.program, ' ');
  words.insert(words.begin() + 1, "-n");
  for (std::string& word : words) word = shellQuoted(word);
  return join(words, " ");
}

}  // namespace

Strings sshArguments(const RemoteAccess& access, const std::string& arguments) {
  Client client(access);
  if (client.isOpenSsh()) {
    // Only where they are set, since an older client refuses these names.
    auto settings = client.settings();
    if (settings["stdinnull"] == "yes") client.insist("-oStdinNull=no");
    if (settings.contains("remotecommand")) client.insist("-oRemoteCommand=none");
  }
  Strings all =
      client.arguments({"-T", "-oBatchMode=yes", "-oConnectTimeout=60", "-oServerAliveInterval=15"});
  all.push_back(programText(access) + ' ' + arguments);
  return all;
}

std::string realHostName(const RemoteAccess& access) {
  const Client client(access);
  const std::string name = client.isOpenSsh() ? client.settings()["hostname"] : "";
  return name.empty() ? access.host.substr(access.host.find('@') + 1) : name;
}

std::string explainHostKey(const RemoteAccess& access, std::string_view errors) {
  if (!errors.contains("Host key verification failed")) return {};
  const char* fault = errors.contains("HAS CHANGED") ? "its host key is not the one that ssh knows"
                                                     : "ssh does not know its host key yet";
  return printable(fmt::format("{}; run `{} {}` once, as this user, and check the key", fault, access.ssh,
                               shellQuoted(access.host)));
}

}  // namespace krping::tool
