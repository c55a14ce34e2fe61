// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/model/wr.hpp"

namespace krping::model {
namespace {

// As many bytes as both lists have, behind a header whose bytes may be anything.
void expectCopy(MrRanges from, MrRanges to, u32 header, Writer writer) {
  auto target = to.begin();
  Bytes room;
  for (; header != 0 && target != to.end(); ++target) {
    const u32 length = std::min(header, target->length);
    target->shadow->acceptAsItIs(target->offset, length);
    room = target->shadow->expect(target->offset, target->length, writer).subspan(length);
    header -= length;
  }
  for (const MrRange& source : from) {
    ConstBytes rest = source.shadow->expected(source.offset, source.length);
    while (!rest.empty()) {
      for (; room.empty(); ++target) {
        if (target == to.end()) return;
        room = target->shadow->expect(target->offset, target->length, writer);
      }
      const size_t length = std::min(rest.size(), room.size());
      __builtin_memmove(room.data(), rest.data(), length);
      rest = rest.subspan(length);
      room = room.subspan(length);
    }
  }
}

std::optional<WrongField> firstWrong(std::initializer_list<WrongField> fields, kp_opcode posted,
                                     const Quirks& quirks) {
  for (const WrongField& field : fields)
    if (field.found != field.expected && !quirks.misreports(field.symptom, posted)) return field;
  return {};
}

}  // namespace

void Wr::useStorage(std::span<MrRange> ranges, std::span<kp_sge> sges) {
  ranges_ = ranges;
  sges_ = sges;
}

void Wr::reset(kp_opcode operation) {
  request = WorkRequest(operation);
  length = 0;
  violation = Violation::none;
  refusedAtThePost = false;
  used_ = 0;
  datagramFrom_.reset();
  lists_ = {};
  receiveList_ = {};
}

void Wr::add(Place place, const MrRange& range) {
  ranges_[used_++] = range;
  lists_[static_cast<size_t>(place)] = ranges_.first(used_).last(at(place).size() + 1);
}

// No bytes make no list: to some adapters an SGE of length 0 means 2 GiB.
std::span<const kp_sge> Wr::toSges(Place place) {
  const MrRanges list = at(place);
  if (list.bytes() == 0) return {};
  const std::span<kp_sge> sges = sges_.subspan(list.data() - ranges_.data(), list.size());
  const bool isInline = place == Place::local && has(KP_SEND_INLINE);
  std::ranges::transform(list, sges.begin(), [&](const MrRange& range) {
    return isInline ? kp_sge{range.shadow->buffer().cpuAddress(range.offset), range.length, 0}
                    : kp_sge{range.address, range.length, range.lkey};
  });
  return sges;
}

void Wr::aim() {
  const std::span<const kp_sge> local = toSges(Place::local);
  request.num_sge = static_cast<u16>(local.size());
  if (!local.empty()) request.sge = local[0];
  if (local.size() > 1) request.sge_list = local.data();
  receiveList_ = toSges(Place::receive);
  if (at(Place::remote).empty()) return;
  request.remote_addr = at(Place::remote)[0].address;
  request.rkey = at(Place::remote)[0].rkey;
}

void Wr::makeDatagram(const Qp& sender) {
  request.ud = sender.target();
  datagramFrom_ = sender.number();
}

void Wr::expectEffect() const {
  const Writer writer{number, request.opcode};
  expectCopy(at(verb().source), at(verb().sink), datagramFrom_ ? kGrhBytes : 0, writer);
  if (!atomic()) return;

  const MrRange& target = at(Place::remote)[0];
  const u64 old = target.shadow->expectedWord(target.offset);
  if (opcode() == KP_OP_FETCH_ADD)
    target.shadow->expectWord(target.offset, old + request.compare_add, writer);
  else if (old == request.compare_add)
    target.shadow->expectWord(target.offset, request.swap, writer);
}

// The verbs leave byte_len undefined, but for a READ and an atomic.
std::optional<WrongField> Wr::findWrongSendField(const Quirks& quirks) const {
  const Wc& wc = sent->wc;
  return firstWrong({{Symptom::opcode, "opcode", verb().completesAs, wc.opcode},
                     {Symptom::byteLen, "byte_len", length, fetches() ? wc.byte_length : length}},
                    opcode(), quirks);
}

std::optional<WrongField> Wr::findWrongReceiveField(const Quirks& quirks) const {
  const Wc& wc = received->wc;
  const bool inv = (verb().receiveFlags & KP_WC_WITH_INVALIDATE) != 0;
  const bool imm = hasImmediate();
  return firstWrong(
      {{Symptom::opcode, "opcode", verb().receivedAs.value_or(KP_OP_UNKNOWN), wc.opcode},
       {Symptom::byteLen, "byte_len", length + (datagramFrom_ ? kGrhBytes : 0), wc.byte_length},
       {Symptom::flags, "IB_WC_GRH", true, wc.arrival.has_grh || !datagramFrom_, "GRH"},
       {Symptom::flags, "src_qp", datagramFrom_.value_or(wc.arrival.src_qp), wc.arrival.src_qp},
       {Symptom::flags, "IB_WC_WITH_INVALIDATE", inv, (wc.flags & KP_WC_WITH_INVALIDATE) != 0,
        "WITH_INVALIDATE"},
       {Symptom::flags, "invalidate_rkey", request.rkey, inv ? wc.immediate : request.rkey,
        "WITH_INVALIDATE"},
       {Symptom::flags, "IB_WC_WITH_IMM", imm, (wc.flags & KP_WC_WITH_IMM) != 0, "WITH_IMM"},
       {Symptom::flags, "imm_data", request.immediate, imm ? wc.immediate : request.immediate, "WITH_IMM"}},
      opcode(), quirks);
}

std::optional<Overtaking> Wr::findOvertaking(const Wr& earlier, bool sparesReads) const {
  if (sparesReads && earlier.reads() && !reads() && !has(KP_SEND_FENCE)) return {};
  for (const Overtaking pair : {Overtaking{earlier.sent, sent}, {earlier.received, received}})
    if (cameBack(pair.earlier) && cameBack(pair.later) && pair.later->rank < pair.earlier->rank) return pair;
  return {};
}

}  // namespace krping::model
