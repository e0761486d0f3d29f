@id("files")
permit (principal, action in Action::"files", resource);

@id("writes") @outcome("require_approval") @approval("editors")
forbid (principal, action == Action::"files.write_file", resource);

@id("secrets") @message("Leave files with credentials alone.")
forbid (principal, action, resource) when { context.findings.contains("path.secret") };
