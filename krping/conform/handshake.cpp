// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What rdma_cm carries between the two ends. On iWARP all of it is the driver's work.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

struct Words {
  Words(Fixture& test, size_t length) {
    data.length = static_cast<u8>(length);
    Pattern(test.random().next(), 0, 0).fill(Bytes(data.storage).first(length));
  }

  PrivateData data;
};

// InfiniBand pads it with zeros.
Status expectWords(const Fixture& test, const char* where, ConstBytes sent, ConstBytes heard) {
  if (heard.size() < sent.size() || (test.device().iwarp() && heard.size() != sent.size()))
    return fail(Symptom::byteLen, "expected {} bytes of private data with the {}, found {}", sent.size(),
                where, heard.size());
  const auto isZero = [](u8 byte) { return byte == 0; };
  if (std::ranges::equal(sent, heard.first(sent.size())) &&
      std::ranges::all_of(heard.subspan(sent.size()), isZero))
    return {};
  return fail(Symptom::data, "expected the {} bytes of private data that went with the {}, found others",
              sent.size(), where);
}

Status privateDataArrives(Fixture& test) {
  constexpr std::array<std::array<size_t, 2>, 3> kLengths{
      {{Handshake::kInRequest, PrivateData::kCapacity}, {1, 3}, {0, 0}}};
  for (const auto [inRequest, inAnswer] : kLengths) {
    const Words request(test, inRequest);
    const Words answer(test, inAnswer);
    TRY(test.connect(test.usualAttr(), test.usualAttr(), {request.data.bytes(), answer.data.bytes()}));
    test.doing().append("connecting");
    TRY(expectWords(test, "request", request.data.bytes(),
                    test.responder.connection().cm().peerData().bytes().subspan(sizeof(u64))));
    TRY(expectWords(test, "answer", answer.data.bytes(),
                    test.requester.connection().cm().peerData().bytes()));
  }
  return {};
}

Status rejectionSaysWhy(Fixture& test) {
  for (const size_t length : {PrivateData::kInRejection, size_t{5}}) {
    const Words why(test, length);
    PrivateData heard;
    test.doing().append("being rejected");
    TRY(test.loopback().beRejected(&why.data, heard));
    TRY(expectWords(test, "rejection", why.data.bytes(), heard.bytes()));
  }
  return test.connect();
}

Status nobodyListens(Fixture& test) {
  PrivateData heard;
  test.doing().append("connecting to a port where nobody listens");
  TRY(test.loopback().beRejected(nullptr, heard));
  return test.connect();
}

constexpr u32 kAskedReads = 4;
constexpr u32 kServedReads = 2;

Status connectLopsided(Fixture& test, u32 reads = kAskedReads, std::optional<u32> serverServes = {}) {
  if (std::min(test.loopback().limit(&kp_device_info::max_initiator_depth),
               test.loopback().limit(&kp_device_info::max_responder_resources)) < kAskedReads)
    return unsupported("the device has too few READs in flight");
  QpAttr client = test.usualAttr();
  client.reads = reads;
  client.servedReads = kServedReads;
  QpAttr server = test.usualAttr();
  server.servedReads = serverServes;
  return test.connect(client, server);
}

// Whichever way an iWARP driver reports the depths, neither end may be asked for more than it serves.
template <u32 reads, u32 serverServes>
Status depthsAreKept(Fixture& test) {
  constexpr u32 kReads = 12;
  const u32 length = 2 * test.mtu();
  const auto [near, far] = TRY(test.registered(kReads * length));
  TRY(connectLopsided(test, reads, serverServes));
  TRY(test.requester.barrier());  // on iWARP the client speaks first
  const auto readAll = [&](TestQp& reader, const MrRange& sink, const MrRange& source) -> Status {
    for (u32 at = 0; at < sink.length; at += length)
      TRY(reader.queue(KP_OP_READ, sink.part(at, length), source.part(at, length)));
    return reader.run();
  };
  if (reads != 0) TRY(readAll(test.requester, near, far));
  return readAll(test.responder, far, near);
}

Status depthsReadBack(Fixture& test) {
  TRY(connectLopsided(test));
  test.doing().append("querying the depths that the client has asked for");
  const kp_qp_attr found =
      TRY(test.requester.connection().query(KP_QP_MAX_QP_RD_ATOMIC | KP_QP_MAX_DEST_RD_ATOMIC));
  if (test.device().iwarp() && found.max_rd_atomic == 0 && found.max_dest_rd_atomic == 0)
    return unsupported("the driver does not tell what MPA has agreed on");
  TRY(expectValue("max_rd_atomic", kAskedReads, found.max_rd_atomic));
  return expectValue("max_dest_rd_atomic", kServedReads, found.max_dest_rd_atomic);
}

Status serverDisconnects(Fixture& test) {
  const TrackedWr& received = *TRY(test.responder.postReceive(TRY(test.responder.registered(kWord))));
  test.expectErrors();
  test.doing().append("disconnecting at the server");
  TRY(checkCall(kp_cm_disconnect(test.responder.connection().cm().get()), "disconnect"));
  TRY(test.awaitStatus(received, KP_WC_WR_FLUSH_ERR));
  return test.loopback().await("event at the client", [&] { return test.requester.connection().peerLeft(); });
}

constexpr Case kCmCases[] = {
    {"private_data", privateDataArrives},
    {"reject", rejectionSaysWhy},
    {"no_listener", nobodyListens},
    {"depths", depthsAreKept<kAskedReads, kAskedReads>, kRead},
    {"depths_lowered", depthsAreKept<kAskedReads, 1>, kRead},
    {"depths_one_way", depthsAreKept<0, 0>, kRead},
    {"depths_read_back", depthsReadBack},
    {"server_disconnects", serverDisconnects},
};

}  // namespace

constinit const Family kCm{"cm", kCmCases};

}  // namespace krping::conform
