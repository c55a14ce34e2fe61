# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(krping-rdma-core STATIC ${sources})
target_link_libraries(krping-rdma-core PUBLIC krping-user-port rdmacm ibverbs)
