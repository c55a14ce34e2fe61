# From callgrind's file: the instructions that were not in a call into rxe's provider, or into what slows it.
# Nor do those count with which perftest times its CPU, for a fifth of a second, by gettimeofday().
/^ob=/ { in_provider = /librxe|slow-doorbell/ }
/^fn=/ { name = $0 }
/^cob=/ { to_provider = /librxe|slow-doorbell/ }
/^cfn=.*gettimeofday/ { calibrates[name] = 1 }
/^calls=/ {
	getline
	if (to_provider && !in_provider) inside += $2
	to_provider = 0
}
/^[-+*0-9]/ { inclusive[name] += $2 }
$1 == "summary:" { all = $2 }
END {
	for (name in calibrates) all -= inclusive[name]
	print all - inside
}
