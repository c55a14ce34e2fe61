# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The krping program where it needs no device. The rest of its tests are in ../system.
add_harness_tests(krping-tool-test .)
