// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/verdict.hpp"

namespace krping {
namespace {

const char* peerOf(const Evidence& evidence) { return evidence.role == Role::client ? "server" : "client"; }

Failure leftEarly(const Evidence& evidence) {
  return fail(ECONNRESET, "the {} left early", peerOf(evidence));
}

const char* hintAtValidate(const Evidence& evidence) {
  return evidence.peerMayValidateAlone
             ? "; if it was given validate, give that here too: its release cannot pass it on"
             : "";
}

Status withoutPeersWord(const Evidence& evidence) {
  if (isStop(evidence.own)) return evidence.own;
  if (evidence.peerLeft) return leftEarly(evidence);
  TRY(evidence.own);
  if (evidence.stopRequested) return stopped();
  TRY(evidence.line);
  return fail(ETIMEDOUT, "no verdict from the {} within {t}{}", peerOf(evidence), evidence.timeout,
              hintAtValidate(evidence));
}

Status afterPeersStop(const Evidence& evidence) {
  const u64 iterations = evidence.peer->iterations;
  if (evidence.role == Role::server && evidence.started && evidence.openEnded && iterations != 0) return {};
  return fail(ECONNRESET, "the {} was stopped after {} iterations", peerOf(evidence), iterations);
}

Failure quotePeer(const Evidence& evidence) {
  const Message& peer = *evidence.peer;
  const std::string_view reason = peer.reason.view();
  if (peer.code == EOPNOTSUPP) return unsupported("the {} reports: {}", peerOf(evidence), reason);
  const bool aboutData = !peer.secondary && (peer.code == EILSEQ || peer.code == EIO);
  const Failure quoted = fail(relayed(peer.code), "the {} reports: {}{}", peerOf(evidence), reason,
                              aboutData ? hintAtValidate(evidence) : "");
  return peer.symptom ? showing(*peer.symptom, quoted) : quoted;
}

// A process that is killed may lose its MRs before its QPs. A peer that lives would have given its verdict.
bool metADyingPeer(const Evidence& evidence) {
  return evidence.peer == nullptr && evidence.peerLeft &&
         evidence.own.error().symptom() == symptomOfStatus(KP_WC_REM_ACCESS_ERR);
}

Status weigh(const Evidence& evidence) {
  const Status& own = evidence.own;
  if (isCause(own) && !metADyingPeer(evidence)) return own;
  if (evidence.peer == nullptr) return withoutPeersWord(evidence);

  const Message& peer = *evidence.peer;
  if (peer.code == 0) return isSecondary(own) && evidence.peerLeft ? leftEarly(evidence) : own;
  // Of two secondary failures, the first to be told stands.
  if (peer.secondary && !own && !(evidence.peerSpokeFirst && isSecondary(own))) return own;
  if (isStop(own) && relayed(peer.code) == ECONNRESET) return own;
  if (peer.code == EINTR) return afterPeersStop(evidence);
  // Or the peer would take its own secondary failure back for a cause.
  return peer.secondary ? secondary(quotePeer(evidence)) : quotePeer(evidence);
}

}  // namespace

Status judge(const Evidence& evidence) {
  const Status weighed = weigh(evidence);
  if (evidence.started && verdictOf(weighed) == Verdict::skip) return Failure(weighed.error().asFailure());
  return weighed;
}

}  // namespace krping
