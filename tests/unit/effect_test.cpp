// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// For every workload and option, at either end: the option changes what happens, or the report lists it as
// ignored. Two runs that differ in one option are compared on the unseeded fabric, which repeats exactly.
#include <sstream>

#include "tests/system/harness/workloads.hpp"
#include "tests/unit/harness/control_tap.hpp"
#include "tests/unit/harness/modes.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

constexpr size_t kSize = 2000;

enum class Scene { plain, noPeer, linkCut, portTaken, faultExpected, corruption };

// One that shows an effect will do for its option.
struct Probe {
  const char* with;
  const char* without = "";
  const char* beside = "";  // on the client, in both runs
  Scene scene = Scene::plain;
};

constexpr Probe kProbes[] = {
    {"persistent"},
    {"addr=198.51.100.1"},
    {"port=7175", "", "", Scene::portTaken},
    {"src_addr=198.51.100.1"},
    {"device=nowhere0"},
    {"tos=8"},
    {"manual_qp"},
    {"op=read"},
    {"op=write"},
    {"op=send"},
    {"op=write_imm"},
    {"duplex"},
    {"duplex=0"},
    {"transport=dc"},
    {"transport=ud"},
    {"transport=rc"},
    {"only=*.read"},
    {"skip=*.write"},
    {"ops=write"},
    {"with=disconnect"},
    {"lossy"},
    {"ack_timeout=9", "ack_timeout=10"},
    {"strict", "", "only=basic.write", Scene::faultExpected},
    {"thorough", "", "only=consumers.threads"},
    {"read_pct=0"},
    {"abandon=100"},
    {"count=3"},
    {"duration=1us", "", "count=30"},
    {"warmup=2"},
    {"delay=1ms", "delay=2ms"},
    {"rate=1000", "rate=2000"},
    {"size=600"},
    {"size=4"},
    {"rxdepth=5"},
    {"sges=2"},
    {"rd_atomic=2"},
    {"mtu=2048"},
    {"retry=1"},
    {"rnr_retry=1"},
    {"comp_vector=1"},
    {"numa=1"},
    {"min_size=600"},
    {"txdepth=65536"},
    {"txdepth=1", "txdepth=9"},
    {"qps=3", "qps=2"},
    {"threads=2", "", "qps=2"},
    {"cpu=1"},
    {"mem_mode=dma", "mem_mode=reg"},
    {"mw_type=1", "", "mem_mode=mw"},
    {"server_inv"},
    {"read_inv"},
    {"local_dma_lkey"},
    {"cq=direct", "cq=workqueue"},
    {"post_list=1", "post_list=3"},
    {"cq_mod=1", "cq_mod=3"},
    {"inline=1k"},
    {"srq"},
    {"validate"},
    {"validate", "", "", Scene::corruption},
    {"verbose"},
    {"debug"},
    {"samples"},
    {"timeout=1", "timeout=2", "", Scene::linkCut},
    {"wait=1", "wait=2", "", Scene::noPeer},
    {"dry_run"},
};

const Option& optionOf(const Probe& probe) {
  const std::string_view text = probe.with;
  return *findOption(text.substr(0, text.find('=')));
}

const std::set<std::string> kFromTheDevice{"read_inv", "rd_atomic", "mtu", "retry", "rnr_retry"};

bool carriesData(const fake::Transfer& transfer) {
  return transfer.opcode == KP_OP_FETCH_ADD || transfer.data.size() == kSize ||
         transfer.data.size() == KP_GRH_BYTES + kSize;
}

struct Observation {
  bool differsFrom(const Observation& other) const {
    // That the client tells its server of an option takes time too, and is no effect.
    return facts != other.facts || (introductions == other.introductions && times != other.times);
  }

  void take(const Outcome& outcome, const std::string& end) {
    std::istringstream lines(outcome.report);
    for (std::string line; std::getline(lines, line);) {
      const std::string key = line.substr(0, line.find('='));
      // Most keys that are named after an option repeat it.
      const bool echo = key == "command" || key == "ignored" || key == "run_id" ||
                        (findOption(key) != nullptr && !kFromTheDevice.contains(key));
      if (!echo) ++(key.ends_with("_ns") || key.ends_with("_per_sec") ? times : facts)[end + line];
    }
  }

  std::map<std::string, u64> facts;
  std::map<std::string, u64> times;
  size_t introductions = 0;  // their bytes
  std::string ignored;       // at the end that was given the option
};

class Effects : public testing::TestWithParam<std::string> {
 protected:
  static bool solo() { return workloadIn(GetParam().c_str()).solo; }
  static bool isSuite() { return workloadIn(GetParam().c_str()).headline == Headline::cases; }

  // Then the parser has put its default back, and there is nothing to compare.
  static bool listedAtOnce(const Probe& probe, bool atServer) {
    const std::string command = atServer ? server(probe.with)
                                         : fmt::format("{}addr=192.0.2.1,{},{},{}", solo() ? "" : "client,",
                                                       GetParam(), probe.beside, probe.with);
    Config config;
    return parseCommand(command, config) && config.ignoredSettings.has(optionOf(probe).setting());
  }

  static Observation observe(const Probe& probe, const std::string& option, bool atServer) {
    const World world;
    fabric.features |= KP_FEATURE_MW;
    fabric.device.capabilities &= ~KP_CAP_MW_TYPE_1;
    std::optional<Job> squatter;
    if (probe.scene == Scene::portTaken) squatter.emplace(server("port=7175")).awaitConnected();

    fake::sleepFor(kSecond - fake::now() % kSecond);  // the fabric's time slices go by its clock
    const u64 began = fake::now();
    Observation seen;
    u64 payloads = 0;
    fabric.faults.onCompletion = [&](kp_wc& wc) {
      seen.facts["invalidations"] += (wc.flags & KP_WC_WITH_INVALIDATE) != 0 ? 1 : 0;
      return true;
    };
    fabric.faults.onCall = [&](std::string_view call) {
      ++seen.facts[std::string(call)];
      seen.times["of the calls"] += fake::now() - began;
      return false;
    };
    fabric.faults.onTransfer = [&](fake::Transfer& transfer) {
      if (probe.scene == Scene::linkCut) fabric.faults.stall = true;
      // Past the first iteration, and before the last.
      if (probe.scene == Scene::corruption && carriesData(transfer) && ++payloads == 3)
        transfer.data[transfer.data.size() > kSize ? KP_GRH_BYTES : 0] ^= 1;
      const std::optional<MessageType> control = controlTypeOf(transfer);
      if (control && *control <= MessageType::welcome) seen.introductions += transfer.data.size();
      if (!control)
        ++seen.facts[std::to_string(transfer.opcode) + " of " + std::to_string(transfer.data.size())];
    };

    const Pair pair = play(probe, option, atServer);
    fabric.faults = {};
    if (isSuite()) forgiveMeantRefusals();
    seen.times["in all"] = fake::now() - began;
    seen.facts["lines of the log"] = std::ranges::count(fabric.log, '\n');
    seen.facts["ack timeout"] = fabric.ackTimeout;
    for (const kp_qp_init_attr& qp : fabric.createdQps)
      ++seen.facts[fmt::format("QP {} {} {}", qp.recv_depth, qp.max_send_sge, qp.backend_moves)];
    for (const u32 vector : fabric.vectors) ++seen.facts[fmt::format("vector {}", vector)];
    seen.take(pair.server, "server ");
    seen.take(pair.client, "client ");
    seen.ignored = (atServer ? pair.server : pair.client)["ignored"];
    return seen;
  }

 private:
  static Pair play(const Probe& probe, const std::string& option, bool atServer) {
    const std::string rows = probe.scene == Scene::faultExpected ? "* * basic.write other xfail seen\n" : "";
    // A suite has many cases, and a walk must be long enough to take every kind of step.
    const std::string driving = fmt::format("{},size={},txdepth=6,seed=1,{},{},{}", GetParam(),
                                            GetParam().contains("fetch_add") ? kAtomicSize : kSize,
                                            isSuite()                ? "only=basic.*"
                                            : GetParam() == "stress" ? "count=100"
                                                                     : "count=7",
                                            probe.beside, atServer ? "" : option);
    if (solo()) return {.client = run("addr=192.0.2.1," + driving, rows)};
    if (probe.scene != Scene::noPeer) return runPair(atServer ? option : "", driving, rows);
    return atServer ? Pair{.server = run(server(GetParam() + "," + option))}
                    : Pair{.client = run(client(driving))};
  }
};

std::vector<std::string> everyMode() {
  std::vector<std::string> modes = pairedModes();
  modes.insert(modes.end(), {"bw,op=fetch_add", "bw,op=write_imm", "bw,transport=ud", "wlat,op=write_imm",
                             "slat,transport=ud"});
  for (const Workload* workload : workloads())
    if (workload->solo) modes.emplace_back(workload->name());
  return modes;
}

INSTANTIATE_TEST_SUITE_P(, Effects, testing::ValuesIn(everyMode()),
                         [](const auto& info) { return testName(info.param); });

TEST_P(Effects, AnOptionHasOneOrIsListed) {
  for (const bool atServer : {false, true}) {
    if (atServer && solo()) continue;
    // A suite's `debug` raises the level of its lines, and the fabric's log has no levels.
    Settings explained = isSuite() ? Settings{Setting::debug} : Settings();
    std::map<std::string, Observation> baselines;
    for (const Probe& probe : kProbes) {
      const Option& option = optionOf(probe);
      if (listedAtOnce(probe, atServer)) explained.add(option.setting());
      if (explained.has(option.setting())) continue;
      const Observation with = observe(probe, probe.with, atServer);
      const auto [baseline, fresh] = baselines.try_emplace(
          fmt::format("{} {} {}", probe.without, probe.beside, static_cast<int>(probe.scene)));
      if (fresh) baseline->second = observe(probe, probe.without, atServer);

      const bool listed = ("," + with.ignored + ",").contains(fmt::format(",{},", option.name));
      const bool acts = with.differsFrom(baseline->second);
      EXPECT_FALSE(listed && acts) << probe.with
                                   << " is listed as ignored, and is not; at the server: " << atServer;
      if (listed || acts) explained.add(option.setting());
    }
    for (const Probe& probe : kProbes)
      EXPECT_TRUE(explained.has(optionOf(probe).setting()))
          << probe.with << " has no effect, and is not listed; at the server: " << atServer;
  }
}

TEST(Probes, CoverEveryOption) {
  // These say what runs. And every run has a seed, whether it makes a random choice or not.
  Settings covered{Setting::role, Setting::test, Setting::fr, Setting::seed};
  for (const Probe& probe : kProbes) covered.add(optionOf(probe).setting());
  for (const Option& option : options()) EXPECT_TRUE(covered.has(option.setting())) << option.name;
}

}  // namespace
}  // namespace krping::test
