// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parameters: "mutant" names the one bug that is on, and "traits" a list, or "none". */

#include "switch.h"

#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/string.h>

#define NAME(name) #name,
static const char *const bug_names[] = {
	"none",
#include "bugs.h"
};
static const char *const trait_names[] = {
#include "traits.h"
};
#undef NAME

int rxe_mutant;
atomic_t rxe_mutant_turns;
unsigned long rxe_traits;
static_assert(ARRAY_SIZE(trait_names) <= BITS_PER_LONG);

static int set_mutant(const char *name, const struct kernel_param *parameter)
{
	const int bug = sysfs_match_string(bug_names, name);

	if (bug < 0)
		return bug;
	atomic_set(&rxe_mutant_turns, 0);
	WRITE_ONCE(rxe_mutant, bug);
	return 0;
}

static int get_mutant(char *text, const struct kernel_param *parameter)
{
	return sysfs_emit(text, "%s\n", bug_names[rxe_mutant]);
}

static int set_traits(const char *list, const struct kernel_param *parameter)
{
	char *copy __free(kfree) = kstrdup(list, GFP_KERNEL);
	char *rest = sysfs_streq(list, "none") ? NULL : copy;
	unsigned long chosen = 0;

	if (!copy)
		return -ENOMEM;
	while (rest) {
		const int trait = sysfs_match_string(trait_names, strsep(&rest, ","));

		if (trait < 0)
			return trait;
		chosen |= BIT(trait);
	}
	WRITE_ONCE(rxe_traits, chosen);
	return 0;
}

static const struct kernel_param_ops mutant_ops = { .set = set_mutant, .get = get_mutant };
module_param_cb(mutant, &mutant_ops, NULL, 0644);

static const struct kernel_param_ops traits_ops = { .set = set_traits };
module_param_cb(traits, &traits_ops, NULL, 0200);
