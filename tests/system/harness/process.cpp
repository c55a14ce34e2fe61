#include "process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <system_error>
#include <thread>

namespace krping::test {

long check(long result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

// The sanitizer kernel is ten times slower: all of conform takes it five minutes.
std::chrono::seconds patience() {
  const char* kernel = std::getenv("KRPING_KERNEL");
  return std::chrono::minutes(kernel != nullptr && std::string_view(kernel) == "sanitize" ? 50 : 5);
}

bool eventually(const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + patience();
  for (auto pause = 1ms; !condition(); pause = std::min(2 * pause, 32ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

void await(const std::string& what, const std::function<bool()>& condition) {
  if (!eventually(condition)) throw std::runtime_error("gave up waiting for " + what);
}

File::File(const std::string& path, int flags) : fd_(check(open(path.c_str(), flags | O_CLOEXEC), path)) {}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

std::string File::read() const {
  std::string text;
  char chunk[4096];
  while (const long got = check(::read(fd_, chunk, sizeof chunk), "read")) text.append(chunk, got);
  return text;
}

int File::write(const std::string& text) const {
  const ssize_t written = ::write(fd_, text.data(), text.size());
  if (written < 0) return errno;
  if (written != std::ssize(text)) throw std::runtime_error("short write of " + text);
  return 0;
}

std::string readFile(const std::string& path) { return File(path, O_RDONLY).read(); }
int writeFile(const std::string& path, const std::string& text) { return File(path, O_WRONLY).write(text); }

Process::Process(const std::function<int()>& body)
    : output_(check(memfd_create("output", MFD_CLOEXEC), "memfd_create")), pid_(check(fork(), "fork")) {
  if (pid_) return;
  dup2(output_.fd(), STDOUT_FILENO);
  dup2(output_.fd(), STDERR_FILENO);
  try {
    _exit(body());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    _exit(255);
  }
}

// bash replaces itself with a lone command, so signals reach the command.
Process::Process(const std::string& shellCommand)
    : Process([&] { return execl("/bin/bash", "bash", "-c", shellCommand.c_str(), nullptr); }) {}

Process::Process(Process&& other) noexcept
    : output_(std::move(other.output_)), pid_(other.pid_), status_(std::exchange(other.status_, 0)) {}

// A child that is stuck in the kernel is left behind, for the fixture to report.
Process::~Process() {
  signal(SIGKILL);
  std::ignore = eventually([this] { return !running(); });
}

void Process::signal(int number) const {
  if (!status_) kill(pid_, number);
}

bool Process::running() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_)
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  return !status_;
}

int Process::wait() {
  await("a process to end", [this] { return !running(); });
  return *status_;
}

std::string Process::output() const { return readFile("/proc/self/fd/" + std::to_string(output_.fd())); }

static std::string outputOf(Process process, const std::string& command) {
  if (process.wait()) throw std::runtime_error(command + " failed: " + process.output());
  return process.output();
}

std::string shell(const std::string& command) { return outputOf(Process(command), command); }

Process start(const std::string& command) {
  return Process([&] {
    wordexp_t words;
    return wordexp(command.c_str(), &words, WRDE_NOCMD) != 0 ? -1 : execvp(words.we_wordv[0], words.we_wordv);
  });
}

std::string execute(const std::string& command) { return outputOf(start(command), command); }

}  // namespace krping::test
