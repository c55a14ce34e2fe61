# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_executable(krping-tool ${sources})
target_link_libraries(krping-tool PRIVATE krping-engine krping-rdma-core CLI11::CLI11
                                          nlohmann_json::nlohmann_json)
if(KRPING_PORTABLE)
  # Unused parts of libstdc++ would ask for the very newest C library.
  target_link_libraries(krping-tool PRIVATE fmt::fmt-header-only -static-libstdc++ -Wl,--gc-sections)
  set_target_properties(krping-tool PROPERTIES SKIP_BUILD_RPATH ON)
else()
  target_link_libraries(krping-tool PRIVATE fmt::fmt)
endif()
# All that is measured is in the engine, and these files take three times as long to optimise.
target_compile_options(krping-tool PRIVATE -Og)
build_by_folder(krping-tool)
cmake_path(GET PROJECT_BINARY_DIR PARENT_PATH build_folder)
set_target_properties(krping-tool PROPERTIES OUTPUT_NAME krping RUNTIME_OUTPUT_DIRECTORY ${build_folder})
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET krping-tool POST_BUILD WORKING_DIRECTORY ${build_folder}
                     COMMAND krping-tool man >krping.1
                     COMMAND krping-tool completion >krping.bash)
endif()
