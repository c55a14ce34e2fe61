// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/step.hpp"

namespace krping::conform {

Status Step::prepare(kp_opcode operation, MrRanges near, MrRanges far, u64 random) {
  TRY(rangeStorage_.allocate(near.size() + far.size()));
  TRY(sgeStorage_.allocate(rangeStorage_.size()));
  useStorage(rangeStorage_.span(), sgeStorage_.span());

  reset(operation);
  request.flags = KP_SEND_SIGNALED;
  request.immediate = static_cast<u32>(random);
  length = near.bytes();
  for (const MrRange& range : near) add(Place::local, range);
  for (const MrRange& range : far) add(farPlace(), range);
  aim();

  for (const MrRange& sink : at(verb().sink))
    sink.shadow->fill(sink.offset, sink.length, Pattern(random, sink.offset, 0));
  if (atomic()) {
    request.swap = random;
    request.compare_add = operation == KP_OP_FETCH_ADD ? random : far[0].shadow->expectedWord(far[0].offset);
  }
  return {};
}

Step& Step::withFlags(u32 flags) {
  request.flags = static_cast<u8>(flags);
  return *this;
}

Step& Step::inlined() {
  request.flags |= KP_SEND_INLINE;
  aim();
  return *this;
}

Step& Step::withoutReceive() {
  withoutReceive_ = true;
  return *this;
}

Step& Step::violating(Violation kind, Place place) {
  violation = kind;
  flawed = place;
  return *this;
}

void Step::describe(TextWriter& out) const {
  out.print("{}{}{}{}", signalled() ? "" : "unsignalled ", has(KP_SEND_FENCE) ? "fenced " : "",
            has(KP_SEND_INLINE) ? "inline " : "", nameOf(opcode()));
  if (opcode() == KP_OP_REG_MR || opcode() == KP_OP_LOCAL_INV) return out.print(" of key {x}", request.rkey);
  out.print(" of {} bytes", opcode() == KP_OP_BIND_MW ? request.sge.length : length);
  if (at(Place::local).size() > 1) out.print(" in {} SGEs", at(Place::local).size());
  // The rest of an MR's address may be the kernel's own.
  if (const MrRanges far = at(farPlace()); !far.empty())
    out.print(" at ...{x}, key {x}", far[0].address % kp_page_size(), sends() ? far[0].lkey : request.rkey);
}

Status expectValue(const char* what, u64 expected, u64 found) {
  if (found == expected) return {};
  return fail(Symptom::other, "expected {} to be {}, found {}", what, expected, found);
}

Status expectAtLeast(const char* what, u64 least, u64 found) {
  if (found >= least) return {};
  return fail(Symptom::other, "expected {} to be at least {}, found {}", what, least, found);
}

Status expectDenied(const Status& call, const char* what) {
  if (call) return fail(Symptom::accepted, "expected {} to be refused, found that it succeeded", what);
  return call.error().symptom() == Symptom::callFailed || isRefusedPost(call) ? Status() : call;
}

Status checkOptional(int result, const char* verb) {
  return result == -EOPNOTSUPP ? unsupported("the driver has no {}", verb) : checkCall(result, verb);
}

Status expectHopLimit(const kp_ah_attr& path, u32 found) {
  if (!backendHas(KP_FEATURE_FAST_REG) && path.destination.lid == 0) return {};
  return expectValue("the hop limit", path.hop_limit, found);
}

Status expectSamePath(const kp_ah_attr& expected, const kp_ah_attr& found) {
  if (!std::ranges::equal(expected.destination.gid, found.destination.gid))
    return fail(Symptom::other, "expected the dgid that was given, found another");
  TRY(expectValue("sgid_index", expected.sgid_index, found.sgid_index));
  TRY(expectHopLimit(expected, found.hop_limit));
  TRY(expectValue("flow_label", expected.flow_label, found.flow_label));
  return expectValue("traffic_class", expected.traffic_class, found.traffic_class & ~kEcnBits);
}

Status expectPending(const TrackedWr& tracked, const char* why) {
  if (!tracked.back()) return {};
  return fail(Symptom::extraCompletion, "expected {} to wait {}, found that it completed with '{}'",
              tracked.name, why, kp_status_name(tracked.wc.status));
}

Status expectStatus(const TrackedWr& tracked, kp_status status) {
  if (tracked.wc.status == status) return {};
  return fail(symptomOfStatus(tracked.wc.status), "expected {} to complete with '{}', found '{}'",
              tracked.name, kp_status_name(status), kp_status_name(tracked.wc.status));
}

Status expectFailure(const TrackedWr& tracked) {
  if (tracked.wc.status != KP_WC_SUCCESS) return {};
  return fail(Symptom::accepted, "expected {} to be refused, found that it succeeded", tracked.name);
}

Status expectOrder(const TrackedWr& earlier, const TrackedWr& later) {
  if (earlier.rank < later.rank) return {};
  return fail(Symptom::order,
              "expected completions in the order of posting, found a {} ahead of an earlier {}", later.name,
              earlier.name);
}

Status expectFields(const TrackedWr& tracked, std::optional<WrongField> wrong) {
  if (!wrong) return {};
  const auto [symptom, name, expected, found, flag] = *wrong;
  if (symptom == Symptom::opcode)
    return fail(symptom, "expected {} to complete with opcode {}, found {}", tracked.name,
                nameOf(static_cast<kp_opcode>(expected)), nameOf(static_cast<kp_opcode>(found)));
  if (flag == nullptr)
    return fail(symptom, "expected {} to complete with {} {}, found {}", tracked.name, name, expected, found);
  if (!std::string_view(name).ends_with(flag))
    return fail(symptom, "expected RECV to complete {} {x}, found {x}", flag, expected, found);
  return fail(symptom, "expected RECV to complete {} the flag {}, found it {}",
              expected != 0 ? "with" : "without", flag, found != 0 ? "set" : "clear");
}

}  // namespace krping::conform
