// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/util/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

namespace krping::tool {
namespace {

constexpr size_t kBarWidth = 20;

std::recursive_mutex writing;
bool progressShown = false;

bool takesEscapes(int fd) {
  const char* term = getenv("TERM");
  return isatty(fd) != 0 && (term == nullptr || std::string_view(term) != "dumb");
}

void put(FILE* stream, std::string_view text) {
  fwrite(text.data(), 1, text.size(), stream);
  fflush(stream);
}

size_t columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

}  // namespace

bool outputIsTerminal() { return isatty(STDOUT_FILENO) != 0; }

void say(std::string_view text) {
  const std::lock_guard guard(writing);
  hideProgress();
  put(stdout, text);
}

void warn(std::string_view line) {
  const std::lock_guard guard(writing);
  hideProgress();
  put(stderr, fmt::format("krping: {}\n", line));
}

void finishOutput() {
  hideProgress();
  if (fflush(stdout) != 0 || ferror(stdout) != 0) throw Trouble("cannot write to standard output");
}

std::string coloured(std::string_view result, std::string_view text) {
  const char* refusal = getenv("NO_COLOR");
  if (!takesEscapes(STDOUT_FILENO) || (refusal != nullptr && *refusal != '\0')) return std::string(text);
  return fmt::format("\033[{}m{}\033[0m", result == "pass" ? 32 : result == "fail" ? 31 : 33, text);
}

void showProgress(std::optional<double> fraction, std::string_view status) {
  // A job in the background would draw over its shell's prompt.
  if (!takesEscapes(STDERR_FILENO) || !outputIsTerminal() || tcgetpgrp(STDERR_FILENO) != getpgrp()) return;
  std::string line(status);
  if (fraction) {
    const double done = std::clamp(*fraction, 0.0, 1.0);
    const std::string bar(static_cast<size_t>(done * kBarWidth), '#');
    line = fmt::format("[{:.<{}}] {:3.0f}%  {}", bar, kBarWidth, done * 100, status);
  }
  const std::lock_guard guard(writing);
  put(stderr, fmt::format("\r{}\033[K", line.substr(0, columns() - 1)));
  progressShown = true;
}

void hideProgress() {
  const std::lock_guard guard(writing);
  if (std::exchange(progressShown, false)) put(stderr, "\r\033[K");
}

}  // namespace krping::tool
