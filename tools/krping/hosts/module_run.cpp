// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A run in the module: a thread blocks in a write to /proc/krping, so however we end, the run ends with us.
#include <fcntl.h>
#include <krping/engine.h>
#include <signal.h>
#include <unistd.h>

#include <cstring>
#include <future>

#include "tools/krping/hosts/host.hpp"
#include "tools/krping/util/system.hpp"

namespace krping::tool {
namespace {

constexpr const char* kProc = "/proc/krping";
constexpr int kStopSignal = SIGQUIT;

File openModule() {
  if (const std::string why = loadModule(); !why.empty())
    throw Trouble("cannot load the module, and --user would run without it ({})", why);
  File file(open(kProc, O_RDWR | O_CLOEXEC));
  if (!file) throw Trouble("cannot open {}: {}; run as root, or with --user", kProc, strerror(errno));
  return file;
}

void giveRows(const File& module, const std::string& rows) {
  const std::string text = KRPING_EXPECT_LINE + rows;
  if (rows.empty() || write(module.fd(), text.data(), text.size()) >= 0) return;
  throw Trouble("{} refuses the expectations: {}{}", kProc, strerror(errno),
                errno == EINVAL || errno == E2BIG ? "; is the module older than this program?" : "");
}

class ModuleRun : public Run {
 public:
  ModuleRun(const std::string& command, const std::string& rows) : file_(openModule()) {
    giveRows(file_, rows);
    signal(kStopSignal, [](int) {});
    std::packaged_task<int()> task([fd = file_.fd(), line = command.empty() ? "\n" : command] {
      sigset_t stopSignal;  // our parent may have left it blocked
      sigemptyset(&stopSignal);
      sigaddset(&stopSignal, kStopSignal);
      pthread_sigmask(SIG_UNBLOCK, &stopSignal, nullptr);
      return write(fd, line.data(), line.size()) < 0 ? errno : 0;
    });
    error_ = task.get_future();
    writer_ = std::thread(std::move(task));
  }

  ~ModuleRun() override {
    stop();
    while (!wait(50ms)) continue;
    writer_.join();
  }

  bool wait(Duration timeout) override {
    if (ended_) return true;
    // Again each time, since one that comes before the write begins is lost.
    if (stopping_) pthread_kill(writer_.native_handle(), kStopSignal);
    return ended_ = error_.wait_for(timeout) == std::future_status::ready;
  }
  void stop() override { stopping_ = true; }

  Report report() override {
    // In one read, so that all of it is from one moment.
    std::string text(size_t{8} * kKiB, '\0');
    ssize_t length = 0;
    while ((length = pread(file_.fd(), text.data(), text.size(), 0)) == std::ssize(text))
      text.resize(4 * text.size());
    text.resize(static_cast<size_t>(std::max<ssize_t>(length, 0)));
    Report report = Report::parse(text);
    if (!ended_) return report;
    report.error = error_.get();
    if (!report.has("result"))
      report.setFailed(fmt::format("{} gave no report: {}", kProc, strerror(report.error)));
    return report;
  }

 private:
  File file_;
  std::shared_future<int> error_;
  std::thread writer_;
  bool stopping_ = false;
  bool ended_ = false;
};

}  // namespace

std::string loadModule() try {
  if (access(kProc, F_OK) != 0)
    filter({access("/sbin/modprobe", X_OK) == 0 ? "/sbin/modprobe" : "modprobe", "rdma_krping"}, "");
  return {};
} catch (const Trouble& trouble) {
  return trouble.what();
}

std::unique_ptr<Run> startInModule(const std::string& command, const std::string& rows) {
  return std::make_unique<ModuleRun>(command, rows);
}

}  // namespace krping::tool
