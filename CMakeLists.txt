# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Everything that runs in user space. The module is built by Kbuild.
cmake_minimum_required(VERSION 3.22)
project(krping CXX)

set(CMAKE_CXX_STANDARD 23)
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2 -g1)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
option(KRPING_TESTS "Build the tests, which need GoogleTest and RapidCheck" ON)
option(KRPING_WERROR "Treat warnings as errors" ON)
option(KRPING_PORTABLE "Link in all libraries but those that rdma-core brings" OFF)
if(KRPING_WERROR)
  add_compile_options(-Werror)
endif()
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()

# Most of a file's time goes into headers and their templates, so up to ten files of a folder are one unit.
function(build_by_folder)
  foreach(target ${ARGN})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    # g++ takes a file that is included for a header.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
    get_target_property(sources ${target} SOURCES)
    foreach(source ${sources})
      cmake_path(ABSOLUTE_PATH source NORMALIZE)
      cmake_path(GET source PARENT_PATH folder)
      file(GLOB siblings ${folder}/*.cpp)
      list(FIND siblings ${source} place)
      math(EXPR unit "${place} / 10")
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder}_${unit} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
endfunction()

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
  set_source_files_properties(${PROJECT_SOURCE_DIR}/krping/expect/built_in.cpp
                              PROPERTIES COMPILE_DEFINITIONS ROWS=${rows_digest})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE -fno-exceptions PUBLIC ${ARGN})
  target_link_options(${name} PUBLIC ${ARGN})
  build_by_folder(${name})
endfunction()

add_engine(krping-engine)

add_subdirectory(backends/rdma-core)
add_subdirectory(tools/krping)
if(KRPING_TESTS)
  foreach(suite unit mlx5 fuzz system tool released bench)
    add_subdirectory(tests/${suite})
  endforeach()
endif()
