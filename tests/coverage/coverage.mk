# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
.PHONY: coverage mutation
coverage: ## Show how much of rxe and siw krping check runs (DRIVERS=siw)
	@tests/coverage/measure $(DRIVERS)

mutation: ## Alter a sample of those lines by rule, and show how many check notices (SEED=1, SAMPLE=200, DRIVER)
	@tests/coverage/sample $(DRIVER) $(or $(SEED),1) $(or $(SAMPLE),200)
