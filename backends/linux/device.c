// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Devices. rdma_cm tells only some identifiers of a removal, and waits for none of our
 * other objects. So we are a client too, whose remove() waits until every run has let go.
 */

#include "internal.h"

#include <krping/port.h>
#include <linux/moduleparam.h>
#include <rdma/ib_cache.h>

assert_same(KP_EVENT_CQ_ERR, IB_EVENT_CQ_ERR);
assert_same(KP_EVENT_QP_ACCESS_ERR, IB_EVENT_QP_ACCESS_ERR);
assert_same(KP_EVENT_DEVICE_FATAL, IB_EVENT_DEVICE_FATAL);
assert_same(KP_EVENT_SRQ_ERR, IB_EVENT_SRQ_ERR);
assert_same(KP_EVENT_GID_CHANGE, IB_EVENT_GID_CHANGE);

struct krping_adapter {
	struct list_head link;
	struct ib_device *ib;
	refcount_t users;
	struct completion unused;
	bool removed;
};

static DEFINE_MUTEX(adapters_lock);
static LIST_HEAD(adapters);
static struct ib_client client;

/* With "rdma system set netns exclusive", a device belongs to one namespace. */
#define for_each_visible_adapter(adapter)                                  \
	list_for_each_entry(adapter, &adapters, link)                      \
		if (!rdma_dev_access_netns((adapter)->ib, krping_net())) { \
		} else

/* The one that is `ib`; or without that, the one that has the name. */
static struct krping_adapter *get_adapter(const struct ib_device *ib, const char *name)
{
	struct krping_adapter *adapter, *found = NULL;

	mutex_lock(&adapters_lock);
	for_each_visible_adapter(adapter) {
		if (ib ? adapter->ib == ib : !strcmp(dev_name(&adapter->ib->dev), name)) {
			refcount_inc(&adapter->users);
			found = adapter;
			break;
		}
	}
	mutex_unlock(&adapters_lock);
	return found;
}

static void put_adapter(struct krping_adapter *adapter)
{
	if (refcount_dec_and_test(&adapter->users))
		complete(&adapter->unused);
}

static int add_adapter(struct ib_device *ib)
{
	struct krping_adapter *adapter = kzalloc(sizeof(*adapter), GFP_KERNEL);

	if (!adapter)
		return -ENOMEM;
	adapter->ib = ib;
	refcount_set(&adapter->users, 1);
	init_completion(&adapter->unused);
	ib_set_client_data(ib, &client, adapter);

	mutex_lock(&adapters_lock);
	list_add_tail(&adapter->link, &adapters);
	mutex_unlock(&adapters_lock);
	return 0;
}

static void remove_adapter(struct ib_device *ib, void *data)
{
	struct krping_adapter *adapter = data;

	mutex_lock(&adapters_lock);
	list_del(&adapter->link);
	mutex_unlock(&adapters_lock);

	WRITE_ONCE(adapter->removed, true);
	put_adapter(adapter);
	wait_for_completion(&adapter->unused);
	kfree(adapter);
}

static struct ib_client client = {
	.name = "krping",
	.add = add_adapter,
	.remove = remove_adapter,
	.no_kverbs_req = true,
};

int krping_devices_init(void)
{
	return ib_register_client(&client);
}

void krping_devices_exit(void)
{
	ib_unregister_client(&client);
}

static u32 count_adapters(bool kernel_verbs)
{
	const struct krping_adapter *adapter;
	u32 count = 0;

	mutex_lock(&adapters_lock);
	for_each_visible_adapter(adapter)
		count += adapter->ib->kverbs_provider == kernel_verbs;
	mutex_unlock(&adapters_lock);
	return count;
}

uint32_t kp_device_count(void)
{
	return count_adapters(true);
}

uint32_t kp_user_only_device_count(void)
{
	return count_adapters(false);
}

static void describe_port(struct ib_device *ib, u32 port, struct kp_port_status *status)
{
	enum ib_port_state state = IB_PORT_NOP;

	ib_get_cached_port_state(ib, port, &state);
	*status = (struct kp_port_status){
		.id.number = port,
		.state = state,
		.obstacle = ib->kverbs_provider ? KP_OBSTACLE_NONE : KP_OBSTACLE_NO_KERNEL_VERBS,
		.iwarp = rdma_protocol_iwarp(ib, port),
	};
	strscpy(status->id.device, dev_name(&ib->dev), sizeof(status->id.device));
}

/* The cache follows the driver's events, which come late; for an iWARP link, not at all. */
static void refresh_state(struct kp_port_status *status)
{
	struct krping_adapter *adapter = get_adapter(NULL, status->id.device);
	struct ib_port_attr attr;

	if (!adapter)
		return;
	if (!ib_query_port(adapter->ib, status->id.number, &attr))
		status->state = attr.state;
	put_adapter(adapter);
}

uint32_t kp_list_ports(struct kp_port_status *ports, uint32_t room)
{
	const struct krping_adapter *adapter;
	u32 count = 0, port, i;

	mutex_lock(&adapters_lock);
	for_each_visible_adapter(adapter) {
		rdma_for_each_port(adapter->ib, port) {
			if (count < room)
				describe_port(adapter->ib, port, &ports[count]);
			count++;
		}
	}
	mutex_unlock(&adapters_lock);

	for (i = 0; i < min(count, room); i++) {
		if (ports[i].state != IB_PORT_ACTIVE || ports[i].iwarp)
			refresh_state(&ports[i]);
	}
	return count;
}

/* Neither sysfs nor netlink tells. */
static int list_user_only_devices(char *text, const struct kernel_param *parameter)
{
	const struct krping_adapter *adapter;
	int length = 0;

	mutex_lock(&adapters_lock);
	for_each_visible_adapter(adapter) {
		if (!adapter->ib->kverbs_provider)
			length += sysfs_emit_at(text, length, "%s\n", dev_name(&adapter->ib->dev));
	}
	mutex_unlock(&adapters_lock);
	return length;
}

static int refuse_value(const char *text, const struct kernel_param *parameter)
{
	return -EPERM;
}

static const struct kernel_param_ops user_only_ops = {
	.set = refuse_value,
	.get = list_user_only_devices,
};
module_param_cb(user_only_devices, &user_only_ops, NULL, 0444);
MODULE_PARM_DESC(user_only_devices, "Lists the devices that have no kernel verbs (read-only)");

/* The device's largest that scattered pages can fill, or 0. */
static u32 mr_page_size(const struct ib_device *ib)
{
	const u64 sizes = (ib->attrs.page_size_cap ?: PAGE_SIZE) & GENMASK_ULL(PAGE_SHIFT, 0);

	return sizes ? rounddown_pow_of_two(sizes) : 0;
}

static u32 capabilities(struct ib_device *ib, u32 port)
{
	u32 found = 0;

	if (rdma_protocol_iwarp(ib, port))
		found |= KP_CAP_IWARP;
	if ((ib->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) && mr_page_size(ib))
		found |= KP_CAP_FAST_REG;
	if (rdma_cap_read_inv(ib, port))
		found |= KP_CAP_READ_WITH_INV;
	if (ib_uses_virt_dma(ib))
		found |= KP_CAP_SOFTWARE;
	if (ib->attrs.kernel_cap_flags & IBK_SG_GAPS_REG)
		found |= KP_CAP_SG_GAPS;
	/* mlx5 advertises atomics, and takes them from user space only. */
	if (ib->attrs.atomic_cap != IB_ATOMIC_NONE && ib->ops.driver_id != RDMA_DRIVER_MLX5)
		found |= KP_CAP_ATOMICS;
	return found;
}

/* A bounce buffer, for one, holds less than the allocator gives. */
static size_t max_contiguous(struct ib_device *ib)
{
	if (ib_uses_virt_dma(ib))
		return KMALLOC_MAX_SIZE;
	return min_t(size_t, KMALLOC_MAX_SIZE, dma_max_mapping_size(ib->dma_device));
}

static int describe(const struct kp_device *device, struct kp_device_info *info)
{
	const struct ib_device_attr *attrs = &device->ib->attrs;
	struct ib_port_attr port_attrs;
	int err;

	err = ib_query_port(device->ib, device->port, &port_attrs);
	if (err)
		return err;

	*info = (struct kp_device_info){
		.port = device->port,
		.driver_id = device->ib->ops.driver_id,
		.capabilities = capabilities(device->ib, device->port),
		.max_qp_wr = attrs->max_qp_wr,
		.max_send_sge = attrs->max_send_sge,
		.max_recv_sge = attrs->max_recv_sge,
		.max_read_sge = attrs->max_sge_rd,
		.max_cqe = attrs->max_cqe,
		.max_srq_wr =
			device->ib->ops.create_srq && attrs->max_srq > 0 ? attrs->max_srq_wr : 0,
		.max_multicast_groups =
			device->ib->ops.attach_mcast ? max(attrs->max_mcast_grp, 0) : 0,
		.max_responder_resources = attrs->max_qp_rd_atom,
		.max_initiator_depth = attrs->max_qp_init_rd_atom,
		.max_mr_pages =
			(u64)attrs->max_fast_reg_page_list_len * device->mr_page_size >> PAGE_SHIFT,
		.mtu = krping_mtu_bytes(port_attrs.active_mtu),
		.gids = port_attrs.gid_tbl_len,
		.completion_vectors = device->ib->num_comp_vectors,
		.max_contiguous = max_contiguous(device->ib),
		.local_dma_lkey = device->pd->local_dma_lkey,
		.global_rkey = device->pd->unsafe_global_rkey,
	};
	strscpy(info->name, dev_name(&device->ib->dev), sizeof(info->name));
	return 0;
}

static void on_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct kp_device *device = container_of(handler, struct kp_device, handler);

	if (event->event == IB_EVENT_DEVICE_FATAL || event->element.port_num == device->port)
		krping_note_event(device, &device->events, event);
}

/* Takes over the reference to the adapter. */
static int open_port(struct krping_adapter *adapter, u32 port, bool global_rkey,
		     struct kp_device_info *info, struct kp_device **opened)
{
	struct kp_device *device = NULL;
	int err = -ENODEV;

	if (!adapter)
		return err;
	if (!adapter->ib->kverbs_provider || !rdma_is_port_valid(adapter->ib, port))
		goto put;
	err = -ENOMEM;
	device = kzalloc(sizeof(*device), KRPING_GFP);
	if (!device)
		goto put;
	device->adapter = adapter;
	device->ib = adapter->ib;
	device->port = port;
	device->mr_page_size = mr_page_size(device->ib);

	device->pd = ib_alloc_pd(device->ib, global_rkey ? IB_PD_UNSAFE_GLOBAL_RKEY : 0);
	err = PTR_ERR_OR_ZERO(device->pd);
	if (err)
		goto put;
	err = describe(device, info);
	if (err)
		goto dealloc_pd;
	INIT_IB_EVENT_HANDLER(&device->handler, device->ib, on_device_event);
	ib_register_event_handler(&device->handler);
	*opened = device;
	return 0;

dealloc_pd:
	ib_dealloc_pd(device->pd);
put:
	put_adapter(adapter);
	kfree(device);
	return err;
}

int kp_device_open(const char *name, uint32_t port, bool global_rkey, struct kp_device_info *info,
		   struct kp_device **opened)
{
	return open_port(get_adapter(NULL, name), port, global_rkey, info, opened);
}

int kp_cm_open_device(struct kp_cm *cm, bool global_rkey, struct kp_device_info *info,
		      struct kp_device **opened)
{
	return open_port(get_adapter(cm->id->device, ""), cm->id->port_num, global_rkey, info,
			 opened);
}

void kp_device_close(struct kp_device *device)
{
	ib_unregister_event_handler(&device->handler);
	ib_dealloc_pd(device->pd);
	put_adapter(device->adapter);
	kfree(device);
}

bool kp_device_removed(const struct kp_device *device)
{
	return READ_ONCE(device->adapter->removed);
}

const char *kp_event_name(enum kp_event event)
{
	return ib_event_msg((enum ib_event_type)event);
}

uint32_t kp_device_events(const struct kp_device *device)
{
	return atomic_read(&device->events);
}

bool kp_cm_is_on(const struct kp_cm *cm, const struct kp_device *device)
{
	return cm->id->device == device->ib;
}
