# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What "record" and "cross" share. Each starts on the host, and calls itself again inside its guests.
# shellcheck source=tools/dev/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../tools/dev/lib.sh"

here=$root/tests/released
kernel=6.12

# Inside a guest: from now on the module and the program are the release's.
become_release() {
	[[ ! -d /sys/module/rdma_krping ]] || rmmod rdma_krping
	insmod "$KRPING_RELEASED/build/module/$kernel/rdma_krping.ko"
	PATH=$KRPING_RELEASED/build:$PATH
}

# run_in module|user COMMAND: prints the report, and fails unless the run passes.
run_in() {
	local status=0
	if [[ $1 == user ]]; then
		krping run --user "$2" || status=1
	else
		{ echo "$2" >&3 || status=1; cat <&3; } 3<>/proc/krping
	fi
	return $status
}

runs() { grep -v '^#' "$here/runs"; }
