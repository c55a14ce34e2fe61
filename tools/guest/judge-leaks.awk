# Reads stock-leaks, then kmemleak's report. Counts the listed objects; prints the others, and fails for them.
NR == FNR {
	if (/^#/) cause = substr($0, 3)
	else if (NF) causes[$0] = cause
	next
}

function judge(    pattern) {
	if (!object) return
	for (pattern in causes)
		if (functions ~ pattern) { listed[causes[pattern]]++; return }
	printf "%s", object
	unlisted++
}

/^unreferenced object/ { judge(); object = functions = "" }
{ object = object $0 "\n" }
match($0, /[A-Za-z0-9_.]+\+0x/) { functions = functions substr($0, RSTART, RLENGTH - 3) " " }

END {
	judge()
	for (cause in listed) printf "kmemleak: %d objects from a leak of the stock kernel: %s\n", listed[cause], cause
	printf "kmemleak: %d other objects\n", unlisted
	exit unlisted != 0
}
