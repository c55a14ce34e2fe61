// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * /proc/krping: a write runs a command; a read gives its report, or else the live runs.
 * /proc/krping_status says more of those.
 */

#include "internal.h"

#include <krping/engine.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "line.h"

#define STOP_SIGNALS \
	(sigmask(SIGINT) | sigmask(SIGTERM) | sigmask(SIGHUP) | sigmask(SIGQUIT) | sigmask(SIGKILL))

struct descriptor {
	atomic_t writing;
	struct mutex lock; /* for the rest */
	struct krping_line line;
	struct krping_run *run; /* the last write's */
	char *rows; /* the expectations; only the one writer touches them */
	size_t rows_length;
	char *text; /* what is being read */
	size_t length;
};

static struct proc_dir_entry *entry, *status_entry;

static bool stop_signal_pending(void)
{
	struct sighand_struct *sighand = rcu_dereference_protected(current->sighand, true);
	sigset_t pending;

	spin_lock_irq(&sighand->siglock);
	sigorsets(&pending, &current->pending.signal, &current->signal->shared_pending.signal);
	sigandnsets(&pending, &pending, &current->blocked);
	spin_unlock_irq(&sighand->siglock);
	return sigtestsetmask(&pending, STOP_SIGNALS);
}

/* Other signals wait: a shell gets SIGCHLD while its echo is blocked here. */
static void wait_for_verdict(struct krping_run *run)
{
	sigset_t others, saved;

	siginitsetinv(&others, STOP_SIGNALS | sigmask(SIGSTOP));
	sigprocmask(SIG_BLOCK, &others, &saved);
	while (!krping_run_wait(run, NSEC_PER_SEC))
		if (signal_pending(current) && stop_signal_pending())
			krping_run_stop(run);
	sigprocmask(SIG_SETMASK, &saved, NULL);
}

static struct krping_run *start_run(struct file *file, const char __user *data, size_t length)
{
	struct descriptor *descriptor = file->private_data;
	u32 caller = krping_caller();
	struct krping_run *run;
	char *command;
	char last = 0;

	/* Nobody may lend an open descriptor to a privileged program. */
	if (!file_ns_capable(file, &init_user_ns, CAP_NET_ADMIN))
		caller &= ~KRPING_CALLER_NET_ADMIN;

	if (length && get_user(last, data + length - 1))
		return ERR_PTR(-EFAULT);
	command = memdup_user_nul(data, min_t(size_t, length, KRPING_COMMAND_MAX));
	if (IS_ERR(command))
		return ERR_CAST(command);

	mutex_lock(&descriptor->lock);
	length = krping_line_add(&descriptor->line, length, last);
	if (descriptor->line.written)
		caller |= KRPING_CALLER_UNFINISHED;
	mutex_unlock(&descriptor->lock);

	run = krping_run_start_expecting(command, length, descriptor->rows, descriptor->rows_length,
					 caller);
	kfree(command);
	return run ?: ERR_PTR(-ENOMEM);
}

static void replace_run(struct descriptor *descriptor, struct krping_run *run)
{
	mutex_lock(&descriptor->lock);
	swap(descriptor->run, run);
	mutex_unlock(&descriptor->lock);
	if (run)
		krping_run_release(run);
}

static int run_command(struct file *file, const char __user *data, size_t length)
{
	struct krping_run *run = start_run(file, data, length);

	replace_run(file->private_data, IS_ERR(run) ? NULL : run);
	if (IS_ERR(run))
		return PTR_ERR(run);
	wait_for_verdict(run);
	return krping_run_result(run);
}

static bool gives_expectations(const char __user *data, size_t length)
{
	char start[sizeof(KRPING_EXPECT_LINE) - 1];

	return length >= sizeof(start) && !copy_from_user(start, data, sizeof(start)) &&
	       !memcmp(start, KRPING_EXPECT_LINE, sizeof(start));
}

static int keep_expectations(struct descriptor *descriptor, const char __user *data, size_t length)
{
	const size_t start = strlen(KRPING_EXPECT_LINE);
	char *rows;

	if (length - start > KRPING_EXPECT_MAX)
		return -E2BIG;
	rows = vmemdup_user(data + start, length - start);
	if (IS_ERR(rows))
		return PTR_ERR(rows);
	kvfree(descriptor->rows);
	descriptor->rows = rows;
	descriptor->rows_length = length - start;
	return 0;
}

static ssize_t krping_write(struct file *file, const char __user *data, size_t length, loff_t *pos)
{
	struct descriptor *descriptor = file->private_data;
	int err;

	if (atomic_xchg(&descriptor->writing, 1))
		return -EBUSY;

	if (gives_expectations(data, length))
		err = keep_expectations(descriptor, data, length);
	else
		err = run_command(file, data, length);

	/* The next read starts at the report's start. A failed write's *pos is not stored. */
	*pos = 0;
	file->f_pos = 0;
	atomic_set_release(&descriptor->writing, 0);
	return err ?: length;
}

/*
 * Not a seq_file, which prints anew after each seek. A shell's "read" seeks back after
 * every line, so its next line would start in the middle of a row that has since grown.
 */
static int take_snapshot(struct descriptor *descriptor)
{
	size_t size;

	descriptor->length = 0;
	do {
		size = descriptor->length + PAGE_SIZE;
		kvfree(descriptor->text);
		descriptor->text = kvmalloc(size, GFP_KERNEL_ACCOUNT);
		if (!descriptor->text) {
			descriptor->length = 0;
			return -ENOMEM;
		}
		if (descriptor->run)
			descriptor->length =
				krping_run_report(descriptor->run, descriptor->text, size);
		else
			descriptor->length = krping_live_rows(descriptor->text, size);
	} while (descriptor->length >= size);
	return 0;
}

static ssize_t krping_read(struct file *file, char __user *data, size_t length, loff_t *pos)
{
	struct descriptor *descriptor = file->private_data;
	ssize_t result = 0;

	mutex_lock(&descriptor->lock);
	/* Whoever asks for the report has finished writing. */
	descriptor->line.written = 0;
	if (!*pos || !descriptor->text)
		result = take_snapshot(descriptor);
	if (!result)
		result = simple_read_from_buffer(data, length, pos, descriptor->text,
						 descriptor->length);
	mutex_unlock(&descriptor->lock);
	return result;
}

static int krping_open(struct inode *inode, struct file *file)
{
	struct descriptor *descriptor = kzalloc(sizeof(*descriptor), GFP_KERNEL_ACCOUNT);

	if (!descriptor)
		return -ENOMEM;
	mutex_init(&descriptor->lock);
	file->private_data = descriptor;
	/* Or a second write would queue up behind the first on the position's lock. */
	file->f_mode &= ~FMODE_ATOMIC_POS;
	return 0;
}

static int krping_release(struct inode *inode, struct file *file)
{
	struct descriptor *descriptor = file->private_data;

	replace_run(descriptor, NULL);
	kvfree(descriptor->rows);
	kvfree(descriptor->text);
	kfree(descriptor);
	return 0;
}

static const struct proc_ops krping_ops = {
	.proc_open = krping_open,
	.proc_read = krping_read,
	.proc_write = krping_write,
	.proc_lseek = default_llseek,
	.proc_release = krping_release,
};

static int show_status(struct seq_file *file, void *unused)
{
	char *text;
	const size_t room = seq_get_buf(file, &text);
	const size_t length = krping_live_status(text, room);

	seq_commit(file, length < room ? length : -1);
	return 0;
}

int krping_procfs_init(void)
{
	entry = proc_create("krping", 0644, NULL, &krping_ops);
	if (!entry)
		return -ENOMEM;
	status_entry = proc_create_single("krping_status", 0444, NULL, show_status);
	if (!status_entry)
		proc_remove(entry);
	return status_entry ? 0 : -ENOMEM;
}

void krping_procfs_exit(void)
{
	proc_remove(status_entry);
	proc_remove(entry);
}
