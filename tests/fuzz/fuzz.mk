# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
.PHONY: fuzz
fuzz: ## Fuzz the parser, the wire and whole runs (FUZZ_SECONDS=60 for each)
	@tests/fuzz/run $(or $(FUZZ_SECONDS),60)
