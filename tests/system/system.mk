# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
.PHONY: test-kernels soak

test-kernels: ## Run the system tests on 6.1, 6.12 and Debian's newest kernel, with other compilers, OFED and arm64
	@tools/dev/test 6.1:rxe 6.12:rxe $(KERNEL_SUITES)

soak: ## Run very many runs, at once and in turn, for twenty minutes (DRIVER=rxe|siw)
	@tools/dev/test soak:$(DRIVER)
