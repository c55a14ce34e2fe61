# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# How Kbuild compiles C++.

# One message, in place of a page of errors for each file. "make clean" has no configuration, and needs no compiler.
ifdef CONFIG_MODULES
cxx := $(shell KRPING_CXX='$(KRPING_CXX)' sh $(src)/kbuild/find-cxx '$(CC)' '$(CROSS_COMPILE)')
$(if $(cxx),,$(error no C++ compiler))
endif

# C++ is compiled with every one of the kernel's code-generation flags, less the warnings that are C's alone
# and the plugins, which fit one compiler.
cxx_drop := -std=% -Werror=implicit-% -Werror=strict-prototypes \
	-Werror=incompatible-pointer-types -Werror=designated-init -Wdeclaration-after-statement \
	-Wmissing-prototypes -Wno-pointer-sign -Wno-override-init -fplugin%

# g++ before 14 does not align a cold function, and arm64's ftrace would then crash as the module loads.
ifndef CONFIG_CC_HAS_SANE_FUNCTION_ALIGNMENT
cxx_drop += $(if $(CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS),-fpatchable-function-entry=%)
endif

# -fno-gnu-unique: the module loader does not know unique symbols.
# -fno-reorder-blocks-and-partition: 6.1's objtool cannot match a .cold part to a name of over 128 bytes.
# -m80387: clang must be able to parse the library's long double, which is never used.
# -mno-outline-atomics: arm64 would call libgcc for each atomic operation.
# -g1: pahole 1.24 cannot digest full C++ debug information; addr2line still works.
cxx_add := -std=gnu++23 -fno-exceptions -fno-rtti -fno-threadsafe-statics \
	-funsigned-char -U_FORTIFY_SOURCE \
	$(if $(CONFIG_CC_IS_CLANG),$(if $(CONFIG_X86),-m80387),-fno-gnu-unique -fno-reorder-blocks-and-partition) \
	$(if $(CONFIG_ARM64),-mno-outline-atomics) \
	$(if $(CONFIG_DEBUG_INFO_BTF_MODULES),-g1)

# gcc 10 renamed this one.
cxx_respell = $(patsubst --param=allow-store-data-races=0,-fno-allow-store-data-races,$(1))
cxx_flags = -Wp,-MMD,$(depfile) \
	$(call cxx_respell,$(filter-out $(cxx_drop),$(_c_flags) $(modkern_cflags))) $(cxx_add)
cxx_prelude := krping/linux/cxx_prelude.hpp
cxx_flatten := $(src)/krping/linux/cxx_flatten.lds

# Only a newer Kbuild starts this with a semicolon.
cxx_objtool = $(or $(filter-out ;,$(cmd_objtool)),:)

quiet_cmd_cxx_o_cpp = CXX $(quiet_modtag) $@
      cmd_cxx_o_cpp = $(cxx) $(cxx_flags) -include $(src)/$(cxx_prelude) -c -o $(dot-target).whole $<; \
	$(LD) $(KBUILD_LDFLAGS) -r --force-group-allocation -T $(cxx_flatten) -o $@ $(dot-target).whole; \
	rm -f $(dot-target).whole; $(cxx_objtool)

# A stack trace through a name longer than KSYM_NAME_LEN crashes the kernel, and only KASAN kernels run
# global constructors.
cmd_cxx_check = $(NM) $@ | $(AWK) 'length($$NF) > 500 || /_GLOBAL__sub_I_/ \
	{ print "$@: forbidden symbol " $$NF; bad = 1 } END { exit bad }' >&2

define rule_cxx_o_cpp
	$(call cmd_and_fixdep,cxx_o_cpp)
	$(call cmd,cxx_check)
	$(call cmd,gen_objtooldep)
endef

# g++ finds the compiled prelude by its name. That halves the time of a build.
cxx_compiled := $(if $(CONFIG_CC_IS_GCC),$(cxx_prelude).gch)
targets += $(cxx_compiled)

quiet_cmd_cxx_gch = PCH $(quiet_modtag) $@
      cmd_cxx_gch = $(cxx) $(cxx_flags) -x c++-header -o $@ $<

$(obj)/$(cxx_prelude).gch: part-of-module := y
$(obj)/$(cxx_prelude).gch: $(src)/$(cxx_prelude) FORCE
	$(call if_changed_dep,cxx_gch)

$(obj)/%.o: $(src)/%.cpp $(cxx_flatten) $(addprefix $(obj)/,$(cxx_compiled)) FORCE
	$(call if_changed_rule,cxx_o_cpp)
