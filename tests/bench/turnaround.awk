# From QEMU's trace of single instructions: the stretches outside the driver (first to last) that have our
# callback (ours) in them. Addresses are compared as text. In the module a stretch starts only there.
# It prints each length that a tenth of them have.
BEGIN { FS = "[][/: ]+" }

$1 == "Trace" {
	at = "x" $5
	if (at < first || at >= last) {
		if (at == ours) {
			completed = 1
			if (name ~ /^module/) steps = 0
		}
		steps++
		next
	}
	if (completed) { seen[steps]++; all++ }
	steps = completed = 0
}

END {
	for (steps in seen) if (10 * seen[steps] >= all) usual = usual " " steps
	printf "%-12s instructions from a completion to the next post, in %d of them:%s\n", name, all, usual
	exit all < 10
}
