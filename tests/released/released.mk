# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
.PHONY: test-released
test-released: ## Build the release, and run every workload against it both ways (DRIVERS="rxe siw")
	@tests/released/cross $(or $(DRIVERS),rxe siw)
