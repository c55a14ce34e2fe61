# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The engine and the rdma-core backend, linked against a double in place of rdma-core's libraries.
# Its threads are real, so ThreadSanitizer finds the races that only a busy machine would meet.
find_package(GTest CONFIG REQUIRED)

if(KRPING_MLX5DV)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  foreach(library krping-rdma-core krping-user-host)
    get_target_property(its_sources ${library} SOURCES)
    get_target_property(its_folder ${library} SOURCE_DIR)
    foreach(source ${its_sources})
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${its_folder})
      list(APPEND sources ${source})
    endforeach()
  endforeach()
  list(FILTER sources EXCLUDE REGEX "rdma-core/(kernel_view|netlink|ports|ucm)")
  add_executable(krping-mlx5 ${sources} ../system/harness/outcome.cpp)
  # It cannot follow the fences around DMA, and warns of that; the lock of the double orders those bytes.
  target_compile_options(krping-mlx5 PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_libraries(krping-mlx5 PRIVATE krping-unit-tsan-engine GTest::gmock_main)
  build_by_folder(krping-mlx5)
endif()
