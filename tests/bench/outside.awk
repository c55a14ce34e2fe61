# From callgrind's file: the instructions that were not in a call into rxe's provider.
/^ob=/ { in_provider = /librxe/ }
/^cob=/ { to_provider = /librxe/ }
/^calls=/ {
	getline
	if (to_provider && !in_provider) inside += $2
	to_provider = 0
}
$1 == "summary:" { all = $2 }
END { print all - inside }
