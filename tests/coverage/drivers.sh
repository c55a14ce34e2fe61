# shellcheck shell=bash
# Builds an altered copy of Linux 6.12's rxe or siw.
# shellcheck source=tools/guest/cache.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../tools/guest/cache.sh"
# shellcheck disable=SC2034 # for the scripts that source this
here=$root/tests/coverage

module_of() { echo "${1/rxe/rdma_rxe}"; }

# copy_driver DRIVER: into the current folder.
copy_driver() { cp "$("$root/tools/guest/source" 6.12)/drivers/infiniband/sw/$1"/*.[ch] .; }

# build_driver DRIVER OBJECTS [KBUILD-LINE...]
build_driver() {
	local module
	module=$(module_of "$1")
	printf '%s\n' "obj-m := $module.o" "$module-y := $2" "${@:3}" >Kbuild
	"$root/tools/guest/kbuild" 6.12 . CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-g0
}

# The objects of the driver's own sources.
objects_of() { printf '%s\n' "$1"*.c | sed 's/c$/o/' | paste -sd' '; }
