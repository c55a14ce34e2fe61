// /proc/krping itself: who may write, what a write accepts, and what a read gives.

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Procfs = SystemTest;

// What a shell says when its echo fails under a wrapper such as setpriv.
std::string complaint(const std::string& wrapper, const std::string& command) {
  Process writer(fmt::format("{} bash -c 'echo -n \"{}\" >{}'", wrapper, command, kProc));
  EXPECT_NE(writer.wait(), 0);
  return writer.output();
}

TEST_F(Procfs, AnyoneReadsAndOnlyRootWrites) {
  struct stat status{};
  check(stat(kProc.c_str(), &status), kProc);
  EXPECT_EQ(status.st_mode & 07777, 0644U);
  EXPECT_THAT(complaint("setpriv --reuid=65534", server("wait=1")), HasSubstr("Permission denied"));
}

TEST_F(Procfs, WriterNeedsNetAdmin) {
  EXPECT_THAT(complaint("setpriv --bounding-set=-net_admin", server("wait=1")), HasSubstr("not permitted"));
}

TEST_F(Procfs, GlobalRkeyNeedsRawIo) {
  EXPECT_THAT(complaint("setpriv --bounding-set=-sys_rawio", server("wait=1,mem_mode=dma")),
              HasSubstr("not permitted"));
}

TEST_F(Procfs, RootOfAUserNamespaceMayStartNothing) {
  EXPECT_THAT(complaint("unshare --map-root-user --net", server("wait=1")), HasSubstr("not permitted"));
}

TEST_F(Procfs, CommandMayHave1024Bytes) {
  std::string command = "server,dry_run";
  command.resize(1024, ' ');
  EXPECT_THAT(run(command), Passed());
  EXPECT_THAT(run(command + " "), Failed(E2BIG));
}

TEST_F(Procfs, ExpectationsServeTheLaterCommandsOfTheirDescriptor) {
  const File proc(kProc, O_RDWR);
  const std::string command = "conform,only=keys.next,addr=" + guest::addr();
  ASSERT_EQ(proc.write("expect\n* * keys.next.source * skip not today\n"), 0);
  EXPECT_EQ(proc.write("expect\n" + std::string(262145, '\n')), E2BIG);
  EXPECT_EQ(proc.write(command), 0);
  EXPECT_THAT(proc.read(), HasSubstr(" keys.next.source # SKIP not today"));
  EXPECT_THAT(run(command), Reports("skipped", "0"));
}

// bash writes a line in pieces of 1,024 bytes, and goes on after one has failed.
TEST_F(Procfs, NoPieceOfALongerCommandRuns) {
  const std::string piece = fmt::format("server,port={},wait=10ms,", port);
  std::string script = fmt::format("exec 3<>{};", kProc);
  for (const size_t length : {1024, 1600, 2048, 3500, 9000}) {
    for (const char* writer : {"echo {0}", "echo {0} {1}", "printf '%s\\n' {0}", "/bin/echo {0}"}) {
      const std::string line = fmt::format("{:,<{}}", piece, length - piece.size()) + piece;
      script += fmt::format(fmt::runtime(writer), line, piece) + " >&3 2>/dev/null; echo -n $?;";
    }
  }
  EXPECT_EQ(shell(script + "grep errno= <&3; echo server,dry_run >&3"),
            std::string(20, '1') + "errno=E2BIG\n");
  EXPECT_THAT(log(), AllOf(HasSubstr("E2BIG"), Not(HasSubstr("ETIMEDOUT")), Not(HasSubstr("EINVAL"))));
}

TEST_F(Procfs, TheLongestCommandRuns) {
  const std::string line = fmt::format("{:,<1023}", fmt::format("server,port={},wait=10ms", port));
  EXPECT_THAT(Process(fmt::format("echo {} >{}", line, kProc)).wait(), 1);
  EXPECT_THAT(log(), HasSubstr("no client came"));
}

TEST_F(Procfs, EmptyCommandIsRefused) { EXPECT_THAT(run("\n"), Failed(EINVAL)); }

TEST_F(Procfs, MisspeltOptionGetsASuggestionInReportAndLog) {
  EXPECT_THAT(run(client("valdate")), Failed(EINVAL, "validate"));
  EXPECT_THAT(log(), testing::ContainsRegex("krping: [^\n]*valdate"));
}

TEST_F(Procfs, DryRunNeedsNoDevice) {
  guest::deleteDevice();
  EXPECT_THAT(run(client("dry_run,size=4k")), AllOf(Passed(), Reports("size", "4096")));
}

TEST_F(Procfs, EachWriteReplacesTheReport) {
  const File descriptor(kProc, O_RDWR);
  EXPECT_THAT((Outcome{descriptor.write("nonsense"), descriptor.read()}), Failed(EINVAL, "nonsense"));
  EXPECT_THAT((Outcome{descriptor.write("server,dry_run"), descriptor.read()}),
              AllOf(Passed(), Reports("reason", "")));
  EXPECT_EQ(descriptor.read(), "");
}

TEST_F(Procfs, ShellReadsTheReportFromItsDescriptor) {
  const Job serving = listen(server());
  EXPECT_THAT(shell(fmt::format("exec 3<>{}; echo -n '{}' >&3; cat <&3", kProc, client("count=3"))),
              AllOf(HasSubstr("result=pass\n"), HasSubstr("iterations=3\n")));
}

TEST_F(Procfs, OverlappingWriteIsBusy) {
  Job serving = listen(server());
  Process second([&] { return serving.descriptor().write("server,dry_run"); });
  EXPECT_EQ(second.wait(), EBUSY);
  EXPECT_THAT(serving.stop(), Stopped());
}

TEST_F(Procfs, RowsFollowTheRuns) {
  EXPECT_EQ(readFile(kProc), "");
  Job serving = listen(server());
  EXPECT_THAT(readFile(kProc), testing::MatchesRegex("[0-9]+ listen\n"));

  Job pinging(client("size=100,delay=10ms"));
  awaitTraffic();
  const std::vector<Row> live = rows();
  ASSERT_EQ(live.size(), 2U);
  EXPECT_NE(live[0].id, live[1].id);
  for (const Row& row : live) EXPECT_EQ(row.device, guest::device());
  const auto bytesRead = [](const Row& row) { return row.counters[Row::kReadBytes]; };
  const Row served = std::ranges::max(live, {}, bytesRead);
  EXPECT_GE(served.counters[Row::kWriteBytes], 100U);
  EXPECT_EQ(bytesRead(served) % 100, 0U);

  pinging.stop();
  serving.wait();
  EXPECT_EQ(readFile(kProc), "");
}

// As a shell's "read" goes: it takes more than a line, and seeks back.
TEST_F(Procfs, AReaderSeesOneMomentUntilItGoesBackToTheStart) {
  Job serving = listen(server());
  const File proc(kProc, O_RDONLY);
  const std::string row = proc.read();
  serving.stop();
  check(lseek(proc.fd(), 1, SEEK_SET), "lseek");
  EXPECT_EQ(proc.read(), row.substr(1));
  check(lseek(proc.fd(), 0, SEEK_SET), "lseek");
  EXPECT_EQ(proc.read(), "");
}

// The older module drops the last character, taking it for a newline, and listens on 999.
TEST_F(Procfs, CommandNeedsNoNewline) {
  Job serving = listen("server,addr=" + guest::addr() + ",port=9999");
  ASSERT_THAT(run(client("port=9999,count=1")), Passed());
  EXPECT_THAT(serving.wait(), Passed());
}

// The older module listens on 4464, and on every address.
TEST_F(Procfs, BadPortOrAddressIsNotBentIntoAGoodOne) {
  EXPECT_THAT(run(server("port=70000")), Failed(EINVAL, "port"));
  EXPECT_THAT(run("server,addr=192.0.2"), Failed(EINVAL, "addr"));
}

// The older module takes this count, and wraps it to 0.
TEST_F(Procfs, CountBeyond32BitsIsKeptOrRefused) {
  EXPECT_THAT(run(client("dry_run,count=4294967296")),
              AnyOf(AllOf(Passed(), Reports("count", "4294967296")), Failed(EINVAL, "count")));
}

}  // namespace
}  // namespace krping::test
