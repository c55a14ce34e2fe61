// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* cm.h on rdma_cm, and the addresses that it takes. */

#include "internal.h"

#include <linux/inet.h>
#include <linux/sched/signal.h>
#include <rdma/ib_cm.h>

assert_same(KP_CM_ADDR_RESOLVED, RDMA_CM_EVENT_ADDR_RESOLVED);
assert_same(KP_CM_CONNECT_REQUEST, RDMA_CM_EVENT_CONNECT_REQUEST);
assert_same(KP_CM_REJECTED, RDMA_CM_EVENT_REJECTED);
assert_same(KP_CM_ESTABLISHED, RDMA_CM_EVENT_ESTABLISHED);
assert_same(KP_CM_DEVICE_REMOVAL, RDMA_CM_EVENT_DEVICE_REMOVAL);
assert_same(KP_CM_TIMEWAIT_EXIT, RDMA_CM_EVENT_TIMEWAIT_EXIT);

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_storage storage;
};

int kp_address_parse(const char *text, size_t length, struct kp_address *address)
{
	u8 bytes[sizeof(address->bytes)] = {};
	const char *end;

	if (in4_pton(text, length, bytes, -1, &end) && end == text + length)
		address->family = KP_FAMILY_IPV4;
	else if (in6_pton(text, length, bytes, -1, &end) && end == text + length)
		address->family = KP_FAMILY_IPV6;
	else
		return -EINVAL;
	memcpy(address->bytes, bytes, sizeof(bytes));
	return 0;
}

void kp_address_format(const struct kp_address *address, char text[KP_ADDRESS_TEXT_SIZE])
{
	if (address->family == KP_FAMILY_IPV4)
		snprintf(text, KP_ADDRESS_TEXT_SIZE, "%pI4", address->bytes);
	else
		snprintf(text, KP_ADDRESS_TEXT_SIZE, "%pI6c", address->bytes);
}

/* The address itself is sound, so only its scope can be at fault. */
static int to_socket_address(const struct kp_address *address, u16 port, union socket_address *out)
{
	char bare[KP_ADDRESS_TEXT_SIZE], scoped[sizeof(bare) + sizeof(address->scope)];
	char service[sizeof("65535")];

	if (address->family == KP_FAMILY_IPV6 && !IS_ENABLED(CONFIG_IPV6))
		return -EAFNOSUPPORT;
	kp_address_format(address, bare);
	snprintf(scoped, sizeof(scoped), "%s%s%s", bare, address->scope[0] ? "%" : "",
		 address->scope);
	snprintf(service, sizeof(service), "%u", port);
	memset(out, 0, sizeof(*out));
	if (inet_pton_with_scope(krping_net(),
				 address->family == KP_FAMILY_IPV4 ? AF_INET : AF_INET6, scoped,
				 service, &out->storage))
		return -ENODEV;
	return 0;
}

const char *kp_cm_event_name(enum kp_cm_event_type type)
{
	return rdma_event_msg((enum rdma_cm_event_type)type);
}

static int on_connect_request(struct rdma_cm_id *id, struct kp_cm_event *event)
{
	const struct kp_cm *listener = id->context; /* inherited */
	struct kp_cm *child = kzalloc(sizeof(*child), KRPING_GFP);

	if (!child) {
		struct kp_cm doomed = { .id = id };

		event->status = -ENOMEM;
		event->child = &doomed;
		listener->handler(listener->context, event);
		return -ENOMEM;
	}
	child->id = id;
	id->context = child;
	event->child = child;
	if (listener->handler(listener->context, event))
		return 0;
	kfree(child);
	return -ECONNREFUSED; /* rdma_cm destroys the identifier */
}

static int on_membership_event(struct rdma_cm_id *id, struct rdma_cm_event *from)
{
	const struct rdma_ud_param *param = &from->param.ud;
	const struct kp_cm *cm = id->context;
	struct kp_cm_event event = {
		.type = (enum kp_cm_event_type)from->event,
		.status = from->status,
	};

	trace_krping_cm_event(id, from);
	if (from->event == RDMA_CM_EVENT_MULTICAST_JOIN)
		event.group = (struct kp_group){ krping_describe_path(&param->ah_attr),
						 param->qp_num, param->qkey };
	cm->handler(cm->context, &event);
	return 0;
}

/* The passive side of InfiniBand and RoCE has accepted, and waits to hear that this side is ready.
 */
static void establish(struct kp_cm *cm, struct kp_cm_event *event)
{
	event->status = krping_move_qp(cm, IB_QPS_RTS, NULL) ?: rdma_accept(cm->id, NULL);
	event->type = event->status ? KP_CM_CONNECT_ERROR : KP_CM_ESTABLISHED;
}

static int on_event(struct rdma_cm_id *id, struct rdma_cm_event *from)
{
	const struct rdma_conn_param *param = &from->param.conn;
	struct kp_cm *cm = id->context;
	struct kp_cm_event event = {
		.type = (enum kp_cm_event_type)from->event,
		.status = from->status,
		.param.private_data = param->private_data,
		.param.private_data_length = param->private_data_len,
		.param.responder_resources = param->responder_resources,
		.param.initiator_depth = param->initiator_depth,
	};

	trace_krping_cm_event(id, from);
	if (from->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return on_connect_request(id, &event);
	if (from->event == RDMA_CM_EVENT_CONNECT_RESPONSE)
		establish(cm, &event);
	if (from->event == RDMA_CM_EVENT_REJECTED)
		event.reject_reason = rdma_reject_msg(id, from->status);
	if (cm->handler)
		cm->handler(cm->context, &event);
	return 0;
}

static int create_id(bool datagrams, kp_cm_handler handler, void *context, struct kp_cm **created)
{
	struct kp_cm *cm = kmalloc(sizeof(*cm), KRPING_GFP);
	struct rdma_cm_id *id;

	if (!cm)
		return -ENOMEM;
	if (datagrams)
		id = rdma_create_id(krping_net(), on_membership_event, cm, RDMA_PS_UDP, IB_QPT_UD);
	else
		id = rdma_create_id(krping_net(), on_event, cm, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id)) {
		kfree(cm);
		return PTR_ERR(id);
	}
	*cm = (struct kp_cm){ id, handler, context };
	*created = cm;
	return 0;
}

int kp_cm_create(kp_cm_handler handler, void *context, struct kp_cm **created)
{
	return create_id(false, handler, context, created);
}

int kp_cm_join(kp_cm_handler handler, void *context, const struct kp_address *local,
	       const struct kp_address *group, struct kp_cm **joined)
{
	union socket_address from, to;
	struct kp_cm *cm;
	int err;

	err = to_socket_address(local, 0, &from) ?: to_socket_address(group, 0, &to);
	if (!err)
		err = create_id(true, handler, context, &cm);
	if (err)
		return err;
	err = rdma_bind_addr(cm->id, &from.any);
	if (!err)
		err = rdma_join_multicast(cm->id, &to.any, BIT(FULLMEMBER_JOIN), NULL);
	if (err)
		kp_cm_destroy(cm);
	else
		*joined = cm;
	return err;
}

void kp_cm_set_handler(struct kp_cm *cm, kp_cm_handler handler, void *context)
{
	rdma_lock_handler(cm->id);
	cm->handler = handler;
	cm->context = context;
	rdma_unlock_handler(cm->id);
}

void kp_cm_destroy(struct kp_cm *cm)
{
	rdma_destroy_id(cm->id);
	kfree(cm);
}

struct listen_call {
	struct rdma_cm_id *id;
	int backlog;
};

static int call_listen(void *context)
{
	const struct listen_call *call = context;

	return rdma_listen(call->id, call->backlog);
}

int kp_cm_listen(struct kp_cm *cm, const struct kp_address *address, uint16_t port, int backlog)
{
	struct listen_call call = { cm->id, backlog };
	union socket_address local;
	int err;

	err = to_socket_address(address, port, &local);
	if (!err)
		err = rdma_set_afonly(cm->id, 1);
	if (!err)
		err = rdma_bind_addr(cm->id, &local.any);
	return err ?: krping_call_in_network(call_listen, &call);
}

int kp_cm_set_tos(struct kp_cm *cm, uint8_t tos)
{
	rdma_set_service_type(cm->id, tos);
	return 0;
}

int kp_cm_set_ack_timeout(struct kp_cm *cm, uint8_t exponent)
{
	return rdma_set_ack_timeout(cm->id, exponent);
}

int kp_cm_resolve_address(struct kp_cm *cm, const struct kp_address *source,
			  const struct kp_address *destination, uint16_t port, int timeout_ms)
{
	const bool bound = source->family != KP_FAMILY_NONE;
	union socket_address local, remote;
	int err;

	err = to_socket_address(destination, port, &remote);
	if (!err && bound)
		err = to_socket_address(source, 0, &local);
	return err ?: rdma_resolve_addr(cm->id, bound ? &local.any : NULL, &remote.any, timeout_ms);
}

int kp_cm_resolve_route(struct kp_cm *cm, int timeout_ms)
{
	return rdma_resolve_route(cm->id, timeout_ms);
}

uint16_t kp_cm_local_port(struct kp_cm *cm)
{
	const union socket_address *local = (const void *)&cm->id->route.addr.src_addr;

	return ntohs(local->any.sa_family == AF_INET ? local->v4.sin_port : local->v6.sin6_port);
}

void kp_cm_peer_address(struct kp_cm *cm, struct kp_address *address)
{
	const union socket_address *peer = (const void *)&cm->id->route.addr.dst_addr;

	*address = (struct kp_address){};
	if (peer->any.sa_family == AF_INET) {
		address->family = KP_FAMILY_IPV4;
		memcpy(address->bytes, &peer->v4.sin_addr, sizeof(peer->v4.sin_addr));
	} else if (peer->any.sa_family == AF_INET6) {
		address->family = KP_FAMILY_IPV6;
		memcpy(address->bytes, &peer->v6.sin6_addr, sizeof(peer->v6.sin6_addr));
	}
}

static struct rdma_conn_param prepare_connection(struct kp_cm *cm,
						 const struct kp_conn_param *param)
{
	struct rdma_conn_param conn = {
		.private_data = param->private_data,
		.private_data_len = param->private_data_length,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.retry_count = param->retry_count,
		.rnr_retry_count = param->rnr_retry_count,
	};

	/* The default makes a sender wait 655 ms whenever a receive is a moment late. */
	rdma_set_min_rnr_timer(cm->id, IB_RNR_TIMER_000_64);
	krping_name_qp(cm, &conn);
	return conn;
}

/* An iWARP driver takes its QP from RTR to RTS by itself. */
static bool is_iwarp(const struct kp_cm *cm)
{
	return rdma_cap_iw_cm(cm->id->device, cm->id->port_num);
}

struct connect_alarm {
	struct delayed_work work;
	struct task_struct *task;
	const struct kp_conn_param *param;
	unsigned long deadline;
};

static void set_alarm(struct connect_alarm *alarm)
{
	schedule_delayed_work(&alarm->work,
			      min_t(long, msecs_to_jiffies(alarm->param->timeout_ms), HZ / 4));
}

static void interrupt_connect(struct work_struct *work)
{
	struct connect_alarm *alarm = container_of(work, struct connect_alarm, work.work);

	if (time_after_eq(jiffies, alarm->deadline) || alarm->param->give_up(alarm->param->context))
		send_sig(SIGALRM, alarm->task, 1);
	else
		set_alarm(alarm);
}

struct connect_call {
	struct rdma_cm_id *id;
	struct rdma_conn_param conn;
};

static int call_connect(void *context)
{
	struct connect_call *call = context;

	return rdma_connect(call->id, &call->conn);
}

/* siw waits in the call for its TCP connection: for minutes, unless a signal comes. */
int kp_cm_connect(struct kp_cm *cm, const struct kp_conn_param *param)
{
	struct connect_call call = { cm->id, prepare_connection(cm, param) };
	struct connect_alarm alarm = {
		.task = current,
		.param = param,
		.deadline = jiffies + msecs_to_jiffies(param->timeout_ms),
	};
	int err = is_iwarp(cm) ? krping_move_qp(cm, IB_QPS_RTR, NULL) : 0;

	if (err)
		return err;
	allow_kernel_signal(SIGALRM);
	INIT_DELAYED_WORK_ONSTACK(&alarm.work, interrupt_connect);
	set_alarm(&alarm);
	err = krping_call_in_network(call_connect, &call);
	cancel_delayed_work_sync(&alarm.work);
	destroy_delayed_work_on_stack(&alarm.work);
	if (err && signal_pending(current))
		err = -ETIMEDOUT;
	disallow_signal(SIGALRM);
	return err;
}

int kp_cm_accept(struct kp_cm *cm, const struct kp_conn_param *param)
{
	struct rdma_conn_param conn = prepare_connection(cm, param);
	int err;

	rdma_lock_handler(cm->id);
	err = krping_move_qp(cm, is_iwarp(cm) ? IB_QPS_RTR : IB_QPS_RTS, &conn);
	if (!err)
		err = rdma_accept(cm->id, &conn);
	rdma_unlock_handler(cm->id);
	return err;
}

int kp_cm_reject(struct kp_cm *cm, const void *private_data, uint8_t length)
{
	return rdma_reject(cm->id, private_data, length, IB_CM_REJ_CONSUMER_DEFINED);
}

int kp_cm_disconnect(struct kp_cm *cm)
{
	return rdma_disconnect(cm->id);
}
