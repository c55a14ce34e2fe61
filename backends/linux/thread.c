// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Threads: where they run, and what they have cost. */

#include "internal.h"

#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/sched/stat.h>

/*
 * A thread pins the module. Whoever joins it unpins it, so that rmmod works as soon
 * as a write has returned. A detached thread unpins it as it exits.
 */
struct kp_thread {
	void (*body)(void *context);
	void *context;
	struct completion exited;
	atomic_t parted; /* by the first of: the body returned, the thread was detached */
	struct net *net;
	int node;
	unsigned long cpus[]; /* its starter's, and then room to work out its own */
};

static int thread_main(void *data)
{
	struct kp_thread *thread = data;

	/* Only now: a newer kernel gives a kthread its default CPUs as it first runs. */
	set_cpus_allowed_ptr(current, to_cpumask(thread->cpus));
	thread->body(thread->context);
	krping_network_release(thread->net);
	if (!atomic_xchg(&thread->parted, 1))
		kthread_complete_and_exit(&thread->exited, 0);
	kfree(thread);
	module_put_and_kthread_exit(0);
}

bool krping_owns_current(void)
{
	return kthread_func(current) == thread_main;
}

int krping_preferred_node(void)
{
	return krping_owns_current() ? ((struct kp_thread *)kthread_data(current))->node :
				       NUMA_NO_NODE;
}

struct net *krping_net(void)
{
	return krping_owns_current() ? ((struct kp_thread *)kthread_data(current))->net :
				       current->nsproxy->net_ns;
}

int kp_thread_start(const char *name, void (*body)(void *), void *context,
		    struct kp_thread **started)
{
	struct kp_thread *thread = kzalloc(sizeof(*thread) + cpumask_size(), KRPING_GFP);
	int err;

	if (!thread)
		return -ENOMEM;
	err = -ENODEV;
	if (!try_module_get(THIS_MODULE))
		goto free;
	thread->net = krping_net();
	err = krping_network_hold(thread->net);
	if (err)
		goto put_module;
	thread->body = body;
	thread->context = context;
	thread->node = krping_preferred_node();
	cpumask_copy(to_cpumask(thread->cpus), &current->cpus_mask);
	init_completion(&thread->exited);

	err = PTR_ERR_OR_ZERO(kthread_run(thread_main, thread, "%s", name));
	if (err)
		goto release_network;
	*started = thread;
	return 0;

release_network:
	krping_network_release(thread->net);
put_module:
	module_put(THIS_MODULE);
free:
	kfree(thread);
	return err;
}

void kp_thread_join(struct kp_thread *thread)
{
	wait_for_completion(&thread->exited);
	kfree(thread);
	module_put(THIS_MODULE);
}

void kp_thread_detach(struct kp_thread *thread)
{
	if (atomic_xchg(&thread->parted, 1))
		kp_thread_join(thread);
}

int kp_thread_pin(const struct kp_cpu_range *ranges, size_t count)
{
	struct kp_thread *thread = kthread_data(current);
	struct cpumask *cpus = to_cpumask(thread->cpus);
	unsigned int cpu;

	cpumask_clear(cpus);
	for (; count--; ranges++) {
		for (cpu = ranges->first; cpu <= ranges->last && cpu < nr_cpu_ids; cpu++)
			cpumask_set_cpu(cpu, cpus);
	}
	return set_cpus_allowed_ptr(current, cpus);
}

bool kp_thread_may_use(uint32_t cpu)
{
	return cpu < nr_cpu_ids && cpu_online(cpu) && cpumask_test_cpu(cpu, &current->cpus_mask);
}

int kp_thread_prefer_node(uint32_t node)
{
	struct kp_thread *thread = kthread_data(current);
	struct cpumask *cpus = to_cpumask(thread->cpus);

	if (node >= nr_node_ids || !node_online(node))
		return -EINVAL;
	thread->node = node;
	if (cpumask_and(cpus, &current->cpus_mask, cpumask_of_node(node)))
		return set_cpus_allowed_ptr(current, cpus);
	return 0;
}

uint64_t kp_thread_cpu_ns(void)
{
	/* It brings the sum up to date, which is otherwise as old as the last tick. */
	yield();
	return READ_ONCE(current->se.sum_exec_runtime);
}

bool kp_may_spin(void)
{
	return single_task_running();
}

void kp_allow_preemption(void)
{
	cond_resched();
}

/* What we spin for may be the work of a task on this CPU: a soft device's, or the peer's. */
void kp_yield(void)
{
	if (single_task_running())
		cond_resched();
	else
		yield();
}
