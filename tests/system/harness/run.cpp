#include "run.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <sstream>

namespace krping::test {
namespace {

// Catches signals as a shell does. SA_RESTART would show a write that lets itself be restarted.
int writeCommand(const File& descriptor, const std::string& command) {
  struct sigaction action{};
  action.sa_handler = [](int) {};
  action.sa_flags = SA_RESTART;
  for (int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGUSR1, SIGALRM, SIGWINCH})
    sigaction(number, &action, nullptr);
  return descriptor.write(command);
}

std::set<unsigned> listeners() {
  std::set<unsigned> ids;
  for (const Row& row : rows())
    if (row.state == "listen") ids.insert(row.id);
  return ids;
}

}  // namespace

Job::Job(const std::string& command)
    : descriptor_(kProc, O_RDWR), writer_([&] { return writeCommand(descriptor_, command); }) {}

Outcome Job::live() const {
  check(lseek(descriptor_.fd(), 0, SEEK_SET), kProc);
  return {0, descriptor_.read()};
}

Outcome Job::wait() {
  const int error = writer_.wait();
  return {error, descriptor_.read()};
}

Outcome Job::stop(int number) {
  signal(number);
  return wait();
}

Outcome run(const std::string& command) { return Job(command).wait(); }

Job listen(const std::string& command) {
  const std::set<unsigned> before = listeners();
  Job server(command);
  await("a listener", [&] {
    if (!server.running()) throw std::runtime_error("the server did not listen:\n" + server.wait().report);
    return !std::ranges::includes(before, listeners());
  });
  return server;
}

std::vector<Row> rows() {
  std::vector<Row> result;
  std::istringstream lines(readFile(kProc));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    Row& row = result.emplace_back();
    words >> row.id;
    if (words.get() == '-') {
      words >> row.device;
      for (uint64_t& counter : row.counters) words >> counter;
    } else {
      words >> row.state;
    }
    if (words.fail() || !words.eof()) throw std::runtime_error("malformed row: " + line);
  }
  return result;
}

void awaitTraffic(size_t runs) {
  await("traffic", [&] {
    const auto busy = [](const Row& row) { return row.counters[Row::kRecvMsgs] > 2; };
    return std::cmp_greater_equal(std::ranges::count_if(rows(), busy), runs);
  });
}

}  // namespace krping::test
