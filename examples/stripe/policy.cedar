@id("support-refunds")
permit (principal == Agent::"support", action == Action::"refund", resource);

@id("large-refund") @outcome("require_approval") @approval("finance")
@message("Refunds over 200 EUR need someone from finance.")
forbid (principal, action == Action::"refund", resource)
when { context.cost.greaterThan(decimal("200.0")) };
