// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every option, in the order in which the manual lists them and an effective command prints them.
#include <krping/options.h>

#include <cstddef>

#include "krping/command/agreement.hpp"
#include "krping/command/option.hpp"

namespace krping {
namespace {

using enum Test;

constexpr u64 kMostIterations = ~u64{0} >> 1;
constexpr u64 kYear = kSecond * 60 * 60 * 24 * 365;
constexpr u64 kMostDepth = 65536;

constexpr u32 kPaired = ~kSoloTests;
constexpr u32 kStanding = kPaired & ~setOf({churn});  // their connections last for the whole run
constexpr u32 kKeyed = kStanding | kSoloTests;
constexpr u32 kRepeated = ~setOf({conform});
constexpr u32 kLatency = setOf({wlat, rlat, slat, rtt});

constexpr u32 kServer = setOf({Role::server});
constexpr u32 kClient = setOf({Role::client});
constexpr u32 kActive = ~kServer;

constexpr Keywords kOperations{{"write"}, {"read"}, {"send"}};
constexpr Keywords kTransports{{"rc"}, {"dc"}};
constexpr Keywords kMemModes{{"reg", "fastreg"}, {"mr"}, {"dma"}, {"mw", "window"}};
constexpr Keywords kCqModes{{"softirq"}, {"workqueue"}, {"direct"}};
static_assert(KP_CQ_SOFTIRQ == 0 && KP_CQ_WORKQUEUE == 1 && KP_CQ_DIRECT == 2);

// clang-format off
#define FIELD(name) .field = {Setting::name, offsetof(Config, name), sizeof(Config::name)}
#define CHOICE(name, value) .kind = Kind::choice, FIELD(name), .choice = static_cast<u8>(value)
#define TEST(value) .name = #value, CHOICE(test, value)

constexpr Option kOptions[] = {
  {.name = "server", CHOICE(role, Role::server), .help = "Wait for a client, and serve the test that it picks"},
  {.name = "client", CHOICE(role, Role::client), .help = "Connect to a server and run a test"},
  {.name = "persistent", FIELD(persistent), .roles = kServer,
   .help = "Go on serving clients, many at once, until stopped"},

  {.name = "addr", .kind = Kind::address, FIELD(addr),
   .help = "The server's IPv4 or IPv6 address, with %ifname if link-local; a server without one listens on all"},
  {.name = "addr6", .kind = Kind::address, FIELD(addr), .least = KP_FAMILY_IPV6,
   .help = "The same as addr, for IPv6 only"},
  {.name = "port", .kind = Kind::number, FIELD(port), .least = 1, .most = 65535, .help = "The server's port"},
  {.name = "src_addr", .kind = Kind::address, FIELD(srcAddr), .roles = kClient,
   .help = "The client's source address"},
  {.name = "tos", .kind = Kind::number, FIELD(tos), .most = 255, .tests = kPaired, .roles = kClient,
   .help = "Type of service"},

  {TEST(ping), .help = "Ping: the server reads the client's buffer and writes it back (the default test)"},
  {TEST(wlat), .help = "Write latency: half a round trip"},
  {TEST(rlat), .help = "Read latency"},
  {TEST(slat), .help = "Send latency: half a round trip"},
  {TEST(bw), .help = "Bandwidth and message rate"},
  {TEST(rtt), .help = "A paced round-trip probe"},
  {.name = "fr", .kind = Kind::numberedTest, FIELD(fr), .choice = static_cast<u8>(fr), .least = 1, .most = 6,
   .tests = setOf({fr}), .sharing = Sharing::dictated, .tag = 2, .help = "Fast-registration tests"},
  {TEST(conform), .help = "The conformance suite, on the device that owns addr"},
  {TEST(stress), .help = "Seeded random verbs checked against a model, on the device that owns addr"},
  {TEST(io), .help = "Storage-shaped I/O"},
  {TEST(churn), .help = "Connection set-up and teardown"},
  {.name = "op", .kind = Kind::keyword, FIELD(op), .keywords = &kOperations, .tests = setOf({bw}),
   .sharing = Sharing::dictated, .tag = 3, .help = "The operation that moves the data"},
  {.name = "duplex", FIELD(duplex), .tests = setOf({bw, fr}), .sharing = Sharing::dictated, .tag = 4,
   .help = "Both sides move data at once (of the fr tests, 5 and 6)"},
  {.name = "transport", .kind = Kind::keyword, FIELD(transport), .keywords = &kTransports, .tests = setOf({rtt}),
   .sharing = Sharing::dictated, .tag = 5, .help = "The kind of queue pair; dc is mlx5's, and for user space only"},
  {.name = "only", .kind = Kind::text, FIELD(only), .tests = kSoloTests,
   .help = "Run only the cases, or take only the steps, whose names match one of these globs"},
  {.name = "skip", .kind = Kind::text, FIELD(skip), .tests = kSoloTests,
   .help = "Leave out the cases or the steps whose names match one of these globs"},
  {.name = "ops", .kind = Kind::text, FIELD(ops), .tests = setOf({stress}),
   .help = "The operations that it may use, such as write+read+send"},
  {.name = "strict", FIELD(strict), .tests = setOf({conform}),
   .help = "Fail a case that passes though it is expected to fail"},
  {.name = "read_pct", .kind = Kind::number, FIELD(readPct), .most = 100, .tests = setOf({io}), .roles = kClient,
   .help = "The percentage of requests that are reads, whose data the server WRITEs"},
  {.name = "abandon", .kind = Kind::number, FIELD(abandon), .most = 100, .tests = setOf({churn}), .roles = kClient,
   .help = "The percentage of connections that are dropped at a random step"},

  {.name = "count", .kind = Kind::number, FIELD(count), .most = kMostIterations, .tests = kRepeated,
   .roles = kActive, .sharing = Sharing::client, .tag = 6, .help = "Iterations; 0 is until stopped"},
  {.name = "duration", .kind = Kind::time, FIELD(duration), .most = kYear, .tests = kRepeated, .roles = kActive,
   .sharing = Sharing::client, .tag = 7, .help = "Run for this long; 0 is no limit"},
  {.name = "warmup", .kind = Kind::number, FIELD(warmup), .most = kMostIterations,
   .tests = kLatency | setOf({ping, bw, io, churn}), .roles = kActive, .sharing = Sharing::client, .tag = 8,
   .help = "Iterations left out of the figures"},
  {.name = "delay", .kind = Kind::time, FIELD(delay), .most = kYear, .tests = kLatency | setOf({ping, churn}),
   .roles = kActive, .sharing = Sharing::client, .tag = 9, .help = "The pause between iterations"},
  {.name = "size", .kind = Kind::bytes, FIELD(size), .least = 1, .most = kMaxSize, .tests = kRepeated,
   .sharing = Sharing::bounded, .tag = 10, .help = "Bytes in a transfer; on a server, the most that it accepts"},
  {.name = "min_size", .kind = Kind::bytes, FIELD(minSize), .least = 1, .most = kMaxSize, .tests = setOf({io}),
   .roles = kClient, .help = "Give each request a random length from this up to size"},
  {.name = "txdepth", .alias = "tx_depth", .kind = Kind::number, FIELD(txdepth), .least = 1, .most = kMostDepth,
   .tests = kRepeated & ~setOf({rtt, churn}), .sharing = Sharing::offered, .tag = 11, .help = "The send queue's depth"},
  {.name = "qps", .kind = Kind::number, FIELD(qps), .least = 1, .most = kMaxQps, .tests = kRepeated,
   .roles = kActive, .sharing = Sharing::client, .tag = 12, .help = "Connections"},
  {.name = "threads", .kind = Kind::number, FIELD(threads), .least = 1, .most = kMaxQps, .tests = kStanding,
   .sharing = Sharing::offered, .tag = 13, .help = "Threads that share the connections"},
  {.name = "cpu", .kind = Kind::number, FIELD(cpu), .most = 65535, .help = "The first CPU to pin threads to"},

  {.name = "mem_mode", .kind = Kind::keyword, FIELD(memMode), .keywords = &kMemModes, .tests = kKeyed,
   .sharing = Sharing::told, .tag = 14,
   .help = "How buffers get their keys: fast registration, one long-lived region, the global key, or a window"},
  {.name = "dmamr", CHOICE(memMode, MemMode::dma), .tests = kKeyed,
   .help = "The same as mem_mode=dma, which opens all memory to the peer"},
  {.name = "mw_type", .kind = Kind::number, FIELD(mwType), .least = 1, .most = 2, .tests = kStanding,
   .roles = kClient, .sharing = Sharing::client, .tag = 15, .help = "The type of window for mem_mode=mw"},
  {.name = "server_inv", .alias = "server_invalidate", FIELD(serverInv), .tests = setOf({ping, io}),
   .sharing = Sharing::either, .tag = 16, .help = "The server invalidates the client's key with SEND_WITH_INV"},
  {.name = "read_inv", FIELD(readInv), .tests = setOf({ping}), .sharing = Sharing::either, .tag = 17,
   .help = "The server reads with READ_WITH_INV on iWARP, elsewhere with READ and a fenced LOCAL_INV"},
  {.name = "local_dma_lkey", .alias = "stag0", FIELD(localDmaLkey), .tests = kStanding,
   .help = "Use the local DMA lkey for local buffers"},

  {.name = "cq", .kind = Kind::keyword, FIELD(cq), .keywords = &kCqModes,
   .sharing = Sharing::offered, .tag = 18, .help = "Where completions are reaped"},
  {.name = "poll", CHOICE(cq, CqMode::direct), .help = "The same as cq=direct"},
  {.name = "post_list", .kind = Kind::number, FIELD(postList), .least = 1, .most = kMostDepth,
   .tests = setOf({bw}), .sharing = Sharing::offered, .tag = 19, .help = "Requests chained in one post"},
  {.name = "cq_mod", .kind = Kind::number, FIELD(cqMod), .least = 1, .most = kMostDepth, .tests = setOf({bw}),
   .sharing = Sharing::offered, .tag = 20, .help = "Signal every Nth request"},
  {.name = "inline", .kind = Kind::bytes, FIELD(inlineBytes), .most = kMaxSize, .tests = setOf({wlat, slat, bw, rtt}),
   .sharing = Sharing::offered, .tag = 21, .help = "Send up to this many bytes inline"},
  {.name = "srq", FIELD(srq), .tests = kStanding, .sharing = Sharing::offered, .tag = 22,
   .help = "Use a shared receive queue"},

  {.name = "validate", FIELD(validate), .tests = kPaired, .sharing = Sharing::either, .tag = 23,
   .help = "Check the data of every transfer, not just of one"},
  {.name = "verbose", FIELD(verbose), .tests = setOf({ping, rtt}), .help = "Log each ping's data, or each probe's time"},
  {.name = "debug", FIELD(debug), .help = "Log each step"},
  {.name = "samples", FIELD(samples), .tests = kLatency | setOf({ping, io, churn}), .roles = kClient,
   .help = "Add the histogram of latencies, and the latest ones, to the report"},
  {.name = "timeout", .kind = Kind::time, FIELD(timeout), .least = 10 * kMillisecond, .most = kYear,
   .help = "The longest time without progress"},
  {.name = "wait", .kind = Kind::time, FIELD(wait), .most = kYear, .tests = kPaired,
   .help = "A server gives up if no client comes in this time; a client retries its server for as long"},
  {.name = "seed", .kind = Kind::number, FIELD(seed), .most = ~u64{0}, .sharing = Sharing::client, .tag = 24,
   .help = "Fixes every random choice"},
  {.name = "dry_run", FIELD(dryRun), .help = "Check the command and report its effective form; touch no device"},
};
// clang-format on

consteval bool tagsAreSound() {
  std::array<bool, 0x100> taken{};
  taken[kTestTag] = true;
  size_t count = 1;
  for (const Option& option : kOptions) {
    if ((option.tag == 0) != (option.sharing == Sharing::own)) return false;
    if (option.tag == 0) continue;
    if (std::exchange(taken[option.tag], true) || option.field.size > sizeof(u64)) return false;
    ++count;
  }
  return count <= Proposal::kCapacity;
}
static_assert(std::size(kOptions) <= KRPING_OPTIONS_MAX);
static_assert(tagsAreSound(), "each shared option needs a tag of its own, and room in a Proposal");

}  // namespace

std::span<const Option> options() { return kOptions; }

}  // namespace krping
