// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Signals, files and child processes.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "tools/krping/util/common.hpp"

namespace krping::tool {

// From here on INT, TERM and HUP do not end the program, but make interrupted() true. Call it before any
// thread starts.
void catchInterrupts();
bool interrupted();
// From here on, running out of memory ends the program with kExitUsage, which nobody takes for a verdict.
void exitWhenOutOfMemory();

class File {
 public:
  explicit File(int fd = -1) : fd_(fd) {}
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  int fd() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  bool awaitInput(Duration timeout) const;
  // Appends what one read gives. False at the end, or on an error.
  bool readInto(std::string& text) const;

 private:
  int fd_;
};

// Throws a UsageError that names the file.
std::string readFile(const std::string& path, size_t most);
// Of a sysfs attribute; empty if there is none.
std::string firstLine(const std::string& path);
// Sorted; none if there is no such folder.
std::set<std::filesystem::path> entriesOf(const std::filesystem::path& folder);
// Looks every few milliseconds. False if the time is up first.
bool eventually(Duration patience, const std::function<bool()>& condition);

// A program in a process group of its own, so that Ctrl-C reaches only us, who then end it in good order.
class Child : Pinned {
 public:
  explicit Child(const Strings& arguments);
  ~Child();

  // Its standard input and output.
  const File& channel() const { return channel_; }
  bool send(std::string_view text) const;
  void closeInput() const;
  bool ended();
  // Closes its input, and kills it if that has not ended it in time. Gives its exit status.
  int finish(Duration patience);
  // Its standard error so far, and the last line of that.
  std::string errors() const;
  std::string complaint() const;

 private:
  File channel_;
  File errors_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

// Feeds a program and returns its output. Throws a Trouble unless it succeeds.
std::string filter(const Strings& arguments, std::string_view input);

}  // namespace krping::tool
