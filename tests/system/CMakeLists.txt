# These tests run inside a guest and reach the module only as a user would. They are built
# without sanitizers, which would only slow the emulated CPU.
find_package(GTest CONFIG REQUIRED)
find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp harness/*.cpp)
add_executable(krping-system ${sources})
target_compile_features(krping-system PRIVATE cxx_std_23)
target_compile_options(krping-system PRIVATE -O0 -g1 -Wall -Wextra -Werror)
target_link_libraries(krping-system PRIVATE GTest::gmock_main fmt::fmt rdmacm ibverbs)
target_precompile_headers(krping-system PRIVATE <gmock/gmock.h> <fmt/core.h> <chrono>)
