@id("support-tools")
permit (principal == Agent::"support", action, resource);

@id("large-refund") @outcome("require_approval") @approval("finance")
forbid (principal, action, resource)
when { context.cost.greaterThan(decimal("200.0")) };

@id("refund-ceiling") @message("No refund may be over 5,000 EUR.")
forbid (principal, action, resource)
when { context.cost.greaterThan(decimal("5000.0")) };

@id("slow") @outcome("defer") @route("by_hand")
forbid (principal, action == Action::"slow_refund", resource);
