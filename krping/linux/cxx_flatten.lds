/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Folds a C++ object's COMDAT sections into the plain ones before objtool sees it.
 * Otherwise the module's link drops duplicate inline functions, and leaves the
 * ftrace, ORC and return-thunk tables pointing into sections that are gone.
 */
SECTIONS {
	.text   0 : { *(.text .text.*) }
	.rodata 0 : { *(.rodata .rodata._Z*) }
	.data   0 : { *(.data .data._Z*) }
	.bss    0 : { *(.bss .bss._Z*) }
}
