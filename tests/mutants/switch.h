/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The conditions of rxe.bugs and rxe.traits. "plant" passes each the name of its heading. */
#ifndef KRPING_MUTANT_SWITCH_H
#define KRPING_MUTANT_SWITCH_H

#include <linux/atomic.h>
#include <linux/bitops.h>

#define NAME(name) MUTANT_##name,
enum {
	MUTANT_none,
#include "bugs.h"
};
enum {
#include "traits.h"
};
#undef NAME

extern int rxe_mutant;
extern atomic_t rxe_mutant_turns;
extern unsigned long rxe_traits;

#define MUTANT_BUG(bug) (READ_ONCE(rxe_mutant) == MUTANT_##bug)
/* The connection manager's own queue pair runs the same code, and must go on working. */
#define MUTANT_RC_BUG(bug) (MUTANT_BUG(bug) && qp_type(qp) == IB_QPT_RC)
#define MUTANT_ONCE(bug) (MUTANT_BUG(bug) && atomic_inc_return(&rxe_mutant_turns) == 1)
#define MUTANT_EVERY(bug, n) (MUTANT_BUG(bug) && atomic_inc_return(&rxe_mutant_turns) % (n) == 0)

#define MUTANT_ON(trait) test_bit(MUTANT_##trait, &rxe_traits)
#define MUTANT_RC_ON(trait) (MUTANT_ON(trait) && qp_type(qp) == IB_QPT_RC && !qp->is_user)

#endif
