// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// <krping/options.h>
#include <krping/options.h>

#include <new>

#include "krping/command/command.hpp"
#include "krping/command/rules.hpp"
#include "krping/command/value.hpp"

using namespace krping;

struct krping_draft {
  Config given;
  Settings givenByCommand;  // the settings that the next whole command replaces
  mutable Config scratch;   // too large for a kernel stack to hold two
};

namespace {

void resetAll(Settings settings, Config& config) {
  for (const Option& option : options())
    if (settings.has(option.setting())) option.reset(config);
}

// A new role or test replaces the old, where in one command the two would contradict.
void merge(const Config& from, Config& into) {
  if (from.given(Setting::test)) optionFor(Setting::fr).reset(into);
  for (const Option& option : options())
    if (from.given(option.setting()))
      __builtin_memcpy(&option.in<u8>(into), &option.in<u8>(from), option.field.size);
  if (from.given(Setting::addr)) into.ipv6Only = from.ipv6Only;
  into.givenSettings = into.givenSettings | from.givenSettings;
}

void takeBack(const Option& option, Config& config) {
  if (option.choosesTest()) {
    if (config.test == static_cast<Test>(option.choice)) resetAll({Setting::test, Setting::fr}, config);
  } else if (option.kind != Kind::choice || option.get(config) == option.choice) {
    option.reset(config);
  }
}

[[gnu::noinline]] int refuse(const Error& error) {
  FixedText<256> reason;
  reason.append("configfs: ");
  error.describe(reason);
  kp_log(KP_LOG_INFO, reason.c_str());
  return -error.code();
}

const Config& withDefaults(const krping_draft& draft) {
  draft.scratch = draft.given;
  fillDefaults(draft.scratch);
  return draft.scratch;
}

size_t finishLine(TextWriter& out) {
  out.append("\n");
  return out.view().size();
}

}  // namespace

size_t krping_option_count() { return options().size(); }
const char* krping_option_name(size_t option) { return options()[option].name; }

krping_draft* krping_draft_create() { return new (std::nothrow) krping_draft; }
void krping_draft_destroy(krping_draft* draft) { delete draft; }

int krping_draft_set(krping_draft* draft, size_t index, const char* text, size_t length) {
  const Option& option = options()[index];
  const std::string_view value = withoutWrapping({text, length});
  Config& typed = *new (&draft->scratch) Config;
  if (!value.empty() && (option.kind != Kind::numberedTest || value != "0"))
    if (const Status status = applyOption(option, value, typed); !status) return refuse(status.error());
  if (typed.givenSettings.empty()) takeBack(option, draft->given);
  merge(typed, draft->given);
  draft->givenByCommand = draft->givenByCommand - typed.givenSettings;
  return 0;
}

int krping_draft_set_many(krping_draft* draft, const char* text, size_t length) {
  Config& typed = *new (&draft->scratch) Config;
  if (withoutWrapping({text, length}).empty()) {
    draft->given = typed;
    return 0;
  }
  if (const Status status = applyOptions({text, length}, typed); !status) return refuse(status.error());
  if (typed.given(Setting::role) || workloadOf(typed).solo)
    resetAll(std::exchange(draft->givenByCommand, {}), draft->given);
  merge(typed, draft->given);
  draft->givenByCommand = draft->givenByCommand | typed.givenSettings;
  return 0;
}

size_t krping_draft_value(const krping_draft* draft, size_t index, char* text, size_t size) {
  const Option& option = options()[index];
  const bool given = draft->given.given(option.setting());
  TextWriter out({text, size});
  if (option.kind == Kind::numberedTest && !given)
    out.append("0");
  else if (given || option.holdsNumber() || option.kind == Kind::cpus)
    printValue(option, given ? draft->given : withDefaults(*draft), out);
  return finishLine(out);
}

size_t krping_draft_given(const krping_draft* draft, char* text, size_t size) {
  TextWriter out({text, size});
  printGiven(draft->given, out);
  return finishLine(out);
}

size_t krping_draft_effective(const krping_draft* draft, char* text, size_t size) {
  draft->scratch = draft->given;
  if (!settle(draft->scratch)) return krping_draft_given(draft, text, size);
  TextWriter out({text, size});
  printCommand(draft->scratch, out);
  return finishLine(out);
}
