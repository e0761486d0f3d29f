@id("support-refunds")
permit (principal == Agent::"support", action == Action::"refund", resource);

// Amazon skips a policy that fails to evaluate, a `forbid` too, so an ALLOW with errors does not count.
@id("verified-permissions") @message("Verified Permissions does not allow this refund.")
forbid (principal, action == Action::"refund", resource)
unless { context.facts.amazon.decision == "ALLOW" && context.facts.amazon.errors == 0 };
