permit (principal, action, resource);

@id("guarded") @outcome("require_approval") @approval("editors")
forbid (principal, action == Action::"mock.echo", resource)
when { context.args has text && context.args.text == "guarded" };
