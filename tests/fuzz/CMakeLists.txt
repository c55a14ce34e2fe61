# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# libFuzzer targets, one for each source file. They need clang, so "make fuzz" has a build folder of its own.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  return()
endif()

find_package(GTest CONFIG REQUIRED)
find_package(fmt REQUIRED)

add_engine(krping-fuzz-engine -O1 -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(krping-fuzz-engine PRIVATE -fsanitize=fuzzer-no-link)
file(GLOB support CONFIGURE_DEPENDS ../unit/fabric/*.cpp ../unit/harness/*.cpp ../system/harness/outcome.cpp
     ${PROJECT_SOURCE_DIR}/backends/rdma-core/host/address.cpp)
add_library(krping-fuzz-support OBJECT ${support})
target_link_libraries(krping-fuzz-support PUBLIC krping-fuzz-engine GTest::gmock fmt::fmt)
build_by_folder(krping-fuzz-support)

file(GLOB targets CONFIGURE_DEPENDS *.cpp)
foreach(source ${targets})
  cmake_path(GET source STEM name)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE krping-fuzz-support -fsanitize=fuzzer)
endforeach()
