/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a consumer meets in an OFED's: kernel headers before its own first line, and a new
 * dependency. */
#ifndef STAND_IN_COMPAT_H
#define STAND_IN_COMPAT_H

#include <linux/module.h>

#define STAND_IN_BYTES 64

extern const int stand_in_anchor;
static const int *const anchored __used = &stand_in_anchor;

#endif
