/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * mlx5's dynamically connected transport, on a device with KP_CAP_DC.
 *
 * An initiator is a QP of type KP_QP_DC_INITIATOR, which connects as any other does
 * and can only WRITE and READ. Its server has a target and no QP.
 */
#ifndef KRPING_DC_H
#define KRPING_DC_H

#include <krping/qp.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All that an initiator must know, besides the route. */
struct kp_dc_address {
	uint64_t access_key;
	uint32_t number;
	uint32_t rkey;
};

/* One connection's use of the target that every connection to the same local address shares. */
struct kp_dc_target;

/* Registers the extent, and readies a connect request for kp_cm_accept(). */
int kp_dc_target_open(struct kp_cm *cm, const struct kp_extent *extent, uint32_t access,
		      struct kp_dc_address *address, struct kp_dc_target **target);
/* After its identifier. */
void kp_dc_target_close(struct kp_dc_target *target);

/* Once the initiator's connection is established. */
int kp_dc_aim(struct kp_qp *initiator, const struct kp_dc_address *address);

#ifdef __cplusplus
}
#endif

#endif
