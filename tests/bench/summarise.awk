# Turns measure's lines into a table: each contender's median and range, and for ours the
# median of its ratios to the best rival in the same round.
BEGIN { FS = "\t" }

NF == 6 {
	sub(/:.*/, "", $4)
	if (!($2 in contenders)) { names[++name_count] = $2; target[$2] = $3; figure[$2] = $4 }
	if (!(($2, $5) in place)) { place[$2, $5] = ++contenders[$2]; label[$2, contenders[$2]] = $5 }
	value[$2, place[$2, $5], $1] = $6
	rounds = $1
}

# Sorts list[1..rounds], and returns its middle.
function median(list,    i, j, held) {
	for (i = 2; i <= rounds; i++)
		for (j = i; j > 1 && list[j] < list[j - 1]; j--) { held = list[j]; list[j] = list[j - 1]; list[j - 1] = held }
	return (list[int((rounds + 1) / 2)] + list[int(rounds / 2) + 1]) / 2
}

function median_of(name, which, list,    round) {
	for (round = 1; round <= rounds; round++) list[round] = value[name, which, round] + 0
	return median(list)
}

function best_rival(name,    which, best, sign, list) {
	sign = figure[name] == "ops_per_sec" ? 1 : -1
	best = 2
	for (which = 3; which <= contenders[name]; which++)
		if (sign * median_of(name, which, list) > sign * median_of(name, best, list)) best = which
	return best
}

function verdict(name,    owner, best, round, ratios, ratio, bound, met) {
	owner = label[name, 2] ~ /^= / ? substr(label[name, 2], 3) : name
	if (!(owner in contenders)) return ""
	best = best_rival(owner)
	for (round = 1; round <= rounds; round++) ratios[round] = value[name, 1, round] / value[owner, best, round]
	ratio = median(ratios)
	bound = substr(target[name], 3) + 0
	met = target[name] ~ /^>/ ? ratio >= bound : ratio <= bound
	return sprintf("  %5.2f (%.2f-%.2f)  %s %s", ratio, ratios[1], ratios[rounds], target[name], met ? "met" : "MISSED")
}

END {
	printf "%-15s %-12s %-45s %8s %15s  %s\n", "name", "figure", "contender", "median", "range", "ratio (range), target"
	for (n = 1; n <= name_count; n++) {
		name = names[n]
		for (which = 1; which <= contenders[name]; which++) {
			if (label[name, which] ~ /^= /) continue
			middle = median_of(name, which, list)
			printf "%-15s %-12s %-45s %8d %15s%s\n", name, figure[name], label[name, which], middle,
			    list[1] "-" list[rounds], which == 1 ? verdict(name) : ""
		}
	}
}
