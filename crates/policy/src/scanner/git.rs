//! Git commands that discard work or rewrite history.

use super::words::{after_options, has_option};

/// Judges the words that follow `git`.
pub(super) fn is_destructive(arguments: &[&str]) -> bool {
    let command = after_options(arguments, &["-C", "-c", "--git-dir", "--work-tree", "--namespace"]);
    let Some((subcommand, arguments)) = command.split_first() else { return false };
    let has = |letters: &str, long: &str| has_option(arguments, letters, long);
    let names_everything = || arguments.iter().any(|argument| matches!(*argument, "." | "./" | ":/" | "*"));
    match *subcommand {
        "push" => {
            let forces_or_deletes = |argument: &&str| {
                argument.starts_with("--force-with-lease") || (argument.len() > 1 && argument.starts_with(['+', ':']))
            };
            let by_option = has("f", "force") || has("d", "delete") || has("", "mirror") || has("", "prune");
            (by_option || arguments.iter().any(forces_or_deletes)) && !has("n", "dry-run")
        }
        "reset" => has("", "hard"),
        "clean" => has("f", "force") && !has("n", "dry-run"),
        "branch" => has("D", "") || (has("d", "delete") && has("f", "force")),
        "checkout" => names_everything() || has("f", "force"),
        "switch" => has("f", "force") || has("", "discard-changes"),
        // Restoring only the index leaves the files as they are.
        "restore" => names_everything() && (has("W", "worktree") || !has("S", "staged")),
        "stash" => matches!(arguments, ["drop" | "clear", ..]),
        "reflog" => matches!(arguments, ["expire" | "delete", ..]),
        "update-ref" => has("d", ""),
        "filter-branch" | "filter-repo" => true,
        _ => false,
    }
}
