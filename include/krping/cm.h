/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* rdma_cm's identifiers and events. */
#ifndef KRPING_CM_H
#define KRPING_CM_H

#include <krping/ah.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kp_cm;

/* The values are enum rdma_cm_event_type's. */
enum kp_cm_event_type {
	KP_CM_ADDR_RESOLVED,
	KP_CM_ADDR_ERROR,
	KP_CM_ROUTE_RESOLVED,
	KP_CM_ROUTE_ERROR,
	KP_CM_CONNECT_REQUEST,
	KP_CM_CONNECT_RESPONSE,
	KP_CM_CONNECT_ERROR,
	KP_CM_UNREACHABLE,
	KP_CM_REJECTED,
	KP_CM_ESTABLISHED,
	KP_CM_DISCONNECTED,
	KP_CM_DEVICE_REMOVAL,
	KP_CM_MULTICAST_JOIN,
	KP_CM_MULTICAST_ERROR,
	KP_CM_ADDR_CHANGE,
	KP_CM_TIMEWAIT_EXIT,
};

const char *kp_cm_event_name(enum kp_cm_event_type type); /* atomic */

struct kp_conn_param {
	const void *private_data; /* InfiniBand and RoCE deliver it padded with zeros */
	uint8_t private_data_length;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	/* For a driver that waits inside kp_cm_connect(), if the backend can end that wait. */
	int timeout_ms;
	bool (*give_up)(void *context); /* atomic; asked now and then, from any thread */
	void *context;
};

/* Where to send to a multicast group. */
struct kp_group {
	struct kp_ah_attr path;
	uint32_t qp_number;
	uint32_t qkey;
};

struct kp_cm_event {
	enum kp_cm_event_type type;
	int status;
	const char *reject_reason; /* KP_CM_REJECTED: static text */
	struct kp_cm *child; /* KP_CM_CONNECT_REQUEST: it has no handler yet */
	struct kp_conn_param param; /* valid only during the call */
	struct kp_group group; /* KP_CM_MULTICAST_JOIN */
};

/*
 * May sleep, but must not destroy an identifier. The result matters only for a
 * connect request: true takes the child over, false lets the backend destroy it.
 * The child of a request whose status is -ENOMEM can only be rejected.
 */
typedef bool (*kp_cm_handler)(void *context, const struct kp_cm_event *event);

int kp_cm_create(kp_cm_handler handler, void *context, struct kp_cm **cm);
/* An identifier that tells the network, and is the port's membership until it is destroyed. */
int kp_cm_join(kp_cm_handler handler, void *context, const struct kp_address *local,
	       const struct kp_address *group, struct kp_cm **cm);
/* Once for a child. Events that came earlier are lost. */
void kp_cm_set_handler(struct kp_cm *cm, kp_cm_handler handler, void *context);
/* When it returns, the handler is not running and never will. */
void kp_cm_destroy(struct kp_cm *cm);

/* Listens in the address's own family only. */
int kp_cm_listen(struct kp_cm *cm, const struct kp_address *address, uint16_t port, int backlog);
int kp_cm_set_tos(struct kp_cm *cm, uint8_t tos);
/* A request is sent again after 4.096 us << exponent. iWARP ignores it. */
int kp_cm_set_ack_timeout(struct kp_cm *cm, uint8_t exponent);
/* The source's family may be KP_FAMILY_NONE. An unknown scope is -ENODEV. */
int kp_cm_resolve_address(struct kp_cm *cm, const struct kp_address *source,
			  const struct kp_address *destination, uint16_t port, int timeout_ms);
int kp_cm_resolve_route(struct kp_cm *cm, int timeout_ms);
/* Opens the port that the identifier is bound to, as kp_device_open() does. */
int kp_cm_open_device(struct kp_cm *cm, bool global_rkey, struct kp_device_info *info,
		      struct kp_device **device);
bool kp_cm_is_on(const struct kp_cm *cm, const struct kp_device *device);
/* The port that kp_cm_listen() chose when it was given 0. */
uint16_t kp_cm_local_port(struct kp_cm *cm);
/* Of a connect request. It has no scope. */
void kp_cm_peer_address(struct kp_cm *cm, struct kp_address *address);

int kp_cm_connect(struct kp_cm *cm, const struct kp_conn_param *param);
int kp_cm_accept(struct kp_cm *cm, const struct kp_conn_param *param);
int kp_cm_reject(struct kp_cm *cm, const void *private_data, uint8_t length);
int kp_cm_disconnect(struct kp_cm *cm);

#ifdef __cplusplus
}
#endif

#endif
