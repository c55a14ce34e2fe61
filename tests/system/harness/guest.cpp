#include "guest.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

namespace krping::test::guest {
namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

std::string setting(const std::string& name) {
  const char* value = std::getenv(("KRPING_" + name).c_str());
  if (!value) throw std::runtime_error("KRPING_" + name + " is not set: run this through tools/guest/run");
  return value;
}

bool thorough() { return std::getenv("KRPING_THOROUGH") != nullptr; }

uint64_t pick(uint64_t bound) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const uint64_t own = std::hash<std::string>()(fmt::format("{}.{}", test.test_suite_name(), test.name()));
  return (own % bound + std::stoull(setting("SEED")) % bound) % bound;
}

int64_t freeKib(std::optional<int> node) {
  return std::stoll(shell(fmt::format(
      R"(awk '$1 == "Node" {{ here = $2 ~ /^{},/ }} here && ($1 == "count:" || $1 $2 == "pagesfree") {{ pages += $NF }}
              END {{ print pages * {} }}' /proc/zoneinfo)",
      node ? std::to_string(*node) : ".*", getpagesize() / 1024)));
}

int freshPort() {
  static const int firstEphemeral = std::stoi(readFile("/proc/sys/net/ipv4/ip_local_port_range"));
  static int next = 10000;
  if (next >= firstEphemeral) throw std::runtime_error("no port is left below those that clients are given");
  return next++;
}

void awaitListener(int port) {
  await("a listener",
        [&] { return execute("rdma resource show cm_id state LISTEN").contains(fmt::format(":{} ", port)); });
}

void plant(const std::string& bug) {
  setting("MUTANT");
  if (writeFile("/sys/module/rdma_rxe/parameters/mutant", bug) != 0)
    throw std::runtime_error("no bug " + bug);
}

void imitate(const std::string& traits) {
  deleteDevice();
  if (writeFile("/sys/module/rdma_rxe/parameters/traits", traits) != 0)
    throw std::runtime_error("no traits " + traits);
  restore();
}

void deleteDevice() { execute("rdma link delete " + device()); }

void restore() {
  if (!exists("/sys/class/infiniband/" + device()))
    execute(
        fmt::format("rdma link add {} type {} netdev {}", device(), setting("DRIVER"), setting("NETDEV")));
  if (!exists("/sys/module/rdma_krping")) execute("modprobe rdma_krping");
}

SiwGrace::SiwGrace() {
  if (isSiw()) execute("tc qdisc replace dev lo root netem delay 5ms");
}

SiwGrace::~SiwGrace() {
  if (isSiw()) start("tc qdisc delete dev lo root").wait();
}

Log::Log() : kmsg_("/dev/kmsg", O_RDONLY | O_NONBLOCK) { check(lseek(kmsg_.fd(), 0, SEEK_END), "/dev/kmsg"); }

const std::string& Log::text() {
  // A record is "level,sequence,time,flags;message\n", then lines of metadata.
  char buffer[8192];
  for (ssize_t got; (got = read(kmsg_.fd(), buffer, sizeof buffer)) > 0;) {
    const std::string_view record(buffer, got);
    const size_t start = record.find(';') + 1;
    text_ += record.substr(start, record.find('\n') + 1 - start);
  }
  return text_;
}

void Log::await(const std::string& words) {
  pollfd more{kmsg_.fd(), POLLIN, 0};
  while (!text().contains(words))
    if (poll(&more, 1, std::chrono::milliseconds(patience()).count()) == 0)
      throw std::runtime_error("gave up waiting for the log to say " + words);
}

}  // namespace krping::test::guest
