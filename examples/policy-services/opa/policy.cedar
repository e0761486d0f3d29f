@id("support-refunds")
permit (principal == Agent::"support", action == Action::"refund", resource);

@id("opa") @message("OPA does not allow this refund.")
forbid (principal, action == Action::"refund", resource)
unless { context.facts.opa.allow };
