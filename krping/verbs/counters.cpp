// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/counters.hpp"

#include <krping/query.h>

#include <algorithm>

#include "krping/base/glob.hpp"

namespace krping {
namespace {

// Each driver names its own, but from few words.
constexpr std::string_view kOfErrors =
    "*err+*errs+*error*+*_err_*+*retr*+*rtx*+*dup*+*seq*+*oos*+*nak*+*rnr*+*timeout*+*exceed*+*drop*+"
    "*discard*+*out_of*+*invalid*+*fail*+*down*";
constexpr size_t kMostErrorCounters = 128;

}  // namespace

Status forEachCounter(const Device& device, std::string_view globs,
                      FunctionRef<void(std::string_view name, u64 value)> visit) {
  struct Question {
    std::string_view globs;
    decltype(visit) answer;
  } question{globs, visit};
  const kp_counter_reader reader{
      .wants = [](void* asked,
                  const char* name) { return matchesAny(static_cast<Question*>(asked)->globs, name); },
      .take = [](void* asked, const char* name,
                 unsigned long long value) { static_cast<Question*>(asked)->answer(name, value); },
      .context = &question};
  return checkCall(kp_port_read_counters(device.get(), &reader), "get_hw_stats");
}

Status ErrorCounters::look(const Device& device) {
  const auto port = std::ranges::find_if(ports_, [&](const Port& known) {
    return known.number == 0 || (known.number == device.info().port && known.device.view() == device.name());
  });
  if (port == ports_.end() || device.lost()) return {};
  if (std::exchange(port->number, device.info().port) == 0) port->device.append(device.name());

  Status kept;
  std::ignore = forEachCounter(device, kOfErrors, [&](std::string_view name, u64 value) {
    if (kept) kept = port->take(name, value);
  });
  return kept;
}

// A counter that goes back has wrapped, or its device was made anew.
Status ErrorCounters::Port::take(std::string_view name, u64 value) {
  if (readings.size() == 0) TRY(readings.allocate(kMostErrorCounters));
  for (Reading& reading : readings.span().first(count)) {
    if (reading.name.view() != name) continue;
    reading.moved += value >= reading.last ? value - reading.last : value;
    reading.last = value;
    return {};
  }
  if (count == readings.size()) return {};
  readings[count].name.append(name);
  readings[count].last = value;
  ++count;
  return {};
}

void ErrorCounters::print(TextWriter& out) const {
  for (const Port& port : ports_)
    for (size_t index = 0; index < port.count; ++index)
      if (const Reading& reading = port.readings[index]; reading.moved != 0)
        out.print("{}counter_{}={}\n", &port == ports_.data() ? "" : "peer_", reading.name.view(),
                  u64{reading.moved});
}

}  // namespace krping
