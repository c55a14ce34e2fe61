/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The option table, and a command that is put together one option at a time,
 * as configfs sees them. Valid C and C++. The caller serialises its calls on
 * one draft.
 */
#ifndef KRPING_OPTIONS_H
#define KRPING_OPTIONS_H

#include <krping/host.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KRPING_OPTIONS_MAX 128

size_t krping_option_count(void);
const char *krping_option_name(size_t option);

struct krping_draft;

struct krping_draft *krping_draft_create(void);
void krping_draft_destroy(struct krping_draft *draft);

/*
 * These two give 0, or log the reason, change nothing and give a negative
 * errno. Blank text takes back the option, or all of them.
 */
int krping_draft_set(struct krping_draft *draft, size_t option, const char *text, size_t length);
int krping_draft_set_many(struct krping_draft *draft, const char *text, size_t length);

/* These three end their text with a newline, and return the length that fitted. */
size_t krping_draft_value(const struct krping_draft *draft, size_t option, char *text, size_t size);
/* All that was given: the command to start. */
size_t krping_draft_given(const struct krping_draft *draft, char *text, size_t size);
/* Less what has no effect. */
size_t krping_draft_effective(const struct krping_draft *draft, char *text, size_t size);

#ifdef __cplusplus
}
#endif

#endif
