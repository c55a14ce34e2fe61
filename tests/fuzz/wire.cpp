// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Any bytes as private data and as a control message, and whatever a server would then agree to.
#include "krping/run/protocol.hpp"
#include "tests/unit/parsed.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace krping;
  test::Parsed result;

  PrivateData privateData;
  privateData.assign({.private_data = data, .private_data_length = static_cast<u8>(size)});
  ConnectData connectData;
  decode(privateData, connectData);
  result.record(decodeRefusal(privateData));

  Message message;
  result.record(decode({data, std::min(size, Message::kMaxSize)}, message));
  const test::Parsed agreed = test::agreed(test::Parsed("server"), message.proposal);
  const bool opensMemory = agreed.error == 0 && agreed.config.memMode == MemMode::dma;
  if (opensMemory || result.reason.contains('\n') || message.reason.view().contains('\n')) std::abort();
  return 0;
}
