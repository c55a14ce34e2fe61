# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_subdirectory(host)

file(GLOB sources CONFIGURE_DEPENDS *.cpp ucm/*.cpp)
add_library(krping-rdma-core STATIC ${sources})
target_link_libraries(krping-rdma-core PUBLIC krping-user-host rdmacm ibverbs nl-3)
find_path(KRPING_NL_HEADERS netlink/msg.h PATH_SUFFIXES libnl3 REQUIRED)
target_include_directories(krping-rdma-core SYSTEM PUBLIC ${KRPING_NL_HEADERS})

find_library(KRPING_MLX5DV mlx5 DOC "mlx5's direct verbs, for transport=dc and conform; OFF builds without them")
if(KRPING_MLX5DV)
  target_sources(krping-rdma-core PRIVATE mlx5/initiator.cpp mlx5/reliable.cpp mlx5/target.cpp)
  target_link_libraries(krping-rdma-core PUBLIC ${KRPING_MLX5DV})
else()
  target_sources(krping-rdma-core PRIVATE mlx5/without_mlx5dv.cpp)
endif()
build_by_folder(krping-rdma-core)
