# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The engine and the rdma-core port, linked against a double in place of rdma-core's libraries.
find_package(GTest CONFIG REQUIRED)

if(KRPING_MLX5DV)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(krping-mlx5 ${sources} ../system/harness/outcome.cpp $<TARGET_OBJECTS:krping-rdma-core>)
  target_compile_options(krping-mlx5 PRIVATE -O0)
  target_link_libraries(krping-mlx5 PRIVATE krping-engine krping-user-port GTest::gmock_main)
endif()
