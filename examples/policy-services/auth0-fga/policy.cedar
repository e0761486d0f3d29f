@id("support-refunds")
permit (principal == Agent::"support", action == Action::"refund", resource);

@id("auth0-fga") @message("Auth0 FGA does not allow this refund.")
forbid (principal, action == Action::"refund", resource)
unless { context.facts.fga.allowed };
