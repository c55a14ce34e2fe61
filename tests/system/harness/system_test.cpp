#include "system_test.hpp"

#include <algorithm>
#include <cctype>
#include <iostream>

namespace krping::test {
namespace {

// Carried from one test to the next: asking takes a while, and a leak fails only its own test.
std::string idleResources;

}  // namespace

void SystemTest::SetUp() {
  if (idleResources.empty()) idleResources = guest::resources();
}

void SystemTest::TearDown() {
  guest::restore();
  EXPECT_TRUE(eventually([] { return rows().empty(); })) << "runs were left:\n" << readFile(kProc);

  // Drivers free some things from work queues.
  std::string now;
  EXPECT_TRUE(eventually([&] { return (now = guest::resources()) == idleResources; }))
      << "resources leaked:\n"
      << idleResources << now;
  idleResources = now;

  EXPECT_FALSE(testing::Value(log(), testing::ContainsRegex(guest::setting("ALARMS"))))
      << "the kernel complained";
  if (HasFailure()) std::cout << "Kernel log:\n" << log() << std::flush;
}

std::string SystemTest::command(const std::string& role, const std::string& options) const {
  const std::string addr = options.contains("addr6=") ? "" : ",addr=" + guest::addr();
  return fmt::format("{}{},port={},{}\n", role, addr, port, options);
}

Pair SystemTest::runPair(const std::string& serverOptions, const std::string& clientOptions) const {
  Job serving = listen(server(serverOptions));
  const Outcome clientOutcome = run(client(clientOptions));
  return {serving.wait(), clientOutcome};
}

Pair SystemTest::passingPair(const std::string& serverOptions, const std::string& clientOptions) const {
  Job serving = listen(server(serverOptions));
  const Outcome clientOutcome = run(client(clientOptions));
  EXPECT_THAT(clientOutcome, Passed());
  // A client that failed may have left its server listening.
  const Outcome serverOutcome = clientOutcome.error ? serving.stop() : serving.wait();
  EXPECT_THAT(serverOutcome, Passed());
  return {serverOutcome, clientOutcome};
}

std::string optionsName(const testing::TestParamInfo<const char*>& info) {
  std::string name = info.param;
  std::ranges::replace_if(name, [](unsigned char letter) { return !std::isalnum(letter); }, '_');
  return name;
}

}  // namespace krping::test
