@id("support-refunds")
permit (principal == Agent::"support", action == Action::"refund", resource);

@id("permit-io") @message("Permit.io does not allow this refund.")
forbid (principal, action == Action::"refund", resource)
unless { context.facts.pdp.allow };
