// One end of rping's wire protocol on rdma-core, a step at a time, so that a test can break it.
//
// A peer lives in a process of its own: rdma-core keeps a device open for good, which would
// keep later tests from deleting it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "process.hpp"

struct ibv_mr;
struct rdma_cm_id;

namespace krping::test {

struct Advert {
  uint64_t address = 0;
  uint32_t key = 0;
  uint32_t length = 0;
};

class RpingPeer {
 public:
  using Script = std::function<void(RpingPeer&)>;

  // Each runs the script once connected, then holds the connection open until it is killed.
  static Process client(int port, const Script& script, const std::string& privateData = "");
  static Process server(int port, const Script& script);

  // For a script that needs one more connection.
  static RpingPeer connect(int port, const std::string& privateData);
  // The private data that a client was accepted with.
  std::string_view acceptance() const;

  // The one buffer that is advertised, read into and written from.
  std::span<char> data() { return std::span(memory_).subspan(kDataOffset); }
  Advert advert(uint32_t length);

  // What the connection manager put into the address of the queue pair. Not for iWARP.
  int trafficClass() const;

  // An empty advert is the server's go-ahead.
  void send(Advert advert = {}, size_t bytes = sizeof(Advert));
  Advert receive();
  void sendBytes(std::string_view bytes);
  std::string receiveBytes();
  void read(Advert source);
  void write(Advert sink);
  // Disconnects, and ends the process.
  [[noreturn]] void leave();

  // The first half of a server's ping: fetches the client's data, and returns its sink.
  Advert fetch();

 private:
  static constexpr size_t kReceives = 16;
  static constexpr size_t kSlot = 512;
  static constexpr size_t kSendOffset = kReceives * kSlot;
  static constexpr size_t kDataOffset = kSendOffset + 4096;

  explicit RpingPeer(rdma_cm_id* id);
  [[noreturn]] void play(const Script& script);
  void postReceive(char* slot);
  void awaitSent();

  rdma_cm_id* id_;
  std::vector<char> memory_;
  ibv_mr* region_;
};

}  // namespace krping::test
