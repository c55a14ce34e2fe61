# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Which RDMA core the module is for, and what that core and the kernel have.

ifdef CONFIG_MODULES
ofed := $(shell $(if $(filter-out undefined,$(origin OFA_DIR)),OFA_DIR='$(OFA_DIR)') \
	sh $(src)/kbuild/find-ofed $(objtree) || echo unusable)
$(if $(filter unusable,$(ofed)),$(error no RDMA core to build for))
endif

# ccflags-y would come after the kernel's own headers. The C++ includes neither.
ifneq ($(ofed),)
$(if $(filter %Makefile.build,$(MAKEFILE_LIST)),$(info krping: building for the OFED in $(ofed)))
LINUXINCLUDE := -I$(ofed)/include -I$(ofed)/include/uapi $(LINUXINCLUDE) \
	$(addprefix -include ,$(wildcard $(ofed)/include/linux/compat-2.6.h))
KBUILD_EXTRA_SYMBOLS += $(ofed)/Module.symvers
endif

# Distributions backport, so a version tells nothing. Each name that the file has becomes KRPING_HAS_name,
# for backends/linux/compat.h.
has = $(addprefix -DKRPING_HAS_,$(sort $(shell grep -swo $(addprefix -e ,$(2)) $(1))))
ccflags-y += $(call has,$(objtree)/Module.symvers,kvfree_rcu_barrier kthread_complete_and_exit)
ccflags-y += $(call has,$(or $(ofed),$(objtree))/Module.symvers,ib_resize_cq rdma_free_hw_stats_struct)
ccflags-y += $(call has,$(or $(ofed),$(srctree))/include/rdma/ib_verbs.h,kernel_cap_flags rdma_stat_desc)
