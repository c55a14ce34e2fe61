// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/protocol.hpp"

#include <algorithm>

#include "krping/base/wire.hpp"

namespace krping {
namespace {

constexpr u32 kMagic = 0x4b525047;  // "KRPG"
// A later version must be able to speak to this one, so any version is accepted.
constexpr u8 kVersion = 1;

// Tags below these are settings.
enum Tag : u16 {
  kTimeout = 0x100,
  kCompleted,
  kIterations,
  kCode,
  kSecondary,
  kReason,
  kWireRevision,
  kSymptom,
  kElapsed,
  kCpuTime,
  kMissed,
};

// An errno travels as its place here, since architectures number them differently.
constexpr std::array kCodes{0,      EIO,    EINVAL,     ENOMEM,       EPERM,  EOPNOTSUPP, ETIMEDOUT,
                            EILSEQ, EPROTO, ECONNRESET, ECONNREFUSED, ENODEV, EINTR};

u8 codeToWire(int code) {
  const auto* found = std::ranges::find(kCodes, code);
  return found != kCodes.end() ? static_cast<u8>(found - kCodes.begin()) : codeToWire(ECONNRESET);
}

int codeFromWire(u64 wire) { return wire < kCodes.size() ? kCodes[wire] : EIO; }

Symptom symptomFromWire(u64 wire) {
  const auto symptom = static_cast<Symptom>(std::min<u64>(wire, static_cast<u8>(Symptom::limit)));
  return nameOf(symptom) != nullptr ? symptom : Symptom::other;
}

ConstBytes asBytes(std::string_view text) { return {reinterpret_cast<const u8*>(text.data()), text.size()}; }

void putPreamble(WireWriter& out) {
  out.put(kMagic);
  out.put(kVersion);
}

bool takePreamble(WireReader& in) { return in.take<u32>() == kMagic && in.take<u8>() != 0; }

void putNumber(WireWriter& out, u16 tag, u64 value) {
  out.put(tag);
  out.put(u16{sizeof value});
  out.put(value);
}

Status takeField(u16 tag, ConstBytes value, Message& message) {
  if (tag > kMissed) return {};
  if (tag == kReason) {
    message.reason.clear();
    message.reason.print("{}", asText(value));
    return {};
  }

  if (value.size() != sizeof(u64))
    return fail(EPROTO, "the peer sent {} bytes for tag {x}", value.size(), tag);
  const u64 number = WireReader(value).take<u64>();
  switch (tag) {
    case kTimeout: message.timeout = number; break;
    case kCompleted: message.completed = number; break;
    case kIterations: message.iterations = number; break;
    case kCode: message.code = codeFromWire(number); break;
    case kSecondary: message.secondary = number != 0; break;
    case kSymptom: message.symptom = symptomFromWire(number); break;
    case kElapsed: message.accounts.elapsed = number; break;
    case kCpuTime: message.accounts.cpuTime = number; break;
    case kMissed: message.accounts.missed = number; break;
    case kWireRevision: message.proposal.revision = std::max(number, kFirstRevision); break;
    default:
      Proposal& proposal = message.proposal;
      if (proposal.count == Proposal::kCapacity) return fail(EPROTO, "the peer sent too many settings");
      proposal.settings[proposal.count++] = {tag, number};
  }
  return {};
}

}  // namespace

PrivateData encode(const ConnectData& connectData) {
  PrivateData data;
  WireWriter out(data.storage);
  putPreamble(out);
  out.put(static_cast<u8>(connectData.test));
  out.put(connectData.index);
  out.put(connectData.clientId);
  out.put(connectData.peerBuffer.buffer.addr);
  out.put(connectData.peerBuffer.buffer.rkey);
  out.put(connectData.peerBuffer.buffer.length);
  out.put(connectData.peerBuffer.slots);
  if (connectData.peerBuffer.dcTarget != 0) {
    out.put(connectData.peerBuffer.dcTarget);
    out.put(connectData.peerBuffer.dcKey);
  }
  data.length = static_cast<u8>(out.written().size());
  return data;
}

bool decode(const PrivateData& data, ConnectData& connectData) {
  WireReader in(data.bytes());
  if (!takePreamble(in)) return false;
  connectData.test = static_cast<Test>(in.take<u8>());
  connectData.index = in.take<u16>();
  connectData.clientId = in.take<u64>();
  connectData.peerBuffer = {{in.take<u64>(), in.take<u32>(), in.take<u32>()}, in.take<u32>()};
  if (in.truncated()) return false;
  connectData.peerBuffer.dcTarget = in.take<u32>();
  connectData.peerBuffer.dcKey = in.take<u64>();
  return true;
}

bool isBlank(const PrivateData& data) {
  return std::ranges::all_of(data.bytes(), [](u8 byte) { return byte == 0; });
}

PrivateData encodeRefusal(const Error& error) {
  FixedText<PrivateData::kInRejection> reason;
  error.describe(reason);

  PrivateData data;
  WireWriter out(Bytes(data.storage).first(PrivateData::kInRejection));
  putPreamble(out);
  out.put(codeToWire(error.code()));
  out.putBytes(asBytes(reason.view()));
  data.length = static_cast<u8>(out.written().size());
  return data;
}

Status decodeRefusal(const PrivateData& data) {
  WireReader in(data.bytes());
  if (!takePreamble(in)) return {};
  const int code = codeFromWire(in.take<u8>());
  const std::string_view reason = asText(in.takeRest());
  const std::string_view quoted = reason.substr(0, reason.find('\0'));
  if (code == EOPNOTSUPP) return unsupported("the server refused: {}", quoted);
  return fail(relayed(code) == ECONNRESET ? ECONNREFUSED : code, "the server refused: {}", quoted);
}

ConstBytes encode(const Message& message, Bytes storage) {
  WireWriter out(storage);
  out.put(static_cast<u8>(message.type));
  if (message.type == MessageType::hello || message.type == MessageType::welcome) {
    putNumber(out, kTimeout, message.timeout);
    if (message.proposal.revision != kFirstRevision) putNumber(out, kWireRevision, message.proposal.revision);
    for (const SharedSetting& setting : std::span(message.proposal.settings).first(message.proposal.count))
      putNumber(out, setting.tag, setting.value);
  }
  if (message.type == MessageType::done || message.type == MessageType::verdict) {
    putNumber(out, kCompleted, message.completed);
    putNumber(out, kIterations, message.iterations);
  }
  if (message.type == MessageType::verdict) {
    putNumber(out, kCode, codeToWire(message.code));
    putNumber(out, kSecondary, message.secondary ? 1 : 0);
    if (message.symptom) putNumber(out, kSymptom, static_cast<u8>(*message.symptom));
    const auto [elapsed, cpuTime, missed] = message.accounts;
    for (const auto& [tag, value] : {std::pair{kElapsed, elapsed}, {kCpuTime, cpuTime}, {kMissed, missed}})
      if (value != 0) putNumber(out, tag, value);
    out.put(u16{kReason});
    out.put(static_cast<u16>(message.reason.view().size()));
    out.putBytes(asBytes(message.reason.view()));
  }
  return out.written();
}

Status decode(ConstBytes bytes, Message& message) {
  WireReader in(bytes);
  message.type = static_cast<MessageType>(in.take<u8>());
  message.proposal.revision = kFirstRevision;
  while (!in.atEnd()) {
    const u16 tag = in.take<u16>();
    const ConstBytes value = in.takeBytes(in.take<u16>());
    if (!in.truncated()) TRY(takeField(tag, value, message));
  }
  if (in.truncated()) return fail(EPROTO, "the peer sent a control message that is cut short");
  return {};
}

int relayed(int code) {
  constexpr std::array kShared{EIO, EINVAL, ENOMEM, EPERM, EOPNOTSUPP, ETIMEDOUT, EILSEQ, EPROTO};
  return std::ranges::find(kShared, code) != kShared.end() ? code : ECONNRESET;
}

}  // namespace krping
