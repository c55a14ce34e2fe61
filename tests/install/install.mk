# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
.PHONY: test-install
test-install: ## Follow the manual's ways to install HEAD, in fresh Debian roots (WAYS="source packages dkms rpm ofed")
	@tests/install/run $(WAYS)
