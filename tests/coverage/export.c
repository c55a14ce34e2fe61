// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * gcov for one module, on a kernel that was built without it. A write of a folder's name to the
 * parameter "save_coverage" leaves a .gcda file there for each object.
 */

#include <linux/fs.h>
#include <linux/module.h>

#include "gcov/gcc_4_7.c"

/* This object is linked first, and one with a NULL last. The compiler fills in between. */
struct gcov_info *gcov_units[0] __section(".gcov_info");

void __gcov_merge_add(gcov_type *counters, unsigned int count);
void __gcov_merge_add(gcov_type *counters, unsigned int count)
{
}

size_t store_gcov_u32(void *buffer, size_t offset, u32 value)
{
	if (buffer)
		memcpy(buffer + offset, &value, sizeof(value));
	return sizeof(value);
}

size_t store_gcov_u64(void *buffer, size_t offset, u64 value)
{
	return store_gcov_u32(buffer, offset, value) +
	       store_gcov_u32(buffer, offset + sizeof(u32), value >> 32);
}

static int save_unit(const char *folder, struct gcov_info *unit)
{
	const size_t size = convert_to_gcda(NULL, unit);
	char *data __free(kvfree) = kvmalloc(size, GFP_KERNEL);
	char *path __free(kfree) =
		kasprintf(GFP_KERNEL, "%s/%s", folder, kbasename(gcov_info_filename(unit)));
	struct file *file;
	loff_t position = 0;
	ssize_t written;

	if (!data || !path)
		return -ENOMEM;
	convert_to_gcda(data, unit);
	file = filp_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	if (IS_ERR(file))
		return PTR_ERR(file);
	written = kernel_write(file, data, size, &position);
	filp_close(file, NULL);
	return written == size ? 0 : -EIO;
}

static int save(const char *folder, const struct kernel_param *parameter)
{
	struct gcov_info **unit = gcov_units;
	int err = 0;

	OPTIMIZER_HIDE_VAR(unit);
	while (*unit && !err)
		err = save_unit(folder, *unit++);
	return err;
}

static const struct kernel_param_ops save_ops = { .set = save };
module_param_cb(save_coverage, &save_ops, NULL, 0200);
