# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The engine on the host, over the simulated fabric in fabric/.
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
find_package(fmt REQUIRED)

file(GLOB tests CONFIGURE_DEPENDS *.cpp)
file(GLOB harness CONFIGURE_DEPENDS harness/*.cpp ../system/harness/outcome.cpp
     ${PROJECT_SOURCE_DIR}/tools/krping/suites/ladder.cpp)
file(GLOB fabric CONFIGURE_DEPENDS fabric/*.cpp ${PROJECT_SOURCE_DIR}/backends/rdma-core/host/address.cpp)

# The tests themselves are not optimised, which halves the time that they take to compile.
function(add_unit_tests name)
  add_engine(${name}-engine -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS ${ARGN})
  add_library(${name}-fabric OBJECT ${fabric})
  add_library(${name}-harness STATIC ${harness})
  add_executable(${name} ${tests})
  target_link_libraries(${name}-fabric PUBLIC ${name}-engine)
  target_link_libraries(${name}-harness PUBLIC ${name}-engine GTest::gmock_main rapidcheck fmt::fmt)
  target_link_libraries(${name} PRIVATE ${name}-fabric ${name}-harness)
  target_compile_options(${name}-engine PRIVATE -O1)
  target_compile_options(${name}-fabric PRIVATE -O1)
  target_compile_options(${name}-harness PUBLIC -O0)
  build_by_folder(${name}-fabric ${name}-harness ${name})
endfunction()

add_unit_tests(krping-unit -fsanitize=address,undefined -fno-sanitize-recover=all)
# Only the tests that vary the order of events have anything to show ThreadSanitizer.
set(tests fault_test.cpp workload_test.cpp)
add_unit_tests(krping-unit-tsan -fsanitize=thread)
