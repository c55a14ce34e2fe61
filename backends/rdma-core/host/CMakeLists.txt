# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(krping-user-host STATIC address.cpp affinity.cpp clock.cpp host.cpp log.cpp threads.cpp)
target_include_directories(krping-user-host PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
find_package(Threads REQUIRED)
target_link_libraries(krping-user-host PUBLIC Threads::Threads)
build_by_folder(krping-user-host)
