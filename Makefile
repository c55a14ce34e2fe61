# The front door. The module's own rules are in Kbuild, and user space's in CMakeLists.txt.
# A rule followed by "## text" is listed by "make help"; so are those of the *.mk files below.

BUILD ?= build
override BUILD := $(abspath $(BUILD))
export BUILD

# Naming a KDIR also makes it the kernel that the guests boot.
KERNEL ?= $(if $(filter file undefined,$(origin KDIR)),6.1,$(KDIR))
DRIVER ?= rxe
# Suites start in this order, so the long ones come first.
SUITES ?= $(KERNEL):$(DRIVER) tool mlx5 unit threads
CI_SUITES = mutant 6.12:siw 6.12:rxe wire two-hosts link:rxe link:siw lint dma:iommu
SANITIZER_SUITES = sanitize:rxe sanitize:siw dma:debug
KERNEL_SUITES = clang:rxe backports:rxe backports:siw gcc-11:rxe fineibt ofed arm64 portable
KDIR ?= /lib/modules/$(shell uname -r)/build

PREFIX ?= /usr/local
PROGRAM = $(DESTDIR)$(PREFIX)/bin/krping
MAN_PAGE = $(DESTDIR)$(PREFIX)/share/man/man1/krping.1
COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/krping
MODULES = $(DESTDIR)/lib/modules
RELEASE = $(shell cut -d'"' -f2 -s $(KDIR)/include/generated/utsrelease.h)
DEPMOD = $(if $(DESTDIR),:,PATH="$$PATH:/usr/sbin:/sbin" depmod)

GUEST = tools/guest/run --kernel $(KERNEL) --driver $(DRIVER)
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR)

MAKEFLAGS += --no-print-directory
# Two targets at once would both call apt. Kbuild still gets -j.
.NOTPARALLEL:
.PHONY: all module tools install install-module install-tools uninstall deb rpm portable
.PHONY: demo shell test test-all test-sanitize lint format clean help

all: module tools ## Build the module and the program

module: ## Build rdma_krping.ko for the running kernel, or for KDIR (OFA_DIR, KRPING_CXX)
	@test -d $(KDIR) || { echo "No $(KDIR): install your kernel's headers, or set KDIR." >&2; exit 1; }
	@tools/dev/need module
	+$(KBUILD) modules

tools: ## Build the krping program, as build/krping
	@tools/dev/build --plain krping-tool

install: install-module install-tools ## Install both (DESTDIR, PREFIX=/usr/local)

# Not modules_install, which tries to sign with a key that distributions do not ship.
install-module: module ## Install only the module
	install -D -m 644 rdma_krping.ko "$(MODULES)/$(RELEASE)/updates/rdma_krping.ko"
	$(DEPMOD) $(RELEASE)

install-tools: tools ## Install only the program, with its man page and its completion
	install -D -m 755 $(BUILD)/krping "$(PROGRAM)"
	install -D -m 644 $(BUILD)/krping.1 "$(MAN_PAGE)"
	install -D -m 644 $(BUILD)/krping.bash "$(COMPLETION)"

uninstall: ## Remove what was installed so, for every kernel
	rm -f "$(PROGRAM)" "$(MAN_PAGE)" "$(COMPLETION)"
	@set -e; for module in "$(MODULES)"/*/updates/rdma_krping.ko; do \
		test -e "$$module" || continue; \
		rm -v "$$module"; \
		$(DEPMOD) "$$(basename "$${module%/updates/*}")"; \
	done

deb: ## Build the packages krping and krping-dkms, in build/deb
	@tools/dev/deb

rpm: ## Build the same as RPMs, in build/rpm
	@tools/dev/rpm

portable: ## Build build/portable/krping, which needs only rdma-core on a host
	@BUILD=$(BUILD)/portable tools/dev/build --plain -DKRPING_PORTABLE=ON krping-tool

demo: ## Run a validated ping, then krping check, in a guest (KERNEL=6.1|6.12|sanitize, DRIVER=rxe|siw)
	@tools/dev/build krping-tool
	@$(GUEST) tools/guest/demo

shell: ## Open a shell in such a guest, with the module loaded
	@$(GUEST)

test: ## Run the host's suites and one guest (SUITES="unit 6.12:siw", EXCEPT=threads, ALSO=mutant)
	@tools/dev/test $(filter-out $(EXCEPT),$(SUITES) $(ALSO))

test-all: ## Run every suite, with no sampling; it takes hours
	@KRPING_THOROUGH=1 tools/dev/test $(SANITIZER_SUITES) $(SUITES) $(CI_SUITES) dma:bounce $(KERNEL_SUITES)

test-sanitize: ## Run the system tests under KASAN, lockdep, kmemleak and DMA_API_DEBUG
	@tools/dev/test $(SANITIZER_SUITES)

lint: ## Run clang-format, clang-tidy, shellcheck and sparse
	@tools/dev/lint

format: ## Format all C and C++
	@tools/dev/format -i

clean: ## Remove what was built; the cached kernels stay
	rm -rf $(BUILD)
	$(if $(wildcard $(KDIR)/Makefile),$(KBUILD) clean)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

-include $(wildcard tools/*/*.mk tests/*/*.mk)
