/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the edits in rxe.bugs may use. "plant" numbers each bug, from 1, and passes that as `bug`.
 */
#ifndef KRPING_MUTANT_SWITCH_H
#define KRPING_MUTANT_SWITCH_H

#include <linux/atomic.h>
#include <linux/delay.h>

extern int rxe_mutant;
extern atomic_t rxe_mutant_turns;

#define MUTANT_BUG(bug) (READ_ONCE(rxe_mutant) == (bug))
/* The connection manager's own queue pair runs the same code, and must go on working. */
#define MUTANT_RC_BUG(bug) (MUTANT_BUG(bug) && qp_type(qp) == IB_QPT_RC)
#define MUTANT_EVERY(bug, n) (MUTANT_BUG(bug) && atomic_inc_return(&rxe_mutant_turns) % (n) == 0)

#endif
