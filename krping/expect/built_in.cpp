// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Kbuild and CMakeLists.txt tell the assembler where the files are, and that this one depends on them.

#include "krping/expect/expectations.hpp"

asm(R"(
  .pushsection .rodata
  .global krping_built_in_rows
krping_built_in_rows:
  .irp driver, rxe, siw, bnxt_re, cxgb4, erdma, hfi1, hns, irdma, mlx5, qedr, vmw_pvrdma
  .incbin "expectations/\driver"
  .endr
  .byte 0
  .popsection
)");

extern "C" const char krping_built_in_rows[];

namespace krping::expect {

std::string_view builtInRows() { return krping_built_in_rows; }

}  // namespace krping::expect
