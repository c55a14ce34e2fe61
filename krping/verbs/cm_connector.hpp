// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Connects a QP through rdma_cm. Its events are handled under the QP's lock, and fail the QP.
#pragma once

#include "krping/verbs/listener.hpp"
#include "krping/verbs/qp.hpp"

namespace krping {

class CmConnector : Pinned {
 public:
  enum class Stage : u8 { created, addressResolved, routeResolved, established };

  CmConnector(Qp& qp, Pd& pd) : qp_(qp), pd_(pd), logsSteps_(pd.supervisor.recorder().logsSteps) {}

  // From a thread. The QP is made after one of the first two, and before one of the next two.
  Status createIdentifier();
  void adopt(ConnectRequest& request);
  Status connect(ConstBytes privateData);
  Status accept(ConstBytes privateData);
  void refuse(const PrivateData& why);
  void disconnect();
  void destroy() { cm_.reset(); }

  kp_cm* get() const { return cm_.get(); }
  bool passive() const { return passive_; }
  Stage stage() const { return stage_; }
  bool awaitsAnswer() const { return !passive_ && stage_ == Stage::routeResolved && !peerLeft_; }
  // It has accepted, and the client has neither agreed nor left.
  bool awaitsConfirmation() const { return accepted_ && stage_ != Stage::established && !peerLeft_; }
  bool peerLeft() const { return peerLeft_; }
  bool rejected() const { return rejected_; }
  bool addressTimedOut() const { return addressTimedOut_; }
  // What came with the request, the accept or the rejection.
  const PrivateData& peerData() const { return peerData_; }

 private:
  static bool onEvent(void* context, const kp_cm_event* event);
  Status handle(const kp_cm_event& event);
  kp_conn_param parameters(ConstBytes privateData, u32 responderResources, u32 initiatorDepth) const;

  Qp& qp_;
  Pd& pd_;
  const bool logsSteps_;
  std::atomic<Stage> stage_ = Stage::created;
  std::atomic<bool> peerLeft_ = false;
  std::atomic<bool> rejected_ = false;
  std::atomic<bool> addressTimedOut_ = false;
  bool passive_ = false;
  bool answered_ = false;
  bool accepted_ = false;
  u8 offeredResponderResources_ = 0;
  u8 offeredInitiatorDepth_ = 0;
  PrivateData peerData_;
  Cm cm_;
};

}  // namespace krping
