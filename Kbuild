# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

obj-m := rdma_krping.o

krping_sources := $(sort $(wildcard $(addprefix $(src)/,krping/*/*.cpp krping/workloads/*/*.cpp krping/linux/*.c backends/linux/*.c)))
rdma_krping-y := $(addsuffix .o,$(basename $(krping_sources:$(src)/%=%)))

ccflags-y := -I$(src) -I$(src)/include
CFLAGS_backends/linux/trace.o := -I$(src)/backends/linux

$(obj)/krping/expect/built_in.o: $(wildcard $(src)/expectations/*)

include $(src)/kbuild/rdma.mk
include $(src)/kbuild/cxx.mk
