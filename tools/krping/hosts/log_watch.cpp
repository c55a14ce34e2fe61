// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/hosts/log_watch.hpp"

#include "backends/rdma-core/host/log.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {

LogWatch::LogWatch(bool user, LogListener listener) : user_(user), listener_(std::move(listener)) {
  user::setLogSink(
      [this](kp_log_level level, std::string_view line) { hearEngine(line, level == KP_LOG_DEBUG); });
}

// A run that was left to a stuck driver may yet log.
LogWatch::~LogWatch() {
  user::setLogSink([](kp_log_level, std::string_view) {});
}

void LogWatch::catchUp() {
  const std::lock_guard guard(mutex_);
  while (const std::optional<KernelLog::Message> message = log_.next()) hearKernel(*message);
}

void LogWatch::hearKernel(const KernelLog::Message& message) {
  constexpr std::string_view kPrefix = "krping: ";
  missedSome_ |= message.followsGap;
  if (message.followsGap && !user_) cases_.clear();
  if (message.text.starts_with(kPrefix)) {
    if (!user_) hearEngine(message.text.substr(kPrefix.size()), message.debug);
  } else if (message.isWarning() && (warnings_.empty() || warnings_.back().during != cases_)) {
    warnings_.push_back({message.text, cases_});
  }
}

// A case begins with "run 7: case=NAME".
void LogWatch::hearEngine(std::string_view line, bool debug) {
  constexpr std::string_view kRun = "run ", kCase = ": case=";
  const std::lock_guard guard(mutex_);
  if (listener_ && !debug) listener_(line);
  const size_t end = line.find(kCase);
  if (!line.starts_with(kRun) || end == std::string_view::npos) return;
  const std::optional<u64> run = toNumber(line.substr(kRun.size(), end - kRun.size()));
  if (!run) return;
  // The run waits for us, so all that the kernel has said belongs to the case before.
  if (user_) catchUp();
  cases_[*run] = line.substr(end + kCase.size());
}

std::string LogWatch::latestCase(u64 run) {
  const std::lock_guard guard(mutex_);
  catchUp();
  return cases_.contains(run) ? cases_.at(run) : "";
}

void LogWatch::takeWarningsOfCases(u64 run, std::map<std::string, std::string>& warnings) {
  const std::lock_guard guard(mutex_);
  catchUp();
  for (const Warning& warning : warnings_)
    if (warning.during.contains(run)) warnings.emplace(warning.during.at(run), warning.text);
  std::erase_if(warnings_, [&](const Warning& warning) { return warning.during.contains(run); });
}

KernelNews LogWatch::takeNews() {
  const std::lock_guard guard(mutex_);
  catchUp();
  KernelNews news{warnings_.empty() ? "" : warnings_.front().text};
  if (!seesKernel()) news.blindSpot = "cannot read /dev/kmsg, so kernel warnings go unseen";
  if (std::exchange(missedSome_, false))
    news.blindSpot = "the kernel's log overflowed, so a warning may have gone unseen";
  warnings_.clear();
  return news;
}

}  // namespace krping::tool
