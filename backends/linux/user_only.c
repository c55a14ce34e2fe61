// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parts of the backend that the kernel's verbs cannot express. */
#include <linux/errno.h>

#include <krping/dc.h>

int kp_mw_allocate(struct kp_device *device, uint8_t type, uint32_t *rkey, struct kp_mw **mw)
{
	return -EOPNOTSUPP;
}

void kp_mw_destroy(struct kp_mw *mw)
{
}

int kp_dc_target_open(struct kp_cm *cm, const struct kp_extent *extent, uint32_t access,
		      struct kp_dc_address *address, struct kp_dc_target **target)
{
	return -EOPNOTSUPP;
}

void kp_dc_target_close(struct kp_dc_target *target)
{
}

int kp_dc_aim(struct kp_qp *initiator, const struct kp_dc_address *address)
{
	return -EOPNOTSUPP;
}
