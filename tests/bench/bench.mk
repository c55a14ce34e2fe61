.PHONY: bench

bench: ## Compare with rping and perftest in guests (ROUNDS=7, ONLY=regex)
	@tests/bench/run
