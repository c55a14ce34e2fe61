# shellcheck shell=bash
# What each suite of "test" is. Documentation/testing.md lists them.
# shellcheck disable=SC2034
built=$BUILD/cmake/tests
cores=$(nproc)
# A guest keeps one core busy, or two, and often none.
guests=$((cores / 2 + 1))

# Tests of the program; of the module's files; of user-space verbs, and those that only repeat a path many times.
of_program='Tool.*:Manual.*'
of_files='Procfs.*:Configfs.*'
slow='Naming.*:*PassesTheCheck:*Tuned*:Devices.*:Pairing.*:User.*:*UserSpace*:*RpingServes*:*TwoHundred*:*Burst*'
# Tests of commands, signals, limits, figures and what a peer says, which take the same paths on any transport.
general="$of_files:Allocation.*:MemoryLimit.*:StopSignal.*:Ending.*Signal*:Ending.Module*"
general+=':Hostile*:Lying*:Measurement.*:Ping.*:Conform.Only*:Conform.Several*:Stress.*'

# What a stock kernel has in place of KASAN: it finds writes past what kmalloc gave, and to memory that is free.
poison='slub_debug=FZP,kmalloc-* page_poison=1'

# describe SUITE [EARLIER-SUITE...] sets:
#   command    what runs the suite
#   packages, target, kernel, planted
#              what must be there first: groups of "need", a CMake target, a kernel's module, its rxe with the bugs
#   clockless  set if no test has a deadline, so that it can run on what time the guests leave
#   parts      into how many processes or guests its tests are shared out
#   omitted, one_in
#              the tests that a quick run leaves out, and the sample that it takes of the rest
describe() {
	command=() packages='' target='' kernel='' planted='' clockless='' parts=1 omitted='' one_in=1
	case $1 in
	lint) command=(tools/dev/lint) packages='lint user' kernel=6.1 ;;
	unit) on_fabric krping-unit ;;
	# "unit" runs the same tests. 7 shares no factor with the number of their workloads or fabrics.
	threads) on_fabric krping-unit-tsan && one_in=7 ;;
	mlx5) command=(with_deadline "$built/mlx5/krping-mlx5") target=krping-mlx5 ;;
	tool) command=(test_program) packages=parsers target=krping-tool-test ;;
	two-hosts) between_guests 6.1 remote && packages+=' ssh' ;;
	link:*) between_guests 6.12 link "${1#*:}" ;;
	mutant)
		in_guest krping-broken-driver 6.12 --mutant none --append 'swiotlb=force mitigations=off'
		planted=yes parts=$guests one_in=3
		;;
	wire) in_guest krping-wire 6.12 --mutant none --nic --nodes --append mitigations=off && planted=yes ;;
	dma:iommu) with_dma iommu 6.12 --iommu ;;
	dma:bounce) with_dma bounce 6.12 --append swiotlb=force ;;
	dma:debug) with_dma debug sanitize --append swiotlb=force ;;
	ofed | arm64) on_platform "$1" "$1" ;;
	fineibt) on_platform "$1" clang ;;
	portable) on_platform "$1" 6.1 && packages+=' gcc-11' ;;
	soak:*) in_guest krping-soak 6.12 --driver "${1#*:}" ;;
	sanitize:*) sanitized "${1#*:}" ;;
	*:*) stock "$@" ;;
	*) die "no suite $1: see Documentation/testing.md" ;;
	esac
	[[ ! $target ]] || packages+=' user'
	[[ ! $kernel ]] || packages+=' kernel'
	case $kernel in
	backports) packages+=' bootstrap' ;;
	clang | arm64 | gcc-11) packages+=" $kernel" ;;
	esac
	[[ ! ${KRPING_THOROUGH-}${GTEST_FILTER-} ]] || omitted='' one_in=1
	[[ ! ${GTEST_FILTER-} ]] || parts=1
}

on_fabric() { command=(when_idle "$built/unit/$1") target=$1 clockless=yes parts=$cores; }

# in_guest TARGET KERNEL OPTION...
in_guest() {
	target=$1 kernel=$2 packages='guest parsers'
	local limit=3600
	[[ $kernel != sanitize ]] || limit=28800
	command=(tools/guest/run --kernel "$kernel" --timeout "$limit" "${@:3}" -- tools/guest/leak-check "$built/system/$1")
}

between_guests() {
	command=(tests/system/two-guests/run "${@:2}") target=krping-two-guests kernel=$1 packages='guest parsers'
}

on_platform() { command=(tests/platforms/run "$1") target=krping-tool kernel=$2 packages='guest bootstrap'; }

with_dma() {
	in_guest krping-dma "${@:2}" --traits dma
	command=(env "KRPING_DMA=$1" "${command[@]}") planted=yes
}

# A quick run tests the program in its first such guest, "check" once for each driver, and the module's files
# once for each kernel. Of a kernel and a driver that it has both met, it takes a sample.
stock() {
	local name=${1%:*} earlier kernel_met='' driver_met=''
	# Retpolines slow an emulated CPU. The suites with two guests, and those of DMA, keep them.
	local append=mitigations=off
	[[ $name != 6.12 ]] || append+=" $poison"
	in_guest krping-system "$name" --driver "${1##*:}" --append "$append"
	parts=$guests
	for earlier in "${@:2}"; do
		case $earlier in link:* | dma:* | soak:* | sanitize:*) continue ;; esac
		[[ $earlier != *:* ]] || omitted+=:$of_program
		[[ $earlier != *:"${1##*:}" ]] || omitted+=':Check.*:Naming.*' driver_met=yes
		[[ $earlier != "$name":* ]] || omitted+=:$of_files kernel_met=yes
	done
	[[ ! $kernel_met || ! $driver_met ]] || one_in=3 parts=$(((guests + 2) / 3))
}

# An emulated CPU runs that kernel ten times slower.
sanitized() {
	in_guest krping-system sanitize --driver "$1"
	parts=$guests omitted="$of_program:Check.*:$slow"
	[[ $1 == rxe ]] || omitted+=:$general
}

# Each limit turns a run that never ends into a failure.
with_deadline() { timeout --foreground --verbose 1200 "$@"; }
when_idle() { prlimit --cpu=3600 chrt --idle 0 "$@"; }

test_program() {
	tools/guest/source 6.1 >/dev/null
	PATH=$BUILD:$PATH with_deadline "$built/tool/krping-tool-test"
}
