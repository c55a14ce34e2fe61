# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(krping-null-bench null_backend.cpp)
target_link_libraries(krping-null-bench PRIVATE krping-engine krping-user-host)
# The backend has only the calls that bw makes.
target_link_options(krping-null-bench PRIVATE -no-pie LINKER:--unresolved-symbols=ignore-in-object-files)

add_library(krping-slow-doorbell MODULE slow_doorbell.cpp)
