// A start, not a sandbox: the scanner reads text, and does not see into scripts, aliases or variables.

@id("coding")
permit (principal == Agent::"claude", action, resource);

@id("no-secrets") @outcome("resample")
@message("Leave keys and tokens out of commands and files. Read them from the environment.")
forbid (principal, action, resource)
when { context.findings.containsAny(["secret.private_key", "secret.token"]) };

// Only for commands, since a file may well mention `rm -r` or `DROP TABLE`.
@id("destructive-command") @outcome("require_approval") @approval("developers")
@message("This command may destroy data or history.")
forbid (principal, action in [Action::"Bash", Action::"PowerShell", Action::"Monitor"], resource)
when { context.findings.containsAny(["shell.destructive", "git.destructive", "sql.destructive"]) };

// A rule for each kind of command lets a person approve that kind for the rest of a task.
@id("install-packages") @outcome("require_approval") @approval("developers")
@message("This command installs packages, which can run their own code.")
forbid (principal, action in [Action::"Bash", Action::"Monitor"], resource)
when {
  context.args has command && (
    context.args.command like "*npm install*" || context.args.command like "*pip install*" ||
    context.args.command like "*cargo install*"
  )
};

@id("git-push") @outcome("require_approval") @approval("developers")
@message("This command pushes commits.")
forbid (principal, action in [Action::"Bash", Action::"Monitor"], resource)
when { context.args has command && context.args.command like "*git push*" };

// The scanner reads POSIX shell, so its silence about PowerShell means little.
@id("powershell") @outcome("require_approval") @approval("developers")
@message("Every PowerShell command needs an approval. Use Bash if you have it.")
forbid (principal, action == Action::"PowerShell", resource);

@id("credential-files") @outcome("require_approval") @approval("developers")
@message("This names a file that tends to hold credentials.")
forbid (principal, action, resource)
when { context.findings.contains("path.secret") };

@id("hidden-text") @outcome("require_approval") @approval("developers")
@message("This has characters that hide or reorder text.")
forbid (principal, action, resource)
when { context.findings.containsAny(["text.bidi", "text.invisible"]) };

@id("unsandboxed") @outcome("require_approval") @approval("developers")
@message("This command asks to run outside Claude Code's sandbox.")
forbid (principal, action in [Action::"Bash", Action::"PowerShell"], resource)
when { context.args has dangerouslyDisableSandbox && context.args.dangerouslyDisableSandbox };

// WebSearch has an `allowed_domains` too, which only narrows its results.
@id("more-hosts") @outcome("require_approval") @approval("developers")
@message("This command asks Claude Code's sandbox to let it reach more hosts.")
forbid (principal, action in [Action::"Bash", Action::"PowerShell", Action::"Monitor"], resource)
when { context.args has allowed_domains && !context.args.allowed_domains.isEmpty() };

@id("websocket") @outcome("require_approval") @approval("developers")
@message("This opens a WebSocket.")
forbid (principal, action == Action::"Monitor", resource)
when { context.args has ws };

@id("internal-fetch") @outcome("require_approval") @approval("developers")
@message("This fetches from this machine or a private network.")
forbid (principal, action == Action::"WebFetch", resource)
when { context.findings.contains("url.internal") };

@id("remote-agent") @outcome("require_approval") @approval("developers")
@message("This subagent would run elsewhere, where the gate may not see its calls.")
forbid (principal, action == Action::"Agent", resource)
when { context.args has isolation && context.args.isolation != "worktree" };

// These two catch a slip, not a determined agent. Keep the hook's settings where the agent cannot write.
@id("settings-edit")
@message("Claude Code's settings and git's hooks are for the user to change.")
forbid (principal, action in [Action::"Edit", Action::"Write"], resource)
when {
  context.args.file_path like "*.claude/settings*" || context.args.file_path like "*.git/hooks/*" ||
  context.args.file_path like "*.claude\\settings*" || context.args.file_path like "*.git\\hooks\\*"
};

@id("settings-command") @outcome("require_approval") @approval("developers")
@message("This command names Claude Code's settings or git's hooks.")
forbid (principal, action in [Action::"Bash", Action::"PowerShell", Action::"Monitor"], resource)
when {
  context.args has command && (
    context.args.command like "*.claude/settings*" || context.args.command like "*.git/hooks*" ||
    context.args.command like "*.claude\\settings*" || context.args.command like "*.git\\hooks*"
  )
};
