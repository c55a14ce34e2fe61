# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Everything that runs in user space. The module is built by Kbuild.
cmake_minimum_required(VERSION 3.25)
project(krping CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2 -g1)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
option(KRPING_TESTS "Build the tests, which need GoogleTest and RapidCheck" ON)
option(KRPING_WERROR "Treat warnings as errors" ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${KRPING_WERROR})
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS krping/*.cpp)
list(FILTER engine_sources EXCLUDE REGEX /krping/linux/)

# The assembler reads these files, which ccache does not see. So their digest is on the command line.
file(GLOB expectations CONFIGURE_DEPENDS expectations/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${expectations})
foreach(file ${expectations})
  file(READ ${file} rows)
  string(SHA1 rows_digest "${rows_digest}${rows}")
endforeach()

# The engine without a backend, built with the given flags; whatever links it gets them too.
function(add_engine name)
  add_library(${name} STATIC ${engine_sources})
  set_source_files_properties(${PROJECT_SOURCE_DIR}/krping/expect/built_in.cpp PROPERTIES COMPILE_DEFINITIONS ROWS=${rows_digest})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE -fno-exceptions PUBLIC ${ARGN})
  target_link_options(${name} PUBLIC ${ARGN})
  target_precompile_headers(${name} PRIVATE <algorithm> <array> <atomic> <expected> <memory> <optional> <span>)
endfunction()

add_engine(krping-engine)

add_subdirectory(backends/rdma-core)
add_subdirectory(tools/krping)
if(KRPING_TESTS)
  foreach(suite unit mlx5 fuzz system tool released bench)
    add_subdirectory(tests/${suite})
  endforeach()
endif()
