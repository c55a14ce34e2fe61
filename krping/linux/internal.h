/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the module's front ends share. */
#ifndef KRPING_MODULE_INTERNAL_H
#define KRPING_MODULE_INTERNAL_H

#include "backends/linux/backend.h"

int krping_procfs_init(void);
void krping_procfs_exit(void);
int krping_configfs_init(void);
void krping_configfs_exit(void);

/* The enum krping_caller flags of the current task. */
u32 krping_caller(void);

#endif
