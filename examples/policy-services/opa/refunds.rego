package refunds

assigned := {"support": {"A-1", "A-2"}}

# Without a default, OPA answers a denial with no result at all.
default allow := false

allow if {
	input.order in assigned[input.agent]
	input.amount <= 200
}
