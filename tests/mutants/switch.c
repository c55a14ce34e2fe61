// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parameter "mutant": the name of the one bug that is on, or "none". */

#include "switch.h"

#include <linux/moduleparam.h>
#include <linux/string.h>
#include <linux/sysfs.h>

static const char *const names[] = {
	"none",
#include "names.h"
};

int rxe_mutant;
atomic_t rxe_mutant_turns;

static int set_mutant(const char *name, const struct kernel_param *parameter)
{
	const int bug = sysfs_match_string(names, name);

	if (bug < 0)
		return bug;
	atomic_set(&rxe_mutant_turns, 0);
	WRITE_ONCE(rxe_mutant, bug);
	return 0;
}

static int get_mutant(char *text, const struct kernel_param *parameter)
{
	return sysfs_emit(text, "%s\n", names[rxe_mutant]);
}

static const struct kernel_param_ops operations = { .set = set_mutant, .get = get_mutant };
module_param_cb(mutant, &operations, NULL, 0644);
