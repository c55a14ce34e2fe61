// Child processes, descriptors and waiting. Whatever goes wrong here throws, which fails the test.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace krping::test {

// Only a failing test ever waits this long.
std::chrono::seconds patience();

// Returns a system call's result, unless it is negative.
long check(long result, const std::string& what);

// Whether the condition came true within patience().
[[nodiscard]] bool eventually(const std::function<bool()>& condition);
void await(const std::string& what, const std::function<bool()>& condition);

class File {
 public:
  explicit File(int fd) : fd_(fd) {}
  File(const std::string& path, int flags);
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~File();

  int fd() const { return fd_; }
  // Reads from the current position to the end.
  std::string read() const;
  // Writes once, and returns 0 or the errno.
  int write(const std::string& text) const;

 private:
  int fd_;
};

std::string readFile(const std::string& path);
// Returns 0 or the errno of the write.
int writeFile(const std::string& path, const std::string& text);

// A child whose stdout and stderr are captured. It is killed if it outlives this object.
class Process {
 public:
  explicit Process(const std::function<int()>& body);
  explicit Process(const std::string& shellCommand);
  Process(Process&& other) noexcept;
  ~Process();

  void signal(int number) const;
  bool running();
  // The exit status, or minus the signal that killed it.
  int wait();
  std::string output() const;

 private:
  File output_;
  pid_t pid_;
  std::optional<int> status_;
};

// Starts one program with its arguments. Under the sanitizers, bash takes longer to start than most programs.
Process start(const std::string& command);

// Run a command that must succeed, with bash or without, and return what it printed.
std::string shell(const std::string& command);
std::string execute(const std::string& command);

}  // namespace krping::test
