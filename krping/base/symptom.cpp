// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/symptom.hpp"

#include <array>
#include <cerrno>

#include "krping/base/glob.hpp"

namespace krping {
namespace {

constexpr std::array kNames{"other",   "accepted",     "post_refused",     "call_failed",
                            "data",    "timeout",      "byte_len",         "opcode",
                            "flags",   "order",        "extra_completion", "mapping",
                            "event",   "disconnected", "protocol",         "no_memory",
                            "warning", "passed"};
static_assert(kNames.size() == static_cast<size_t>(Symptom::passed) + 1);

// enum ib_wc_status, after its success.
constexpr std::array kStatusNames{
    "loc_len_err",   "loc_qp_op_err", "loc_eec_op_err",    "loc_prot_err",     "wr_flush_err",
    "mw_bind_err",   "bad_resp_err",  "loc_access_err",    "rem_inv_req_err",  "rem_access_err",
    "rem_op_err",    "retry_exc_err", "rnr_retry_exc_err", "loc_rdd_viol_err", "rem_inv_rd_req_err",
    "rem_abort_err", "inv_eecn_err",  "inv_eec_state_err", "fatal_err",        "resp_timeout_err",
    "general_err"};

constexpr u32 kStatusBase = static_cast<u32>(Symptom::statusBase);

}  // namespace

Symptom symptomOfErrno(int code) {
  switch (code) {
    case EILSEQ: return Symptom::data;
    case ETIMEDOUT: return Symptom::timeout;
    case ECONNRESET: return Symptom::disconnected;
    case EPROTO: return Symptom::protocol;
    case ENOMEM: return Symptom::noMemory;
    default: return Symptom::other;
  }
}

Symptom symptomOfStatus(u32 status) {
  if (status == 0) return Symptom::accepted;
  return status <= kStatusNames.size() ? static_cast<Symptom>(kStatusBase + status - 1) : Symptom::other;
}

const char* nameOf(Symptom symptom) {
  const auto value = static_cast<u32>(symptom);
  if (value < kNames.size()) return kNames[value];
  return value - kStatusBase < kStatusNames.size() ? kStatusNames[value - kStatusBase] : nullptr;
}

std::optional<Symptom> findSymptom(std::string_view name) {
  for (u8 value = 0; value < static_cast<u8>(Symptom::limit); ++value) {
    const auto symptom = static_cast<Symptom>(value);
    if (const char* known = nameOf(symptom); known != nullptr && sameWord(name, known)) return symptom;
  }
  return {};
}

}  // namespace krping
