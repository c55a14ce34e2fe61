# The front door. The module's own rules are in Kbuild, and user space's in CMakeLists.txt.
# A rule followed by "## text" is listed by "make help"; so are those of the *.mk files below.

BUILD ?= build
override BUILD := $(abspath $(BUILD))
export BUILD

# Naming a KDIR also makes it the kernel that the guests boot.
KERNEL ?= $(if $(filter file undefined,$(origin KDIR)),6.1,$(KDIR))
SUITES ?= unit threads mlx5 tool $(if $(filter file undefined,$(origin KDIR)),6.1:rxe 6.12:rxe 6.12:siw two-hosts mutant,$(KDIR):$(DRIVER))
DRIVER ?= rxe
KDIR ?= /lib/modules/$(shell uname -r)/build

GUEST = tools/guest/run --kernel $(KERNEL) --driver $(DRIVER)
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR)

MAKEFLAGS += --no-print-directory
.PHONY: module install tools demo shell test test-sanitize lint format clean help

module: ## Build rdma_krping.ko for the running kernel, or for KDIR
	@tools/dev/need module
	@test -d $(KDIR) || { echo "No $(KDIR): install your kernel's headers, or set KDIR." >&2; exit 1; }
	$(KBUILD) modules

# Not modules_install, which tries to sign with a key that distributions do not ship.
install: RELEASE = $(shell PATH=$$PATH:/usr/sbin modinfo -F vermagic rdma_krping.ko | cut -d' ' -f1)
install: module ## Install the module (under DESTDIR)
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(RELEASE)/updates rdma_krping.ko
	$(if $(DESTDIR),,depmod $(RELEASE))

tools: ## Build the krping program, as build/krping
	@tools/dev/build krping-tool

demo: tools ## Run a validated ping, then krping check, in a guest (KERNEL=6.1|6.12|sanitize, DRIVER=rxe|siw)
	@$(GUEST) tools/guest/demo

shell: ## Open a shell in such a guest, with the module loaded
	@$(GUEST)

test: ## Run the unit tests, then the system tests in guests (SUITES="unit 6.12:siw")
	@tools/dev/test $(SUITES)

test-sanitize: ## Run the system tests under KASAN, lockdep and kmemleak
	@tools/dev/test sanitize:rxe sanitize:siw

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
