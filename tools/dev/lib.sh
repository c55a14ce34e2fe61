# shellcheck shell=bash
# What every script here starts with. Progress goes to stderr: stdout is for the answer.
set -euo pipefail
shopt -s inherit_errexit nullglob

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
BUILD=$(realpath -m "${BUILD:-$root/build}")
export BUILD
PATH=$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&"${PROGRESS_FD:-2}"; }
die() { printf '%s: %s\n' "${0##*/}" "$*" >&2; exit 1; }
need() { "$root/tools/dev/need" "$@"; }

# quietly COMMAND...: of what it prints, shows only its "say" lines, unless it fails or V=1.
quietly() (
	[[ ${V-} != 1 ]] || { "$@" >&2; exit; }
	exec {shown}>&2
	export PROGRESS_FD=${PROGRESS_FD:-$shown}
	output=$(mktemp)
	trap '(($? == 0)) || cat "$output" >&"$shown"; rm "$output"' EXIT
	"$@" &>"$output"
)

# Prints the comment that opens the calling script.
usage() {
	sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
	exit 2
}

# Lists the project's files that match the patterns, committed or not.
sources() { git ls-files -co --exclude-standard -- "$@" | grep -vxFf <(git ls-files -d) || true; }

# objcopy_for KERNEL-FOLDER: the objcopy that knows its modules.
objcopy_for() { grep -qx CONFIG_ARM64=y "$1/build/.config" && echo aarch64-linux-gnu-objcopy || echo objcopy; }

# copy_project FOLDER: for a package's build.
copy_project() {
	local entry
	mkdir -p "$1"
	for entry in "$root"/*; do
		[[ ${entry##*/} == build* || $BUILD/ == "$entry"/* ]] || cp -a "$entry" "$1"
	done
}
