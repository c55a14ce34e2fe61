# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_subdirectory(user-port)
add_subdirectory(rdma-core)
add_subdirectory(krping)
