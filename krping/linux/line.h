/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A write is one command, but stdio cuts a long line into writes of whole buffers, and
 * bash's buffer holds just KRPING_COMMAND_MAX bytes. No piece may pass for a command.
 */
#ifndef KRPING_LINUX_LINE_H
#define KRPING_LINUX_LINE_H

#include <krping/engine.h>

struct krping_line {
	size_t written; /* of a line that has not ended; otherwise 0 */
};

/* Returns the length of the line so far, with this write. */
static inline size_t krping_line_add(struct krping_line *line, size_t length, char last)
{
	const size_t total = line->written + length;
	/* configfs shows us no more than PAGE_SIZE - 1 bytes of a write, or 4095. */
	const bool fills_buffer = (length + 1) % KRPING_COMMAND_MAX <= 1;

	line->written =
		fills_buffer && length >= KRPING_COMMAND_MAX && last && last != '\n' ? total : 0;
	return total;
}

#endif
