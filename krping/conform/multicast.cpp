// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each QP that is attached to a group gets a copy of what is sent to it, and no other QP does.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kListeners = 3;

// The port's membership of a group of its own choosing, which lasts as long as this.
class Membership : Pinned {
 public:
  Status join(Fixture& test) {
    const kp_address& local = test.loopback().address();
    if (local.family != KP_FAMILY_IPV4) return unsupported("rdma_cm joins only IPv4 groups on RoCE v2");
    const u64 random = kp_random();
    const kp_address address{KP_FAMILY_IPV4,
                             {239, 195, static_cast<u8>(random), static_cast<u8>(random >> 8)}};
    test.doing().append("joining a multicast group");
    TRY(checkCall(create(cm_, kp_cm_join, onEvent, this, &local, &address), "join_multicast"));
    TRY(test.watchFor("answer to joining", [&] { return answered_.load(); }));
    if (status_ != 0) return unsupported("the network has no group for us: {}", errnoName(-status_));
    group.path.hop_limit = 1;  // no router passes it on
    return {};
  }

  kp_group group{};

 private:
  static bool onEvent(void* context, const kp_cm_event* event) {
    auto& membership = *static_cast<Membership*>(context);
    if (membership.answered_) return true;
    membership.group = event->group;
    membership.status_ = event->type == KP_CM_MULTICAST_JOIN ? 0 : std::min(event->status, -1);
    return membership.answered_ = true;
  }

  std::atomic<bool> answered_ = false;
  int status_ = 0;
  Cm cm_;
};

// A sender, and some QPs that may listen to it.
class Audience {
 public:
  explicit Audience(Fixture& test) : test_(test) {}

  Status gather() {
    message_ = TRY(test_.requester.registered(test_.mtu()));
    for (MrRange& buffer : buffers_) buffer = TRY(test_.responder.registered(kGrhBytes + test_.mtu()));
    for (QpPair*& pair : pairs_) {
      TRY(test_.createPair(KP_QP_UD));
      pair = &test_.pair();
    }
    membership_ = TRY(test_.loopback().keep<Membership>());
    TRY(membership_->join(test_));
    for (QpPair* pair : pairs_) {
      test_.switchTo(*pair);
      test_.responder.attr().qkey = membership_->group.qkey;
      TRY(test_.bringUp());
    }
    Ah* ah = TRY(test_.loopback().keep<Ah>());
    TRY(ah->create(test_.device(), membership_->group.path));
    target_ = {ah->get(), membership_->group.qp_number, membership_->group.qkey};
    return {};
  }

  Connection& listener(u32 index) const { return pairs_[index]->responder.connection(); }
  const kp_port_address& group() const { return membership_->group.path.destination; }
  u32 qkey() const { return target_.qkey; }
  Status backToInit(u32 index) const {
    TRY(pairs_[index]->responder.byHand().moveTo(KP_QPS_RESET));
    return pairs_[index]->responder.byHand().advanceTo(KP_QPS_INIT);
  }

  // Each listener has a receive waiting, which it keeps until it gets a copy.
  Status expectHeardBy(std::array<bool, kListeners> hears) {
    for (u32 index = 0; index < kListeners; ++index) {
      if (copies_[index] != nullptr) continue;
      test_.switchTo(*pairs_[index]);
      copies_[index] = TRY(test_.loopback().keep<Step>());
      TRY(copies_[index]->prepare(KP_OP_SEND, message_, buffers_[index], test_.random().next()));
      copies_[index]->makeDatagram(pairs_[0]->requester.connection());
      TRY(test_.responder.postReceive(*copies_[index]));
    }
    test_.switchTo(*pairs_[0]);
    TRY(test_.requester.queue(KP_OP_SEND, message_, {}))->withoutReceive().request.ud = target_;
    TRY(test_.awaitStatus(*TRY(test_.requester.postAndForget()), KP_WC_SUCCESS));
    for (u32 index = 0; index < kListeners; ++index)
      if (hears[index]) TRY(test_.responder.finishReceive(*std::exchange(copies_[index], nullptr)));
    TRY(test_.pause());
    for (const Step* copy : copies_)
      if (copy != nullptr) TRY(expectPending(*copy->received, "on a QP that is not in the group"));
    return test_.checkMemory(true);
  }

 private:
  Fixture& test_;
  Membership* membership_ = nullptr;
  kp_ud_target target_{};
  MrRange message_;
  std::array<MrRange, kListeners> buffers_;
  std::array<QpPair*, kListeners> pairs_{};
  std::array<Step*, kListeners> copies_{};
};

Status membersGetACopy(Fixture& test) {
  Audience audience(test);
  TRY(audience.gather());
  TRY(audience.listener(0).attach(audience.group()));
  TRY(audience.expectHeardBy({true, false, false}));
  TRY(audience.listener(2).attach(audience.group()));
  return audience.expectHeardBy({true, false, true});
}

Status onlyThatQpLeaves(Fixture& test) {
  Audience audience(test);
  TRY(audience.gather());
  for (u32 index = 0; index < kListeners; ++index) TRY(audience.listener(index).attach(audience.group()));
  TRY(audience.listener(1).detach());
  TRY(audience.expectHeardBy({true, false, true}));
  TRY(audience.listener(0).detach());
  TRY(audience.listener(2).detach());
  TRY(audience.expectHeardBy({false, false, false}));
  TRY(audience.listener(1).attach(audience.group()));
  return audience.expectHeardBy({false, true, false});
}

// On RoCE the two share a MAC address, so only their GIDs tell them apart.
Status groupsAreApart(Fixture& test) {
  Audience audience(test);
  TRY(audience.gather());
  TRY(audience.listener(1).attach(audience.group()));
  kp_port_address other = audience.group();
  other.gid[13] ^= 0x80;
  TRY(audience.listener(0).attach(other));
  TRY(audience.expectHeardBy({false, true, false}));
  TRY(audience.listener(0).detach());
  return audience.expectHeardBy({false, true, false});
}

// The one that is passed over is attached first, and then last.
template <bool inInit>
Status eachMemberIsChecked(Fixture& test) {
  Audience audience(test);
  TRY(audience.gather());
  TRY(inInit ? audience.backToInit(0)
             : audience.listener(0).modify({.qkey = ~audience.qkey() >> 1}, KP_QP_QKEY));
  for (u32 index = 0; index < 2; ++index) TRY(audience.listener(index).attach(audience.group()));
  TRY(audience.expectHeardBy({false, true, false}));
  TRY(audience.listener(0).detach());
  TRY(audience.listener(0).attach(audience.group()));
  return audience.expectHeardBy({false, true, false});
}

constexpr Case kMulticastCases[] = {
    {"members", membersGetACopy},           {"detach", onlyThatQpLeaves},
    {"other_group", groupsAreApart},        {"wrong_qkey", eachMemberIsChecked<false>},
    {"in_init", eachMemberIsChecked<true>},
};

}  // namespace

constinit const Family kMulticast{"multicast", kMulticastCases, kInfiniBand | kGroups | kOnePort};

}  // namespace krping::conform
