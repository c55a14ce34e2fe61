// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* /sys/kernel/config/krping/NAME: a run that needs no blocked writer. */

#include "internal.h"

#include <krping/engine.h>
#include <krping/options.h>
#include <linux/configfs.h>
#include <linux/ctype.h>
#include <linux/delay.h>
#include <linux/module.h>

#include "line.h"

#if IS_REACHABLE(CONFIG_CONFIGFS_FS)

#define STOP_POLL_MS 5

struct named_run {
	struct config_item item;
	struct mutex lock; /* all that follows; nobody waits for a run under it */
	struct krping_line line;
	pid_t line_writer;
	struct krping_draft *draft;
	char *rows; /* the expectations */
	size_t rows_length;
	struct krping_run *run; /* the latest, kept for its report */
	struct list_head snapshots;
};

/*
 * configfs asks for a binary attribute's length and then for its bytes, and a
 * live report changes in between. Each reader gets a copy that lasts for both.
 */
struct snapshot {
	struct list_head link;
	const struct task_struct *reader;
	size_t length;
	char text[];
};

static struct named_run *to_named_run(struct config_item *item)
{
	return container_of(item, struct named_run, item);
}

static struct named_run *lock_item(struct config_item *item)
{
	struct named_run *named = to_named_run(item);

	mutex_lock(&named->lock);
	return named;
}

static ssize_t unlock_with(struct named_run *named, ssize_t result)
{
	mutex_unlock(&named->lock);
	return result;
}

static bool is_running(struct named_run *named)
{
	return named->run && !krping_run_wait(named->run, 0);
}

static int check_store(struct named_run *named, const char *page, size_t count)
{
	size_t length;

	if (named->line_writer != current->pid)
		named->line.written = 0;
	named->line_writer = current->pid;
	length = krping_line_add(&named->line, count, page[count - 1]);
	if (length > KRPING_COMMAND_MAX || named->line.written) {
		pr_info("configfs: a command may have %d bytes with its newline\n",
			KRPING_COMMAND_MAX);
		return -E2BIG;
	}
	return is_running(named) ? -EBUSY : 0;
}

static ssize_t option_show(struct config_item *item, size_t option, char *page)
{
	struct named_run *named = lock_item(item);

	return unlock_with(named, krping_draft_value(named->draft, option, page, PAGE_SIZE));
}

static ssize_t option_store(struct config_item *item, size_t option, const char *page, size_t count)
{
	struct named_run *named = lock_item(item);
	int err = check_store(named, page, count) ?:
			  krping_draft_set(named->draft, option, page, count);

	return unlock_with(named, err ?: count);
}

static ssize_t named_command_show(struct config_item *item, char *page)
{
	struct named_run *named = lock_item(item);

	return unlock_with(named, krping_draft_effective(named->draft, page, PAGE_SIZE));
}

static ssize_t named_command_store(struct config_item *item, const char *page, size_t count)
{
	struct named_run *named = lock_item(item);
	int err =
		check_store(named, page, count) ?: krping_draft_set_many(named->draft, page, count);

	return unlock_with(named, err ?: count);
}

static int start(struct named_run *named)
{
	struct krping_run *run;
	char *command;
	size_t length;

	if (is_running(named))
		return -EBUSY;
	command = kmalloc(PAGE_SIZE, GFP_KERNEL);
	if (!command)
		return -ENOMEM;
	length = krping_draft_given(named->draft, command, PAGE_SIZE);
	run = krping_run_start_expecting(command, length, named->rows, named->rows_length,
					 krping_caller());
	kfree(command);
	if (!run)
		return -ENOMEM;
	swap(named->run, run);
	if (run)
		krping_run_release(run);

	/* Only a refusal fails the write. How a run ends, however soon, is in its report. */
	return krping_run_started(named->run) ? 0 : krping_run_result(named->run);
}

/* Drops the lock while it waits. */
static int stop(struct named_run *named)
{
	while (is_running(named)) {
		krping_run_stop(named->run);
		mutex_unlock(&named->lock);
		msleep(STOP_POLL_MS);
		mutex_lock(&named->lock);
	}
	return 0;
}

static ssize_t named_run_show(struct config_item *item, char *page)
{
	struct named_run *named = lock_item(item);

	return unlock_with(named, scnprintf(page, PAGE_SIZE, "%d\n", is_running(named)));
}

static ssize_t named_run_store(struct config_item *item, const char *page, size_t count)
{
	struct named_run *named;
	const char *value = skip_spaces(page);
	bool wanted;

	/* kstrtobool() looks at the first character only. */
	if (strcspn(value, " \t\r\n") > 1 && isdigit(value[0]))
		return -EINVAL;
	if (kstrtobool(value, &wanted))
		return -EINVAL;
	named = lock_item(item);
	return unlock_with(named, (wanted ? start(named) : stop(named)) ?: count);
}

static ssize_t named_state_show(struct config_item *item, char *page)
{
	struct named_run *named = lock_item(item);
	const char *state = named->run ? "done" : "idle";

	if (is_running(named))
		state = krping_run_state(named->run);
	return unlock_with(named, scnprintf(page, PAGE_SIZE, "%s\n", state));
}

static struct snapshot *take_snapshot(struct krping_run *run)
{
	size_t size = PAGE_SIZE / 2;

	for (;;) {
		struct snapshot *snapshot =
			kvmalloc(struct_size(snapshot, text, size), GFP_KERNEL_ACCOUNT);

		if (!snapshot)
			return NULL;
		snapshot->reader = current;
		snapshot->length = krping_run_report(run, snapshot->text, size);
		if (snapshot->length < size)
			return snapshot;
		size = 2 * snapshot->length;
		kvfree(snapshot);
	}
}

static struct snapshot *unlink_own_snapshot(struct named_run *named)
{
	struct snapshot *snapshot;

	list_for_each_entry(snapshot, &named->snapshots, link) {
		if (snapshot->reader == current) {
			list_del(&snapshot->link);
			return snapshot;
		}
	}
	return NULL;
}

static ssize_t named_report_read(struct config_item *item, void *buffer, size_t size)
{
	struct named_run *named = lock_item(item);
	struct snapshot *snapshot = unlink_own_snapshot(named);
	ssize_t result = 0;

	if (buffer && snapshot) {
		result = min(size, snapshot->length);
		memcpy(buffer, snapshot->text, result);
	}
	kvfree(snapshot);
	if (!buffer && named->run) {
		snapshot = take_snapshot(named->run);
		if (snapshot)
			list_add(&snapshot->link, &named->snapshots);
		result = snapshot ? snapshot->length : -ENOMEM;
	}
	return unlock_with(named, result);
}

static ssize_t named_expect_read(struct config_item *item, void *buffer, size_t size)
{
	struct named_run *named = lock_item(item);
	loff_t start = 0;

	if (!buffer)
		return unlock_with(named, named->rows_length);
	return unlock_with(named, memory_read_from_buffer(buffer, size, &start, named->rows,
							  named->rows_length));
}

/* This comes at the close, whose result nobody sees. So it is the start that refuses a bad row. */
static ssize_t named_expect_write(struct config_item *item, const void *buffer, size_t size)
{
	char *rows = kvmalloc(size, GFP_KERNEL_ACCOUNT);
	struct named_run *named;

	if (!rows)
		return -ENOMEM;
	if (size)
		memcpy(rows, buffer, size);
	named = lock_item(item);
	swap(named->rows, rows);
	named->rows_length = size;
	kvfree(rows);
	return unlock_with(named, size);
}

CONFIGFS_ATTR(named_, command);
CONFIGFS_ATTR(named_, run);
CONFIGFS_ATTR_RO(named_, state);
CONFIGFS_BIN_ATTR_RO(named_, report, NULL, 0);
CONFIGFS_BIN_ATTR(named_, expect, NULL, KRPING_EXPECT_MAX);

/* A method is not told which attribute it serves, so each row of the table needs its own pair. */
/* clang-format off */
#define EIGHT(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define EACH_OCTAL_INDEX(f) \
	EIGHT(f, 00) EIGHT(f, 01) EIGHT(f, 02) EIGHT(f, 03) EIGHT(f, 04) EIGHT(f, 05) \
	EIGHT(f, 06) EIGHT(f, 07) EIGHT(f, 010) EIGHT(f, 011) EIGHT(f, 012) EIGHT(f, 013) \
	EIGHT(f, 014) EIGHT(f, 015) EIGHT(f, 016) EIGHT(f, 017)
#define METHODS(i) \
	static ssize_t show_##i(struct config_item *item, char *page) \
	{ return option_show(item, i, page); } \
	static ssize_t store_##i(struct config_item *item, const char *page, size_t count) \
	{ return option_store(item, i, page, count); }
#define ATTRIBUTE(i) \
	[i] = { .ca_owner = THIS_MODULE, .ca_mode = 0644, .show = show_##i, .store = store_##i },

EACH_OCTAL_INDEX(METHODS)
static struct configfs_attribute option_attrs[] = { EACH_OCTAL_INDEX(ATTRIBUTE) };
/* clang-format on */
static_assert(ARRAY_SIZE(option_attrs) == KRPING_OPTIONS_MAX);

#define FIXED_ATTRS 3
static struct configfs_attribute *named_attrs[FIXED_ATTRS + KRPING_OPTIONS_MAX + 1] = {
	&named_attr_command,
	&named_attr_run,
	&named_attr_state,
};

static struct configfs_bin_attribute *named_bin_attrs[] = { &named_attr_report, &named_attr_expect,
							    NULL };

static void named_release(struct config_item *item)
{
	struct named_run *named = to_named_run(item);
	struct snapshot *snapshot, *next;

	if (named->run)
		krping_run_release(named->run);
	list_for_each_entry_safe(snapshot, next, &named->snapshots, link)
		kvfree(snapshot);
	kvfree(named->rows);
	krping_draft_destroy(named->draft);
	mutex_destroy(&named->lock);
	kfree(named);
}

static struct configfs_item_operations named_item_ops = { .release = named_release };

static const struct config_item_type named_type = {
	.ct_item_ops = &named_item_ops,
	.ct_attrs = named_attrs,
	.ct_bin_attrs = named_bin_attrs,
	.ct_owner = THIS_MODULE,
};

static struct config_item *root_make_item(struct config_group *group, const char *name)
{
	struct named_run *named = kzalloc(sizeof(*named), GFP_KERNEL);

	if (named)
		named->draft = krping_draft_create();
	if (!named || !named->draft) {
		kfree(named);
		return ERR_PTR(-ENOMEM);
	}
	mutex_init(&named->lock);
	INIT_LIST_HEAD(&named->snapshots);
	config_item_init_type_name(&named->item, name, &named_type);
	return &named->item;
}

static ssize_t root_features_show(struct config_item *item, char *page)
{
	ssize_t length = 0;
	size_t i;

	for (i = 0; i < krping_option_count(); i++)
		length +=
			scnprintf(page + length, PAGE_SIZE - length, "%s\n", krping_option_name(i));
	return length;
}

CONFIGFS_ATTR_RO(root_, features);

static struct configfs_attribute *root_attrs[] = { &root_attr_features, NULL };
static struct configfs_group_operations root_group_ops = { .make_item = root_make_item };

static const struct config_item_type root_type = {
	.ct_group_ops = &root_group_ops,
	.ct_attrs = root_attrs,
	.ct_owner = THIS_MODULE,
};

static struct configfs_subsystem subsystem = {
	.su_group.cg_item = { .ci_namebuf = "krping", .ci_type = &root_type },
};

int krping_configfs_init(void)
{
	size_t i;

	for (i = 0; i < krping_option_count(); i++) {
		option_attrs[i].ca_name = krping_option_name(i);
		named_attrs[FIXED_ATTRS + i] = &option_attrs[i];
	}
	config_group_init(&subsystem.su_group);
	mutex_init(&subsystem.su_mutex);
	return configfs_register_subsystem(&subsystem);
}

void krping_configfs_exit(void)
{
	configfs_unregister_subsystem(&subsystem);
}

#else

int krping_configfs_init(void)
{
	return 0;
}

void krping_configfs_exit(void)
{
}

#endif
