# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The engine on the host, over the simulated port in fake-port/.
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
find_package(fmt REQUIRED)

file(GLOB tests CONFIGURE_DEPENDS *.cpp)
file(GLOB fake_port CONFIGURE_DEPENDS fake-port/*.cpp)

# The tests themselves are not optimised, which halves the time that they take to compile.
function(add_unit_tests name)
  add_engine(${name}-engine -O1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS ${ARGN})
  add_library(${name}-port OBJECT ${fake_port} ${PROJECT_SOURCE_DIR}/tools/user-port/address.cpp)
  target_link_libraries(${name}-port PUBLIC ${name}-engine)
  add_executable(${name} ${tests})
  target_link_libraries(${name} PRIVATE ${name}-port GTest::gmock_main rapidcheck fmt::fmt)
  set_source_files_properties(${tests} PROPERTIES COMPILE_OPTIONS -O0)
  target_precompile_headers(${name} PRIVATE <gmock/gmock.h> <fmt/core.h>)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/cmake_pch.hxx.cxx
                              PROPERTIES COMPILE_OPTIONS -O0)
endfunction()

add_unit_tests(krping-unit -fsanitize=address,undefined -fno-sanitize-recover=all)
add_unit_tests(krping-unit-tsan -fsanitize=thread)
set_target_properties(krping-unit-tsan krping-unit-tsan-engine krping-unit-tsan-port
                      PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
