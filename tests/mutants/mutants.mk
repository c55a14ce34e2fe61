# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
.PHONY: mutants
mutants: export KRPING_MUTANTS = $(value MUTANTS)
mutants: export KRPING_MUTANTS_COMMAND = $(MUTANTS_COMMAND)
mutants: ## Plant bugs in rxe and show what catches each (MUTANTS=regex, MUTANTS_COMMAND=stress)
	@tools/guest/run --mutant none --timeout 14400 tests/mutants/try

.PHONY: traits
traits: export KRPING_TRAITS_TRIED = $(value TRAITS)
traits: ## Give rxe each legal trait of real drivers in turn, and run krping check (TRAITS=regex)
	@tools/dev/build krping-tool
	@tools/guest/run --mutant none --iommu --timeout 14400 tests/mutants/try-traits

.PHONY: shrinking
shrinking: export KRPING_MUTANTS = $(value MUTANTS)
shrinking: ## Show how far stress --shrink gets on each planted bug (MUTANTS=regex)
	@tools/dev/build krping-tool
	@tools/dev/need parsers
	@tools/guest/run --mutant none --timeout 14400 tests/mutants/try-shrinking

.PHONY: test-gate
test-gate: ## Bisect a planted bug in rxe with tools/guest/gate
	@tests/mutants/try-bisecting
