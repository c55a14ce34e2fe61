# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The krping program where it needs no device, two hosts or a broken driver. The rest of its tests are in ../system.
find_package(GTest CONFIG REQUIRED)
find_package(fmt REQUIRED)

add_executable(krping-tool-test usage_test.cpp results_test.cpp two_hosts_test.cpp mutant_test.cpp
                                ../system/harness/process.cpp ../system/harness/tool.cpp)
target_include_directories(krping-tool-test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(krping-tool-test PRIVATE -O0)
target_link_libraries(krping-tool-test PRIVATE GTest::gmock_main fmt::fmt)
target_precompile_headers(krping-tool-test PRIVATE <gmock/gmock.h> <fmt/core.h>)
add_dependencies(krping-tool-test krping-tool)
