// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An AH decides what a datagram's routing header says, and that header leads back to its sender.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u8 kUdp = 17;

bool isIpv4(const LocalGid& gid) {
  return gid.type == KP_GID_ROCE_V2 && gid.address.gid[0] == 0 && gid.address.gid[10] == 0xff;
}

struct RoutingHeader {
  u32 version;
  u32 trafficClass;
  u32 hopLimit;
  u32 protocol;
  ConstBytes source;
  ConstBytes destination;
};

// IPv4's header is in the last half of the room.
RoutingHeader parseHeader(ConstBytes grh, bool ipv4) {
  if (!ipv4)
    return {grh[0] / 16U, grh[0] % 16U * 16 + grh[1] / 16U, grh[7], grh[6], grh.subspan(8, 16), grh.last(16)};
  const ConstBytes ip = grh.last(20);
  return {ip[0] / 16U, ip[1], ip[8], ip[9], ip.subspan(12, 4), ip.last(4)};
}

Status expectAddress(const char* which, const kp_port_address& expected, ConstBytes found) {
  if (std::ranges::equal(std::span(expected.gid).last(found.size()), found)) return {};
  return fail(Symptom::flags, "expected the {} address that was given, found another", which);
}

// Two UD QPs, and a datagram from one to the other.
class UdPath {
 public:
  explicit UdPath(Fixture& test) : test_(test) {}

  Status allocate() {
    memory_ = TRY(test_.registered(kWord, kGrhBytes + kWord));
    return {};
  }
  Status open() {
    TRY(allocate());
    return test_.connectByHand(KP_QP_UD);
  }
  kp_ah_attr path(u8 hopLimit, u8 trafficClass) const {
    kp_ah_attr path = test_.requester.attr().ah_attr;
    path.hop_limit = hopLimit;
    path.traffic_class = trafficClass;
    path.flow_label = 0x54321;
    return path;
  }
  Result<Ah*> createAh(const kp_ah_attr& path) const {
    Ah* ah = TRY(test_.loopback().keep<Ah>());
    TRY(ah->create(test_.device(), path));
    return ah;
  }

  // By the QP's own AH, unless another is given.
  Result<RoutingHeader> send(const Ah* ah = nullptr) {
    Step& step = *TRY(test_.requester.queue(KP_OP_SEND, memory_[0], memory_[1]));
    if (ah != nullptr) step.request.ud.ah = ah->get();
    TRY(test_.requester.post());
    const TrackedWr& received = *step.received;
    TRY(test_.requester.finish());
    arrival_ = received.wc.arrival;
    test_.doing().append("a datagram's routing header");
    return parseHeader(grh(), isIpv4(sender()));
  }
  Status expectAddresses() {
    const RoutingHeader header = TRY(send());
    const bool ipv4 = isIpv4(sender());
    TRY(expectValue("its version", ipv4 ? 4 : 6, header.version));
    if (sender().type == KP_GID_ROCE_V2) TRY(expectValue("its protocol", kUdp, header.protocol));
    TRY(expectAddress("source", sender().address, header.source));
    TRY(expectAddress("destination", test_.requester.attr().ah_attr.destination, header.destination));
    if (sender().type == KP_GID_IB) TRY(expectValue("slid", sender().address.lid, arrival_.slid));
    if (arrival_.network == KP_NETWORK_UNSAID) return {};
    const kp_network network = ipv4                              ? KP_NETWORK_IPV4
                               : sender().type == KP_GID_ROCE_V2 ? KP_NETWORK_IPV6
                                                                 : KP_NETWORK_GRH;
    return expectValue("network_hdr_type", network, arrival_.network);
  }

  const LocalGid& sender() const { return test_.requester.qp().byHand().gid(); }
  const kp_arrival& arrival() const { return arrival_; }
  ConstBytes grh() const { return memory_[1].shadow->expected(memory_[1].offset, kGrhBytes); }

 private:
  Fixture& test_;
  std::array<MrRange, 2> memory_;
  kp_arrival arrival_{};
};

Status expectPath(const kp_ah_attr& path, const RoutingHeader& header) {
  TRY(expectHopLimit(path, header.hopLimit));
  return expectValue("its traffic class", path.traffic_class, header.trafficClass & ~kEcnBits);
}

Status headerNamesBothEnds(Fixture& test) {
  UdPath route(test);
  TRY(route.open());
  return route.expectAddresses();
}

Status eachAhKeepsItsPath(Fixture& test) {
  UdPath route(test);
  TRY(route.open());
  const std::array paths{route.path(37, 0x28), route.path(255, 0), route.path(2, 0x90)};
  std::array<const Ah*, paths.size()> ahs{};
  for (size_t index = 0; index < paths.size(); ++index) ahs[index] = TRY(route.createAh(paths[index]));
  for (size_t index = 0; index < paths.size(); ++index)
    TRY(expectPath(paths[index], TRY(route.send(ahs[index]))));
  return {};
}

// On InfiniBand the subnet manager may have closed a service level.
Status everyServiceLevel(Fixture& test) {
  if (!TRY(test.queryPort()).ethernet) return unsupported("it applies only to RoCE");
  UdPath route(test);
  TRY(route.open());
  for (const u8 level : {3, 0, 7, 1}) {
    kp_ah_attr path = route.path(37, 0);
    path.sl = level;
    TRY(expectPath(path, TRY(route.send(TRY(route.createAh(path))))));
  }
  return {};
}

// As the MAD layer's users may, under a spinlock.
Status madeWithoutSleeping(Fixture& test) {
  TRY(test.createPair(KP_QP_UD));
  test.doing().append("making an AH with interrupts off");
  return checkOptional(kp_ah_try_atomically(test.device().get(), &test.requester.attr().ah_attr),
                       "create_ah that does not sleep");
}

Status answerFindsItsWay(Fixture& test) {
  const auto [buffer, answer] = TRY(test.registered(kGrhBytes + kWord, kWord));
  UdPath route(test);
  TRY(route.open());
  TRY(route.send());
  Ah* back = TRY(test.loopback().keep<Ah>());
  TRY(back->createReply(test.responder.qp().device(), route.arrival(), route.grh()));
  TRY(test.responder.queue(KP_OP_SEND, answer, buffer))->request.ud = {back->get(), route.arrival().src_qp,
                                                                       test.requester.attr().qkey};
  return test.responder.run();
}

Status ahReadsBack(Fixture& test) {
  UdPath route(test);
  TRY(route.open());
  const kp_ah_attr path = route.path(37, 0x28);
  kp_ah_attr found{};
  TRY(checkOptional(kp_ah_query(TRY(route.createAh(path))->get(), &found), "query_ah"));
  test.doing().append("querying an AH");
  return expectSamePath(path, found);
}

Status ahChanges(Fixture& test) {
  UdPath route(test);
  TRY(route.open());
  const Ah* ah = TRY(route.createAh(route.path(37, 0x28)));
  TRY(route.send(ah));
  const kp_ah_attr path = route.path(9, 0x90);
  TRY(checkOptional(kp_ah_modify(test.device().get(), ah->get(), &path), "modify_ah"));
  return expectPath(path, TRY(route.send(ah)));
}

// A port has GIDs for addresses that are not the host's yet, or not this network namespace's.
bool isUsable(const kp_gid_entry& entry, bool ipv4) {
  kp_address address{.family = static_cast<u8>(ipv4 ? KP_FAMILY_IPV4 : KP_FAMILY_IPV6)};
  std::ranges::copy(std::span(entry.address.gid).last(ipv4 ? 4 : 16), address.bytes);
  if (entry.address.gid[0] == 0xfe) std::ranges::copy(entry.netdev, address.scope);
  const auto refuse = [](Owned<ConnectRequest>& /*request*/, PrivateData& /*why*/) {};
  return Listener().listen(address, 0, refuse).has_value();
}

Status everyGidWorks(Fixture& test) {
  constexpr u32 kMostTried = 8;
  const auto [near, far] = TRY(test.registered(test.mtu() + 1));
  UdPath route(test);
  TRY(route.allocate());
  u32 tried = 0;
  for (u32 index = 0; index < std::min(test.device().info().gids, 256U) && tried < kMostTried; ++index) {
    kp_gid_entry entry{};
    if (kp_device_query_gid(test.device().get(), index, &entry) != 0 || entry.type != KP_GID_ROCE_V2)
      continue;
    const LocalGid gid{entry.address, static_cast<u8>(index), entry.type};
    if (entry.netdev_mtu < test.mtu() + kRoceHeaders || !isUsable(entry, isIpv4(gid))) continue;
    ++tried;
    for (const kp_qp_type type : {KP_QP_RC, KP_QP_UD}) {
      TRY(test.createPair(test.usualAttr(type), test.usualAttr(type), &gid));
      TRY(test.bringUp());
      TRY(type == KP_QP_RC ? test.requester.transfer(KP_OP_SEND, near, far) : route.expectAddresses());
    }
  }
  return tried != 0 ? Status() : unsupported("the port has no RoCE v2 GID");
}

constexpr Case kAhCases[] = {
    {"header", headerNamesBothEnds},        {"paths", eachAhKeepsItsPath},
    {"service_levels", everyServiceLevel},  {"atomic", madeWithoutSleeping, 0, kKernelVerbs | kCleanRecord},
    {"reply", answerFindsItsWay},           {"query", ahReadsBack, 0, kKernelVerbs},
    {"modify", ahChanges, 0, kKernelVerbs}, {"every_gid", everyGidWorks, 0, kOnePort},
};

}  // namespace

constinit const Family kAh{"ah", kAhCases, kInfiniBand};

}  // namespace krping::conform
