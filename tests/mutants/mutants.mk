# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
.PHONY: mutants
mutants: export KRPING_MUTANTS = $(value MUTANTS)
mutants: export KRPING_MUTANTS_COMMAND = $(MUTANTS_COMMAND)
mutants: ## Plant bugs in rxe and show what catches each (MUTANTS=regex, MUTANTS_COMMAND=stress)
	@tools/guest/run --mutant none --timeout 14400 tests/mutants/try
