// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An MW opens only its own bytes, with its own access flags, under its current key.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kBindable = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_MW_BIND;
// Atomics through an MW have cases of their own, so that a device without them fails no others.
constexpr u32 kOpen = KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_READ;
constexpr u32 kLength = 8 * kWord;  // of an MW; its MR has as much again on each side

// An MW of the responder's, over an MR that has no remote access of its own.
class TestMw {
 public:
  TestMw(Fixture& test, u8 mwType) : type(mwType), test_(test) {}

  Status allocate(u32 mrAccess = kBindable) {
    if (!backendHas(KP_FEATURE_MW)) return unsupported("only user space can bind a memory window");
    TRY(checkMwSupport(test_.responder.device(), type));
    mr = TRY(test_.responder.registered(3 * kLength, mrAccess));
    test_.doing().print("allocating a window of type {}", type);
    mw_ = TRY(test_.responder.connection().allocateMw(type));
    return {};
  }

  Status queueBinding(u32 offset, u32 access) {
    TRY(test_.responder.queue(mw_->binding(*mr.mr, offset, kLength, access)));
    view = mr.part(offset, kLength);
    view.rkey = mw_->advert().rkey;
    return {};
  }
  Status bind(u32 offset, u32 access) {
    TRY(queueBinding(offset, access));
    return test_.responder.run();
  }
  Status expectBindingRefused(u32 offset) {
    TRY(queueBinding(offset, kOpen));
    return test_.responder.runRefused(Violation::keyChange);
  }
  Status revoke() {
    TRY(test_.responder.queue(mw_->revocation()));
    return test_.responder.run();
  }

  const u8 type;
  MrRange mr;
  MrRange view;  // through the last binding

 private:
  Fixture& test_;
  Mw* mw_ = nullptr;
};

Status canBeAllocated(Fixture& /*test*/, TestMw& mw) { return mw.allocate(); }

Status oneFlagIsEnough(Fixture& test, TestMw& mw) {
  TRY(mw.allocate());
  TRY(mw.bind(kLength, test.leastAccess() & ~KP_ACCESS_LOCAL_WRITE));
  TRY(test.expectAllowed(mw.view.first(kWord)));
  return test.expectAllowed(mw.view.last(kWord));
}

// Not even if the MR has the flag.
Status otherFlagsAreNotEnough(Fixture& test, TestMw& mw) {
  TRY(mw.allocate(kBindable | test.allAccess()));
  TRY(mw.bind(kLength, test.otherAccess() & ~KP_ACCESS_LOCAL_WRITE));
  return test.expectRefused(mw.view.first(kWord));
}

Status mrStaysClosed(Fixture& test, TestMw& mw) { return test.expectRefused(mw.mr.part(kLength, kLength)); }

Status rebindingRetiresTheOldKey(Fixture& test, TestMw& mw) {
  const MrRange stale = mw.view;
  if (mw.type == 2) TRY(mw.revoke());
  TRY(mw.bind(kLength, kOpen));
  TRY(test.expectAllowed(mw.view));
  return test.expectRefused(stale);
}

Status rebindingMovesIt(Fixture& test, TestMw& mw) {
  if (mw.type == 2) TRY(mw.revoke());
  mw.mr = TRY(test.responder.registered(3 * kLength, kBindable));
  TRY(mw.bind(0, kOpen));
  return test.expectAllowed(mw.view);
}

Status revokedKeyIsRefused(Fixture& test, TestMw& mw) {
  TRY(mw.revoke());
  return test.expectRefused(mw.view);
}

// Both stay inside the MR, so only the MW's own bounds can refuse them.
Status byteBeforeIsRefused(Fixture& test, TestMw& mw) { return test.expectRefused(mw.view.part(-1, kWord)); }

Status byteAfterIsRefused(Fixture& test, TestMw& mw) {
  return test.expectRefused(mw.view.part(kLength - kWord + 1, kWord));
}

Status cannotReachPastItsMr(Fixture& /*test*/, TestMw& mw) {
  TRY(mw.allocate());
  return mw.expectBindingRefused(2 * kLength + 1);
}

Status mrMustAllowBinding(Fixture& /*test*/, TestMw& mw) {
  TRY(mw.allocate(KP_ACCESS_LOCAL_WRITE));
  return mw.expectBindingRefused(0);
}

Status writingNeedsAWritableMr(Fixture& /*test*/, TestMw& mw) {
  TRY(mw.allocate(KP_ACCESS_MW_BIND));
  return mw.expectBindingRefused(0);
}

// Type 1 belongs to its PD, and type 2 to the QP that bound it.
Status onAnotherConnection(Fixture& test, TestMw& mw) {
  TRY(test.connect());
  return mw.type == 1 ? test.expectAllowed(mw.view) : test.expectRefused(mw.view);
}

Result<Step*> queueRevocationByPeer(Fixture& test, const TestMw& mw) {
  const auto [message, receive] = TRY(test.registered(kWord));
  Step* send = TRY(test.requester.queue(KP_OP_SEND_WITH_INV, message, receive));
  send->request.rkey = mw.view.rkey;
  return send;
}

Status peerRevokesIt(Fixture& test, TestMw& mw) {
  TRY(queueRevocationByPeer(test, mw));
  TRY(test.requester.run());
  return test.expectRefused(mw.view);
}

Status peersRevocationIsFlagged(Fixture& test, TestMw& mw) {
  const Step* send = TRY(queueRevocationByPeer(test, mw));
  TRY(test.requester.post());
  TRY(test.await(*send->received));
  if ((send->received->wc.flags & KP_WC_WRONG_FLAG) != 0)
    return fail(Symptom::flags, "expected RECV to complete with IBV_WC_WITH_INV, found IBV_WC_IP_CSUM_OK");
  return test.requester.finish();
}

Status boundMwCannotBeBound(Fixture& /*test*/, TestMw& mw) {
  TRY(mw.allocate());
  TRY(mw.bind(0, kOpen));
  return mw.expectBindingRefused(kLength);
}

template <Status (*body)(Fixture&, TestMw&), u8 type>
Status with(Fixture& test) {
  TestMw mw(test, type);
  return body(test, mw);
}

// The MW is bound to the middle of its MR, and has just been used.
template <Status (*body)(Fixture&, TestMw&), u8 type>
Status withProven(Fixture& test) {
  TestMw mw(test, type);
  TRY(mw.allocate());
  TRY(mw.bind(kLength, kOpen));
  TRY(test.expectAllowed(mw.view));
  return body(test, mw);
}

template <u8 type>
constexpr std::array kEitherType{
    Case{"allocate", with<canBeAllocated, type>},
    Case{"one_right", with<oneFlagIsEnough, type>, kByRkey},
    Case{"other_rights", with<otherFlagsAreNotEnough, type>, kByRkey},
    Case{"regions_key", withProven<mrStaysClosed, type>, kWrite},
    Case{"stale", withProven<rebindingRetiresTheOldKey, type>, kWrite | kRead},
    Case{"moved", withProven<rebindingMovesIt, type>, kWrite},
    Case{"revoked", withProven<revokedKeyIsRefused, type>, kWrite | kRead},
    Case{"before", withProven<byteBeforeIsRefused, type>, kWrite},
    Case{"after", withProven<byteAfterIsRefused, type>, kWrite | kRead},
    Case{"bind_past_region", with<cannotReachPastItsMr, type>},
    Case{"bind_without_right", with<mrMustAllowBinding, type>},
    Case{"bind_read_only", with<writingNeedsAWritableMr, type>},
    Case{"other_connection", withProven<onAnotherConnection, type>, kWrite},
};

constexpr auto kType2Cases = [] {
  std::array<Case, kEitherType<2>.size() + 3> cases{};
  Case* more = std::ranges::copy(kEitherType<2>, cases.begin()).out;
  more[0] = {"send_with_inv", withProven<peerRevokesIt, 2>, kWrite};
  more[1] = {"send_with_inv_flag", withProven<peersRevocationIsFlagged, 2>, kWrite};
  more[2] = {"bind_twice", with<boundMwCannotBeBound, 2>};
  return cases;
}();

}  // namespace

constinit const Family kMwType1{"windows.type1", kEitherType<1>};
constinit const Family kMwType2{"windows.type2", kType2Cases};

}  // namespace krping::conform
