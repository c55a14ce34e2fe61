// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// QPs that are moved from state to state without rdma_cm: RC, and UC, which only such a QP can be.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

Status connectByHand(Fixture& test, kp_qp_type type) {
  QpAttr attr = test.usualAttr();
  attr.type = type;
  attr.byHand = true;
  return test.connect(attr);
}

// The memory is registered first, and through RC: not every driver takes a REG_MR on UC.
template <kp_qp_type type>
Status carriesData(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * test.mtu() + 5));
  TRY(connectByHand(test, type));
  for (const u32 length : {1U, near.length})
    TRY(test.requester.transfer(test.opcode(), near.first(length), far.first(length)));
  return {};
}

Status expectAttribute(const char* name, u32 expected, u32 found) {
  if (found == expected) return {};
  return fail(Symptom::other, "expected query_qp to give {} {}, found {}", name, expected, found);
}

Status attributesReadBack(Fixture& test) {
  TRY(connectByHand(test, KP_QP_RC));
  test.doing().append("querying a connected QP");
  const kp_qp_attr found =
      TRY(test.requester.connection().query(KP_QP_STATE | KP_QP_PATH_MTU | KP_QP_DEST_QPN));
  TRY(expectAttribute("qp_state", KP_QPS_RTS, found.qp_state));
  TRY(expectAttribute("path_mtu", std::min(test.mtu(), test.responder.qp().device().info().mtu),
                      found.path_mtu));
  return expectAttribute("dest_qp_num", test.responder.connection().number(), found.dest_qp_num);
}

constexpr Case kRcByHandCases[] = {
    {"by_hand", carriesData<KP_QP_RC>, kTransfers},
    {"attributes", attributesReadBack},
};

// Only a receive's completion tells that a message has landed.
constexpr Case kUcCases[] = {
    {"", carriesData<KP_QP_UC>, kSend | kWriteImm},
};

}  // namespace

constinit const Family kQp{"qp", kRcByHandCases, kInfiniBand};
constinit const Family kUc{"uc", kUcCases, kInfiniBand};

}  // namespace krping::conform
