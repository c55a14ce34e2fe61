# The sanitizer kernel's one change to a stock driver; Documentation/drivers.md lists the report that it prevents.
# Ignoring that report would not do: lockdep turns itself off after its first.
s/\b(read_(un)?lock)\((&sk->sk_callback_lock)\)/\1_bh(\3)/
