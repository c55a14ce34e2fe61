// The guest that tools/guest/run set up: its addresses, its device and its kernel's log.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "process.hpp"

namespace krping::test::guest {

// The value of KRPING_<name>. Throws outside a guest, so these tests never touch a real machine.
std::string setting(const std::string& name);

inline std::string addr() { return setting("ADDR"); }
inline std::string addr6() { return setting("ADDR6"); }
inline std::string linkLocal() { return setting("LINK_LOCAL") + "%" + setting("NETDEV"); }
inline std::string device() { return setting("DEVICE"); }
inline bool isSiw() { return setting("DRIVER") == "siw"; }
// Whether a sweep should take every step, not a sample.
bool thorough();
// A number below the bound, for a test that takes a sample. It follows from KRPING_SEED and the test's name
// alone, so a test replays by itself; and seeds in a row give each number in turn.
uint64_t pick(uint64_t bound);

// Of one NUMA node, or of all. It includes the pages on the per-CPU lists, which MemFree leaves out: they can
// be an eighth of the memory, and they are handed out first.
int64_t freeKib(std::optional<int> node = {});

// A port that no earlier test has used, and that the kernel gives to no client as its own.
int freshPort();
// Waits for anyone, in the kernel or not, to listen for RDMA connections on the port.
void awaitListener(int port);

// Switches on a bug of tests/mutants/rxe.bugs, or "none".
void plant(const std::string& bug);
// Makes the device anew, with these of tests/mutants/rxe.traits: "a,b", or "none".
void imitate(const std::string& traits);
void deleteDevice();
// Brings back the device and the module, if a test took them away.
void restore();
// Each device's counts of PDs, CQs, QPs, connection IDs and regions.
std::string resources();

// siw answers a connect before it listens to its socket, and misses a message that comes in between. krping
// steers round that; tests with other peers keep this, which delays siw's packets by more than the gap.
class SiwGrace {
 public:
  SiwGrace();
  SiwGrace(const SiwGrace&) = delete;
  ~SiwGrace();
};

// The kernel's messages since this object was made, one on each line.
class Log {
 public:
  Log();
  const std::string& text();
  // Returns as soon as the words have been logged.
  void await(const std::string& words);

 private:
  File kmsg_;
  std::string text_;
};

}  // namespace krping::test::guest
