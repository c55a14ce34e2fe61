# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# These tests run inside a guest and reach the module only as a user would. They are built
# without sanitizers, which would only slow the emulated CPU.
find_package(GTest CONFIG REQUIRED)
find_package(fmt REQUIRED)

file(GLOB harness CONFIGURE_DEPENDS harness/*.cpp)
add_library(krping-harness STATIC ${harness})
target_include_directories(krping-harness PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(krping-harness PUBLIC -O0)
target_link_libraries(krping-harness PUBLIC GTest::gmock_main fmt::fmt krping-engine krping-rdma-core)
build_by_folder(krping-harness)

# A program of the tests in a folder, which all need the same kind of guest.
function(add_harness_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE krping-harness)
  build_by_folder(${name})
  add_dependencies(${name} krping-tool)
endfunction()

add_harness_tests(krping-system .)
add_harness_tests(krping-two-guests two-guests)
add_harness_tests(krping-broken-driver broken-driver)
add_harness_tests(krping-wire wire)
add_harness_tests(krping-dma dma)
add_harness_tests(krping-soak soak)
