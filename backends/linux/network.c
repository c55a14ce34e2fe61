// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Network namespaces. Our threads and their rdma_cm identifiers keep one from being freed,
 * so no exit() method would ever tell us of its deletion. We look for its other users instead.
 */

#include "internal.h"

#include <linux/delay.h>
#include <linux/nsproxy.h>
#include <linux/sched/signal.h>
#include <net/net_namespace.h>

struct network {
	struct list_head link;
	struct net *net;
	unsigned int threads;
	bool seemed_deserted;
};

static DEFINE_MUTEX(networks_lock);
static LIST_HEAD(networks);

static struct network *find_network(const struct net *net)
{
	struct network *network;

	list_for_each_entry(network, &networks, link) {
		if (network->net == net)
			return network;
	}
	return NULL;
}

int krping_network_hold(struct net *net)
{
	struct network *network;

	if (net_eq(net, &init_net))
		return 0;
	mutex_lock(&networks_lock);
	network = find_network(net);
	if (!network) {
		network = kzalloc(sizeof(*network), KRPING_GFP);
		if (network) {
			network->net = get_net(net);
			list_add(&network->link, &networks);
		}
	}
	if (network)
		network->threads++;
	mutex_unlock(&networks_lock);
	return network ? 0 : -ENOMEM;
}

void krping_network_release(struct net *net)
{
	struct network *network;

	if (net_eq(net, &init_net))
		return;
	mutex_lock(&networks_lock);
	network = find_network(net);
	if (!--network->threads) {
		list_del(&network->link);
		put_net(net);
		kfree(network);
	}
	mutex_unlock(&networks_lock);
}

static bool has_process(const struct net *net)
{
	struct task_struct *process, *task;
	bool found = false;

	rcu_read_lock();
	for_each_process_thread(process, task) {
		if (task->flags & PF_KTHREAD)
			continue;
		task_lock(task);
		found = task->nsproxy && task->nsproxy->net_ns == net;
		task_unlock(task);
		if (found)
			goto out;
	}
out:
	rcu_read_unlock();
	return found;
}

/* A mount, as "ip netns add" makes, or an open descriptor. The field's type varies. */
static bool has_file(const struct net *net)
{
	return memchr_inv(&net->ns.stashed, 0, sizeof(net->ns.stashed));
}

void krping_networks_watch(void (*deleted)(uint32_t id))
{
	struct network *network;

	mutex_lock(&networks_lock);
	list_for_each_entry(network, &networks, link) {
		const bool deserted = !has_file(network->net) && !has_process(network->net);

		/* One look can miss a process that enters by a descriptor, and closes it. */
		if (deserted && network->seemed_deserted)
			deleted(network->net->ns.inum);
		network->seemed_deserted = deserted;
	}
	mutex_unlock(&networks_lock);
}

uint32_t kp_network_id(void)
{
	return krping_net()->ns.inum;
}

static void set_nsproxy(struct nsproxy *nsproxy)
{
	task_lock(current);
	current->nsproxy = nsproxy;
	task_unlock(current);
}

/* No setns() is exported, so the thread wears a copy of its own nsproxy for the time. */
int krping_call_in_network(int (*call)(void *context), void *context)
{
	struct nsproxy *const own = current->nsproxy;
	struct nsproxy copy = *own;
	int result;

	copy.net_ns = krping_net();
	if (copy.net_ns == own->net_ns)
		return call(context);

	atomic_set((atomic_t *)&copy.count, 1); /* a refcount_t since Linux 6.6 */
	set_nsproxy(&copy);
	result = call(context);
	set_nsproxy(own);
	/* setns() on this thread's pidfd borrows it for a moment. */
	while (atomic_read_acquire((atomic_t *)&copy.count) > 1)
		msleep(1);
	return result;
}
