@id("everyone")
permit (principal, action, resource);

@id("large") @outcome("require_approval") @approval("finance")
@message("Refunds over 200 EUR need two people from finance.")
forbid (principal, action == Action::"refund", resource) when { context.cost.greaterThan(decimal("200.0")) };

@id("disputed") @outcome("require_approval") @approval("legal")
forbid (principal, action == Action::"refund", resource) when { context.args.order like "disputed*" };

@id("nothing") @outcome("resample") @message("Refund more than nothing.")
forbid (principal, action == Action::"refund", resource) when { context.cost == decimal("0.0") };

@id("ceiling")
forbid (principal, action == Action::"refund", resource) when { context.cost.greaterThan(decimal("5000.0")) };
