// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every module that is built with the compat header depends on this one. */

const int stand_in_anchor;
EXPORT_SYMBOL(stand_in_anchor);

MODULE_LICENSE("Dual BSD/GPL");
