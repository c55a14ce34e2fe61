// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/util/system.hpp"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

sigset_t caught;

}  // namespace

// The signals stay blocked, and so pending, in every thread: no system call is ever cut short by one.
void catchInterrupts() {
  sigemptyset(&caught);
  sigaddset(&caught, SIGINT);
  sigaddset(&caught, SIGTERM);
  struct sigaction hangUp{};
  sigaction(SIGHUP, nullptr, &hangUp);
  if (hangUp.sa_handler != SIG_IGN) sigaddset(&caught, SIGHUP);  // nohup
  pthread_sigmask(SIG_BLOCK, &caught, nullptr);
}

bool interrupted() {
  sigset_t pending;
  sigpending(&pending);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    if (sigismember(&caught, signal) == 1 && sigismember(&pending, signal) == 1) return true;
  return false;
}

File& File::operator=(File&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

bool File::awaitInput(Duration timeout) const {
  pollfd watched{fd_, POLLIN, 0};
  return poll(&watched, 1, static_cast<int>(timeout / 1ms)) > 0;
}

bool File::readInto(std::string& text) const {
  char buffer[size_t{16} * kKiB];
  const ssize_t length = TEMP_FAILURE_RETRY(read(fd_, buffer, sizeof buffer));
  if (length > 0) text.append(buffer, static_cast<size_t>(length));
  return length > 0;
}

std::string readFile(const std::string& path, size_t most) {
  std::string text;
  struct stat status{};
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || fstat(file.fd(), &status) != 0) throw UsageError("{}: {}", path, strerror(errno));
  errno = 0;
  do {  // a pipe has no size beforehand
    if (std::max(static_cast<size_t>(status.st_size), text.size()) > most)
      throw UsageError("{}: larger than the limit of {} {}", path, most / (most < kMiB ? kKiB : kMiB),
                       most < kMiB ? "KiB" : "MiB");
  } while (file.readInto(text));
  if (errno != 0) throw UsageError("{}: {}", path, strerror(errno));
  return text;
}

// Not by an exception: freeing a JSON document takes memory too.
void exitWhenOutOfMemory() {
  std::set_new_handler([] {
    fputs("krping: out of memory\n", stderr);
    _exit(kExitUsage);
  });
}

std::string firstLine(const std::string& path) {
  std::string text;
  File(open(path.c_str(), O_RDONLY | O_CLOEXEC)).readInto(text);
  return printable(text.substr(0, text.find('\n')));
}

std::set<std::filesystem::path> entriesOf(const std::filesystem::path& folder) {
  std::error_code absent;
  return {std::filesystem::directory_iterator(folder, absent), {}};
}

bool eventually(Duration patience, const std::function<bool()>& condition) {
  for (const auto deadline = Clock::now() + patience;; std::this_thread::sleep_for(5ms)) {
    const bool late = Clock::now() >= deadline;
    if (condition()) return true;
    if (late) return false;
  }
}

Child::Child(const Strings& arguments) : errors_(memfd_create("stderr", MFD_CLOEXEC)) {
  // Unlike a pipe, a socket can be written without risking SIGPIPE.
  int ends[2];
  if (!errors_ || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw Trouble("cannot run {}: {}", arguments[0], strerror(errno));
  channel_ = File(ends[0]);
  const File theirs(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.fd(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors_.fd(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  const int error = posix_spawnp(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw Trouble("cannot run {}: {}", arguments[0], strerror(error));
}

Child::~Child() { finish(0s); }

bool Child::send(std::string_view text) const {
  return ::send(channel_.fd(), text.data(), text.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(text.size());
}

void Child::closeInput() const { shutdown(channel_.fd(), SHUT_WR); }

bool Child::ended() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) != 0)
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return status_.has_value();
}

int Child::finish(Duration patience) {
  closeInput();
  while (!eventually(std::exchange(patience, 1s), [this] { return ended(); })) kill(-pid_, SIGKILL);
  return status_.value_or(0);
}

std::string Child::errors() const {
  std::string text;
  lseek(errors_.fd(), 0, SEEK_SET);
  while (errors_.readInto(text)) continue;
  std::erase(text, '\r');
  return text;
}

std::string Child::complaint() const {
  const Strings lines = split(errors(), '\n');
  return lines.empty() ? "it gave no reason" : printable(lines.back());
}

std::string filter(const Strings& arguments, std::string_view input) {
  Child child(arguments);
  std::string output;
  {
    const std::jthread feeder([&] {
      child.send(input);
      child.closeInput();
    });
    while (child.channel().readInto(output)) continue;
  }
  if (child.finish(1min) != 0) throw Trouble("{} failed: {}", arguments[0], child.complaint());
  return output;
}

}  // namespace krping::tool
