# shellcheck shell=bash
# The store of downloads and kernel builds that all of a user's checkouts share.
# shellcheck source=tools/dev/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../dev/lib.sh"

cache=$(realpath -m "${KRPING_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/krping}")

# cached NAME COMMAND...: prints the folder NAME, which COMMAND fills the first time.
# COMMAND runs in a scratch folder that is renamed to $entry, so nobody sees half an entry.
cached() {
	local entry=$cache/$1
	shift
	mkdir -p "$cache"
	[[ -d $entry ]] || (
		flock -n 9 || { say "Waiting for another process to prepare $entry"; flock 9; }
		[[ ! -d $entry ]] || exit 0
		rm -rf "$entry.part"
		mkdir "$entry.part"
		cd "$entry.part"
		quietly "$@"
		mv "$entry.part" "$entry"
	) 9>"$entry.lock"
	echo "$entry"
}

# Prints the packages that PACKAGE depends on and that match PATTERN. Exact kernel
# versions leave the archive, so they are always reached through a meta-package.
dependencies() {
	apt-cache depends "$1" | awk -v pattern="$2" '$1 == "Depends:" && $2 ~ pattern { print $2 }' | grep . ||
		die "apt knows no $1: the stock kernels need Debian 12 and 'apt-get update'"
}

# Unpacks packages into ./debs. Installing a kernel would change what the host boots.
unpack() {
	local deb
	say "Downloading $*"
	apt-get -o APT::Sandbox::User="$(id -un)" download "$@"
	for deb in *.deb; do
		dpkg-deb -x "$deb" debs
		rm "$deb"
	done
}

# repository CODENAME: where this machine gets that part of Debian.
# shellcheck disable=SC2016
repository() { apt-get indextargets --format '$(REPO_URI)' "Codename: $1" 'Origin: Debian' | sed -n 1p; }
