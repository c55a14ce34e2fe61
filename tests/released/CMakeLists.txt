# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each joins the suite that has what it needs: the simulated fabric, or the program.
target_sources(krping-unit PRIVATE data_wire_test.cpp engine_test.cpp)
target_sources(krping-tool-test PRIVATE program_test.cpp)
