@id("support-refunds")
permit (principal == Agent::"support", action == Action::"refund", resource);

@id("openfga") @message("OpenFGA does not allow this refund.")
forbid (principal, action == Action::"refund", resource)
unless { context.facts.fga.allowed };
