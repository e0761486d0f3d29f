// An action needs a permit. A forbid blocks it, unless its @outcome says otherwise. The strictest match wins.

@id("support-tools")
permit (principal == Agent::"support", action, resource);

@id("large-refund") @outcome("require_approval") @approval("finance")
@message("Refunds over 200 EUR need two people from finance.")
forbid (principal, action == Action::"refund", resource)
when { context.cost.greaterThan(decimal("200.0")) };

@id("over-refund") @outcome("resample")
@message("Only {facts.order.refundable} EUR is left to refund on this order.")
forbid (principal, action == Action::"refund", resource)
when { context.cost.greaterThan(context.facts.order.refundable) };

@id("refund-ceiling")
@message("No refund may be over 5,000 EUR.")
forbid (principal, action == Action::"refund", resource)
when { context.cost.greaterThan(decimal("5000.0")) };

// The scanner's findings are advice: it can miss things, and it can cry wolf.

@id("no-secrets") @outcome("resample")
@message("Leave keys, tokens and card numbers out of the arguments.")
forbid (principal, action, resource)
when { context.findings.containsAny(["secret.private_key", "secret.token", "card.number"]) };

@id("risky-content") @outcome("require_approval") @approval("finance")
@message("The scanner found something risky in the arguments.")
forbid (principal, action, resource)
when {
  context.findings.containsAny([
    "sql.destructive", "shell.destructive", "git.destructive",
    "path.escape", "path.secret", "url.internal", "text.invisible", "text.bidi"
  ])
};
