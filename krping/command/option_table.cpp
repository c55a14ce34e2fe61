// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every option, in the order in which the manual lists them and an effective command prints them.
#include <krping/options.h>

#include "krping/command/agreement.hpp"
#include "krping/command/descriptor.hpp"

namespace krping {
namespace {

constexpr u64 kMostIterations = ~u64{0} >> 1;
constexpr u64 kYear = kSecond * 60 * 60 * 24 * 365;
constexpr u64 kMostDepth = 65536;

constexpr Roles kServer{Role::server};
constexpr Roles kClient{Role::client};
constexpr Roles kActive{Role::client, Role::both};

constexpr Keywords kOperations{{"write"},        {"read"},      {"send"},    {"fetch_add"},
                               {"compare_swap"}, {"write_imm"}, {"send_imm"}};
constexpr Keywords kTransports{{"rc"}, {"dc"}, {"ud"}};
constexpr Keywords kMemModes{{"reg", "fastreg"}, {"mr"}, {"dma"}, {"mw", "window"}};
constexpr Keywords kCqModes{{"softirq"}, {"workqueue"}, {"direct"}};
static_assert(KP_CQ_SOFTIRQ == 0 && KP_CQ_WORKQUEUE == 1 && KP_CQ_DIRECT == 2);

// clang-format off
#define CHOICE(name, value) .kind = Kind::choice, KRPING_FIELD(name), .choice = static_cast<u8>(value)

constexpr Option kWhere[] = {
  {.name = "server", CHOICE(role, Role::server), .help = "Wait for a client, and serve the test that it picks"},
  {.name = "client", CHOICE(role, Role::client), .help = "Connect to a server and run a test"},
  {.name = "persistent", KRPING_FIELD(persistent), .roles = kServer,
   .help = "Go on serving clients, many at once, until stopped"},

  {.name = "addr", .kind = Kind::address, KRPING_FIELD(addr),
   .help = "The server's IPv4 or IPv6 address, with %ifname if link-local; a server without one listens on all"},
  {.name = "addr6", .kind = Kind::address, KRPING_FIELD(addr), .least = KP_FAMILY_IPV6,
   .help = "The same as addr, for IPv6 only"},
  {.name = "device", .kind = Kind::name, KRPING_FIELD(device),
   .help = "This end's device, in place of its address: NAME or NAME:PORT, or the name of its interface"},
  {.name = "port", .kind = Kind::number, KRPING_FIELD(port), .least = 1, .most = 65535, .help = "The server's port"},
  {.name = "src_addr", .kind = Kind::address, KRPING_FIELD(srcAddr), .roles = kActive,
   .help = "The client's source address; for a test that makes both ends, an address of the requester's device"},
  {.name = "tos", .kind = Kind::number, KRPING_FIELD(tos), .most = 255, .roles = kActive, .help = "Type of service"},
  {.name = "manual_qp", KRPING_FIELD(manualQp), .help = "Make the QP without rdma_cm, and move it by hand, as rping -q does"},
};

// The workloads' keywords come between the two.
constexpr Option kHow[] = {
  {.name = "op", .kind = Kind::keyword, KRPING_FIELD(op), .keywords = &kOperations,
   .sharing = Sharing::dictated, .tag = 3, .help = "The operation that moves the data; rlat takes the atomics, wlat write_imm, and slat send_imm"},
  {.name = "duplex", KRPING_FIELD(duplex), .sharing = Sharing::dictated, .tag = 4,
   .help = "Both ends move data at once"},
  {.name = "transport", .kind = Kind::keyword, KRPING_FIELD(transport), .keywords = &kTransports,
   .sharing = Sharing::dictated, .tag = 5, .help = "The kind of QP; ud is for SENDs, and dc for rtt, on mlx5 in user space"},
  {.name = "only", .kind = Kind::text, KRPING_FIELD(only),
   .help = "Run only the cases, or take only the steps, whose names match one of these globs"},
  {.name = "skip", .kind = Kind::text, KRPING_FIELD(skip),
   .help = "Leave out the cases or the steps whose names match one of these globs"},
  {.name = "ops", .kind = Kind::text, KRPING_FIELD(ops),
   .help = "The operations that it may use, such as write+read+send"},
  {.name = "with", .kind = Kind::text, KRPING_FIELD(with),
   .help = "The disturbances: qp_error, disconnect and invalidate, or outside; the program has those of the host too"},
  {.name = "strict", KRPING_FIELD(strict), .help = "Fail a case that passes though it is expected to fail"},
  {.name = "thorough", KRPING_FIELD(thorough), .help = "Take minutes, and try the largest queues and the kernel's pool of CQs"},
  {.name = "lossy", KRPING_FIELD(lossy),
   .help = "The link may lose, repeat or reorder packets: resend sooner, and do only what must survive that"},
  {.name = "read_pct", .kind = Kind::number, KRPING_FIELD(readPct), .most = 100, .roles = kClient,
   .help = "The percentage of requests that are reads, whose data the server WRITEs"},
  {.name = "abandon", .kind = Kind::number, KRPING_FIELD(abandon), .most = 100, .roles = kClient,
   .help = "The percentage of connections that are dropped at a random step"},

  {.name = "count", .kind = Kind::number, KRPING_FIELD(count), .most = kMostIterations,
   .roles = kActive, .sharing = Sharing::client, .tag = 6, .help = "Iterations; 0 is until stopped"},
  {.name = "duration", .kind = Kind::time, KRPING_FIELD(duration), .most = kYear, .roles = kActive,
   .sharing = Sharing::client, .tag = 7, .help = "Run for this long; 0 is no limit"},
  {.name = "warmup", .kind = Kind::number, KRPING_FIELD(warmup), .most = kMostIterations,
   .roles = kActive, .sharing = Sharing::client, .tag = 8,
   .help = "Iterations left out of the figures"},
  {.name = "delay", .kind = Kind::time, KRPING_FIELD(delay), .most = kYear,
   .roles = kActive, .sharing = Sharing::client, .tag = 9, .help = "The pause between iterations"},
  {.name = "rate", .kind = Kind::number, KRPING_FIELD(rate), .least = 1, .most = 1'000'000'000,
   .roles = kActive, .sharing = Sharing::client, .tag = 25,
   .help = "Operations a second, over all connections; a latency then counts from when its request was due"},
  {.name = "size", .kind = Kind::bytes, KRPING_FIELD(size), .least = 1, .most = kMaxSize,
   .sharing = Sharing::bounded, .tag = 10, .help = "Bytes in a transfer; on a server, the most that it accepts"},
  {.name = "min_size", .kind = Kind::bytes, KRPING_FIELD(minSize), .least = 1, .most = kMaxSize,
   .roles = kClient, .help = "Give each request a random length from this up to size"},
  {.name = "txdepth", .alias = "tx_depth", .kind = Kind::number, KRPING_FIELD(txdepth), .least = 1, .most = kMostDepth,
   .sharing = Sharing::offered, .tag = 11, .help = "The send queue's depth"},
  {.name = "rxdepth", .alias = "rx_depth", .kind = Kind::number, KRPING_FIELD(rxdepth), .least = 1, .most = kMostDepth,
   .sharing = Sharing::offered, .tag = 26, .help = "Receives that are kept posted on each connection"},
  {.name = "qps", .kind = Kind::number, KRPING_FIELD(qps), .least = 1, .most = kMaxQps,
   .roles = kActive, .sharing = Sharing::client, .tag = 12, .help = "Connections"},
  {.name = "threads", .kind = Kind::number, KRPING_FIELD(threads), .least = 1, .most = kMaxQps,
   .sharing = Sharing::offered, .tag = 13, .help = "Threads that share the connections"},
  {.name = "cpu", .kind = Kind::cpus, KRPING_FIELD(cpu), .most = 65535,
   .help = "The CPUs to pin threads to in turn, such as 0-3+8; a single number is the first of as many as there are threads"},
  {.name = "numa", .kind = Kind::node, KRPING_FIELD(numa), .most = kMostNodes - 1,
   .help = "The NUMA node for threads and buffers, or any; by default the device's"},

  {.name = "mem_mode", .kind = Kind::keyword, KRPING_FIELD(memMode), .keywords = &kMemModes,
   .sharing = Sharing::told, .tag = 14,
   .help = "How buffers get their keys: fast registration, one long-lived MR, the global key, or an MW"},
  {.name = "dmamr", CHOICE(memMode, MemMode::dma),
   .help = "The same as mem_mode=dma, which opens all memory to the peer"},
  {.name = "mw_type", .kind = Kind::number, KRPING_FIELD(mwType), .least = 1, .most = 2,
   .roles = kClient, .sharing = Sharing::client, .tag = 15, .help = "The type of MW for mem_mode=mw"},
  {.name = "server_inv", .alias = "server_invalidate", KRPING_FIELD(serverInv),
   .sharing = Sharing::either, .tag = 16, .help = "The server invalidates the client's key with SEND_WITH_INV"},
  {.name = "read_inv", KRPING_FIELD(readInv), .sharing = Sharing::either, .tag = 17,
   .help = "The server reads with READ_WITH_INV on iWARP, elsewhere with READ and a fenced LOCAL_INV"},
  {.name = "local_dma_lkey", .alias = "stag0", KRPING_FIELD(localDmaLkey),
   .help = "Use the local DMA lkey for local buffers"},

  {.name = "cq", .kind = Kind::keyword, KRPING_FIELD(cq), .keywords = &kCqModes,
   .sharing = Sharing::offered, .tag = 18, .help = "Where completions are reaped"},
  {.name = "poll", CHOICE(cq, CqMode::direct), .help = "The same as cq=direct"},
  {.name = "comp_vector", .kind = Kind::number, KRPING_FIELD(compVector), .most = 65535,
   .help = "The first connection's completion vector, and the next take those after it; by default each has its CPU's number"},
  {.name = "post_list", .kind = Kind::number, KRPING_FIELD(postList), .least = 1, .most = kMostDepth,
   .sharing = Sharing::offered, .tag = 19, .help = "Requests chained in one post"},
  {.name = "cq_mod", .kind = Kind::number, KRPING_FIELD(cqMod), .least = 1, .most = kMostDepth,
   .sharing = Sharing::offered, .tag = 20, .help = "Signal every Nth request"},
  {.name = "inline", .kind = Kind::bytes, KRPING_FIELD(inlineBytes), .most = kMaxSize,
   .sharing = Sharing::offered, .tag = 21, .help = "Send up to this many bytes inline"},
  {.name = "sges", .kind = Kind::number, KRPING_FIELD(sges), .least = 1, .most = 255,
   .sharing = Sharing::offered, .tag = 27, .help = "SGEs in each request of the send queue"},
  {.name = "srq", KRPING_FIELD(srq), .sharing = Sharing::offered, .tag = 22,
   .help = "Use a shared receive queue"},

  {.name = "rd_atomic", .kind = Kind::number, KRPING_FIELD(rdAtomic), .least = 1, .most = 255,
   .roles = kActive, .sharing = Sharing::client, .tag = 28,
   .help = "READs and atomics in flight on each connection; by default as many as the device and txdepth allow"},
  {.name = "mtu", .kind = Kind::bytes, KRPING_FIELD(mtu), .least = 256, .most = 4096,
   .roles = kActive, .sharing = Sharing::client, .tag = 29, .help = "The path MTU, a power of two; by default the path's own"},
  {.name = "retry", .kind = Kind::number, KRPING_FIELD(retry), .most = 7,
   .roles = kActive, .sharing = Sharing::client, .tag = 30, .help = "How often a request that nothing answers is sent again"},
  {.name = "rnr_retry", .kind = Kind::number, KRPING_FIELD(rnrRetry), .most = 7,
   .roles = kActive, .sharing = Sharing::client, .tag = 31, .help = "How often one that finds no receive is; 7 is for ever"},
  {.name = "ack_timeout", .kind = Kind::number, KRPING_FIELD(ackTimeout), .least = 1, .most = 31,
   .sharing = Sharing::offered, .tag = 32,
   .help = "A request is sent again after 4.096 us times two to this power; the default is 14 with lossy, and the path's between a client and a server"},

  {.name = "validate", KRPING_FIELD(validate), .sharing = Sharing::either, .tag = 23,
   .help = "Check the data of every transfer, not just of one"},
  {.name = "verbose", KRPING_FIELD(verbose), .help = "Log each ping's data, or each probe's time"},
  {.name = "debug", KRPING_FIELD(debug), .help = "Log each step"},
  {.name = "samples", KRPING_FIELD(samples), .roles = kClient,
   .help = "Add the histogram of latencies, and the latest ones, to the report"},
  {.name = "timeout", .kind = Kind::time, KRPING_FIELD(timeout), .least = 10 * kMillisecond, .most = kYear,
   .help = "The longest time without progress"},
  {.name = "wait", .kind = Kind::time, KRPING_FIELD(wait), .most = kYear,
   .help = "A server gives up if no client comes in this time; a client retries its server for as long, and recover its port"},
  {.name = "seed", .kind = Kind::number, KRPING_FIELD(seed), .most = ~u64{0}, .sharing = Sharing::client, .tag = 24,
   .help = "Fixes every random choice"},
  {.name = "dry_run", KRPING_FIELD(dryRun), .help = "Check the command and report its effective form; touch no device"},
};
// clang-format on

consteval bool tagsAreSound() {
  std::array<bool, 0x100> taken{};
  taken[kTestTag] = taken[kVariantTag] = true;
  size_t count = 2;
  for (const std::span<const Option> rows :
       {std::span<const Option>(kWhere), std::span<const Option>(kHow)}) {
    for (const Option& option : rows) {
      if ((option.tag == 0) != (option.sharing == Sharing::own)) return false;
      if (option.tag == 0) continue;
      if (std::exchange(taken[option.tag], true) || option.field.size > sizeof(u64)) return false;
      ++count;
    }
  }
  return count <= Proposal::kCapacity;
}
static_assert(std::size(kWhere) + kMostWorkloads + std::size(kHow) <= KRPING_OPTIONS_MAX);
static_assert(tagsAreSound(), "each shared option needs a tag of its own, and room in a Proposal");

}  // namespace

size_t Options::size() const { return std::size(kWhere) + workloads().size() + std::size(kHow); }

const Option& Options::operator[](size_t index) const {
  if (index < std::size(kWhere)) return kWhere[index];
  index -= std::size(kWhere);
  const std::span<const Workload* const> all = workloads();
  return index < all.size() ? all[index]->keyword : kHow[index - all.size()];
}

}  // namespace krping
