/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The engine as its front ends see it: /proc/krping, configfs and the tool.
 * Valid C and C++. Every function here may sleep.
 */
#ifndef KRPING_ENGINE_H
#define KRPING_ENGINE_H

#include <krping/host.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KRPING_VERSION "1.1.0"
#define KRPING_COMMAND_MAX 1024
#define KRPING_EXPECT_MAX 262144
/* A write to /proc/krping that starts so gives the expectations of the later ones. */
#define KRPING_EXPECT_LINE "expect\n"

/* What is true of whoever gave the command. */
enum krping_caller {
	KRPING_CALLER_NET_ADMIN = 1 << 0,
	KRPING_CALLER_RAW_IO = 1 << 1,
	KRPING_CALLER_UNFINISHED = 1 << 2, /* it may be about to write more of this command */
};

struct krping_run;

int krping_engine_init(void);
void krping_engine_exit(void);
/* Once a second: ends the runs that are stuck in a driver, though nobody waits for them. */
void krping_engine_watch(void);
/* Fails the runs that were started where kp_network_id() gave this. */
void krping_engine_network_deleted(uint32_t id);

/*
 * Starts a run in a thread of its own. A refused command gives a run too, which
 * has already ended; NULL means that there is no memory for one. Past
 * KRPING_COMMAND_MAX only the length is looked at.
 */
struct krping_run *krping_run_start(const char *command, size_t length, uint32_t caller);
/* The same, with the text of an expectations file, which is copied. A bad row refuses the run. */
struct krping_run *krping_run_start_expecting(const char *command, size_t length, const char *rows,
					      size_t rows_length, uint32_t caller);
/* Before any wait: false if it was refused, or had nothing to run. */
bool krping_run_started(struct krping_run *run);
/*
 * Asks the run to end. A verdict that it has already reached stands. From then on
 * it waits no more than a second or two for a driver or a peer that does nothing.
 */
void krping_run_stop(struct krping_run *run);
/*
 * True once the run has ended, or has been left to a driver that does not answer.
 * It may give up before the timeout. One caller at a time.
 */
bool krping_run_wait(struct krping_run *run, uint64_t timeout_ns);
/* 0 or a negative errno, once krping_run_wait() has returned true. */
int krping_run_result(struct krping_run *run);
/* "connecting", "listening", "running" or "done". */
const char *krping_run_state(struct krping_run *run);
/* Stops the run if need be, waits for it, and lets go of it. */
void krping_run_release(struct krping_run *run);

/* As snprintf() does, these return the text's whole length, whatever fitted. */
size_t krping_run_report(struct krping_run *run, char *text, size_t size);
size_t krping_live_rows(char *text, size_t size);
size_t krping_live_status(char *text, size_t size);

#ifdef __cplusplus
}
#endif

#endif
