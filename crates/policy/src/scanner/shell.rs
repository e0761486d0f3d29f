//! Shell commands that destroy data, stop a machine or run downloaded code.

use super::finding::{Finding, Found};
use super::words::{after_options, has_option, is_one_of};
use super::{git, shell_syntax, sql};

/// How many commands may run one another. Each level reads its text again, so this keeps the time linear.
const DEEPEST: usize = 6;
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "ash", "fish"];
const INTERPRETERS: &[&str] = &["python", "python3", "perl", "ruby", "node", "php"];
const SQL_CLIENTS: &[&str] = &["psql", "mysql", "mariadb", "sqlite3", "sqlcmd", "duckdb"];

pub(super) fn scan(text: &str, found: &mut Found) {
    found.note(Finding::ShellDestructive, has_fork_bomb(text));
    if is_worth_reading(text) {
        scan_script(text, 0, found);
    }
}

pub(super) fn scan_argv(words: &[&str], found: &mut Found) {
    scan_command(words, 0, found);
}

/// Whether some word, with its quoting taken off, is one that a finding depends on. Allocates nothing.
pub(super) fn is_worth_reading(text: &str) -> bool {
    let mut word = [0_u8; 12];
    let mut length = 0_usize;
    for byte in text.bytes().chain([b' ']) {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_') {
            if let Some(slot) = word.get_mut(length) {
                *slot = byte;
            }
            length += 1;
        } else if !matches!(byte, b'\'' | b'"' | b'\\') {
            if word.get(..length).is_some_and(is_telling_word) {
                return true;
            }
            length = 0;
        }
    }
    false
}

/// Every rule in this file needs one of these.
fn is_telling_word(word: &[u8]) -> bool {
    matches!(word, b"rm" | b"shred" | b"-delete" | b"chmod" | b"chown" | b"chgrp" | b"rsync" | b"crontab" | b"git")
        || matches!(word, b"dev" | b"mkfs" | b"mke2fs" | b"wipefs" | b"blkdiscard" | b"curl" | b"wget")
        || matches!(word, b"shutdown" | b"reboot" | b"halt" | b"poweroff" | b"init")
        || matches!(word, b"kubectl" | b"helm" | b"terraform" | b"tofu" | b"pulumi" | b"docker" | b"podman")
        || matches!(word, b"aws" | b"gcloud" | b"az" | b"dropdb" | b"redis-cli")
        || matches!(word, b"Remove-Item" | b"remove-item" | b"del" | b"DEL" | b"rd" | b"RD" | b"rmdir" | b"RMDIR")
        || matches!(word, b"psql" | b"mysql" | b"mariadb" | b"sqlite3" | b"sqlcmd" | b"duckdb")
}

/// A function that starts by piping itself into itself.
fn has_fork_bomb(text: &str) -> bool {
    if memchr::memchr(b'|', text.as_bytes()).is_none() {
        return false;
    }
    let pieces = || text.split("()");
    pieces().zip(pieces().skip(1)).any(|(before, after)| {
        let calls = after.trim_start().strip_prefix('{').and_then(|body| body.split_once('&')?.0.split_once('|'));
        calls.is_some_and(|(left, right)| {
            let name = left.trim();
            !name.is_empty() && name == right.trim() && before.trim_end().ends_with(name)
        })
    })
}

fn scan_script(script: &str, depth: usize, found: &mut Found) {
    let mut is_fed_download = false;
    let mut echoed: Option<String> = None;
    for command in shell_syntax::commands(script) {
        let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
        found.note(Finding::ShellDestructive, command.outputs.iter().any(|output| is_block_device(output)));
        scan_command(&words, depth, found);

        let (program, arguments) = invocation(&words);
        let runs_input = SHELLS.contains(&program)
            || matches!(program, "eval" | "source")
            || (INTERPRETERS.contains(&program) && matches!(arguments, [] | ["-", ..]));
        found.note(Finding::ShellDestructive, is_fed_download && runs_input);
        match echoed.take() {
            Some(input) if runs_input => scan_script_within(&input, depth, found),
            Some(input) if SQL_CLIENTS.contains(&program) => {
                found.note(Finding::SqlDestructive, sql::is_destructive(&input));
            }
            _ => {}
        }
        is_fed_download = command.feeds_next && (is_fed_download || matches!(program, "curl" | "wget"));
        if command.feeds_next && matches!(program, "echo" | "printf") {
            echoed = Some(after_options(arguments, &[]).join(" "));
        }
    }
}

fn scan_script_within(script: &str, depth: usize, found: &mut Found) {
    if depth < DEEPEST {
        scan_script(script, depth + 1, found);
    } else {
        found.note(Finding::ShellDestructive, true);
    }
}

fn scan_command(words: &[&str], depth: usize, found: &mut Found) {
    if depth > DEEPEST {
        // What is wrapped too deeply to read is not known to be harmless.
        found.note(Finding::ShellDestructive, true);
        return;
    }
    let (program, arguments) = invocation(words);
    found.note(Finding::ShellDestructive, harms_machine(program, arguments) || harms_service(program, arguments));
    let after = |marker: &str| arguments.splitn(2, |argument| *argument == marker).nth(1).unwrap_or_default();
    match program {
        "git" => found.note(Finding::GitDestructive, git::is_destructive(arguments)),
        "eval" => scan_script_within(&arguments.join(" "), depth, found),
        "ssh" => {
            if let [_, remote @ ..] = after_options(arguments, &["-i", "-p", "-o", "-l", "-F", "-J"]) {
                scan_script_within(&remote.join(" "), depth, found);
            }
        }
        "kubectl" => scan_command(after("--"), depth + 1, found),
        "docker" | "podman" => {
            if let [_, inner @ ..] = after_options(after("exec"), &["-u", "--user", "-e", "--env", "-w", "--workdir"]) {
                scan_command(inner, depth + 1, found);
            }
        }
        "find" => {
            for action in arguments.split(|argument| matches!(*argument, "-exec" | "-execdir")).skip(1) {
                found.note(Finding::ShellDestructive, invocation(action).0 == "rm");
                scan_command(action, depth + 1, found);
            }
        }
        _ if program == "su" || SHELLS.contains(&program) => {
            let mut from_option = arguments.iter().skip_while(|argument| !has_option(&[**argument], "c", "command"));
            if let Some(script) = from_option.find(|argument| !argument.starts_with('-')) {
                scan_script_within(script, depth, found);
            }
        }
        _ if SQL_CLIENTS.contains(&program) => {
            let is_destructive = arguments.iter().any(|argument| sql::is_destructive(without_sql_option(argument)));
            found.note(Finding::SqlDestructive, is_destructive);
        }
        _ => {}
    }
}

fn without_sql_option(argument: &str) -> &str {
    ["--command=", "--execute=", "-c", "-e"]
        .into_iter()
        .find_map(|option| argument.strip_prefix(option))
        .unwrap_or(argument)
}

/// The program that really runs, without its directory, and its arguments.
fn invocation<'a, 'b>(mut words: &'a [&'b str]) -> (&'b str, &'a [&'b str]) {
    while let Some((&first, rest)) = words.split_first() {
        let program = first.rsplit('/').next().unwrap_or(first);
        words = match program {
            _ if first.contains('=') => rest,
            "if" | "then" | "else" | "elif" | "while" | "until" | "do" | "!" | "{" | "$" => rest,
            // This only asks where a program is.
            "command" if matches!(rest, ["-v" | "-V", ..]) => return (program, rest),
            "command" | "exec" | "nohup" | "time" | "busybox" | "setsid" | "stdbuf" => after_options(rest, &[]),
            "sudo" | "doas" => after_options(rest, &["-u", "-g", "-p", "-C", "-D", "--user", "--group"]),
            "env" => after_options(rest, &["-u", "-C", "--unset", "--chdir"]),
            "xargs" => after_options(rest, &["-I", "-n", "-P", "-L", "-d", "-a", "-s", "-E"]),
            "nice" | "ionice" | "watch" => after_options(rest, &["-n", "-c"]),
            "timeout" | "chroot" => after_options(rest, &["-s", "-k"]).get(1..).unwrap_or_default(),
            _ => return (program, rest),
        };
    }
    ("", words)
}

fn harms_machine(program: &str, arguments: &[&str]) -> bool {
    if matches!(arguments, ["--help" | "--version"]) {
        return false;
    }
    // Some programs are named by English words, so their arguments must not read as a sentence.
    let starts_like_command = arguments.first().is_some_and(|first| first.starts_with(['-', '+', '/']));
    match program {
        "rm" => has_option(arguments, "rR", "recursive") || has_option(arguments, "f", "force"),
        "Remove-Item" | "remove-item" => {
            arguments.iter().any(|argument| is_one_of(argument, &["-recurse", "-r", "-force"]))
                && !arguments.iter().any(|argument| argument.eq_ignore_ascii_case("-whatif"))
        }
        "del" | "DEL" | "rd" | "RD" | "rmdir" | "RMDIR" => {
            arguments.iter().any(|argument| is_one_of(argument, &["/s", "/f"]))
        }
        "shred" => starts_like_command || arguments.first().is_some_and(|first| is_file_name(first)),
        "find" => arguments.contains(&"-delete"),
        "dd" => arguments.iter().filter_map(|argument| argument.strip_prefix("of=")).any(is_written_device),
        "tee" => arguments.iter().any(|argument| is_block_device(argument)),
        "cp" => arguments.last().is_some_and(|target| is_block_device(target)),
        "rsync" => {
            arguments.iter().any(|argument| argument.starts_with("--delete")) && !has_option(arguments, "n", "dry-run")
        }
        "crontab" => arguments.contains(&"-r"),
        "chmod" | "chown" | "chgrp" => {
            has_option(arguments, "R", "recursive")
                && arguments.iter().any(|argument| matches!(*argument, "/" | "/*" | "777" | "0777" | "a+rwx"))
        }
        "shutdown" | "reboot" | "halt" | "poweroff" => {
            (starts_like_command || matches!(arguments, [] | ["now"])) && !arguments.contains(&"-c")
        }
        "systemctl" => matches!(after_options(arguments, &[]), ["reboot" | "halt" | "poweroff", ..]),
        "init" => matches!(arguments, ["0" | "6"]),
        _ => {
            matches!(program.split('.').next(), Some("mkfs" | "mke2fs" | "wipefs" | "blkdiscard"))
                && (starts_like_command || arguments.iter().any(|argument| argument.contains(['/', '$'])))
        }
    }
}

fn harms_service(program: &str, arguments: &[&str]) -> bool {
    const WITH_VALUE: &[&str] =
        &["-n", "--namespace", "--context", "--kube-context", "--kubeconfig", "--profile", "--region"];
    let subcommand = after_options(arguments, WITH_VALUE);
    let is_rehearsal =
        |argument: &&str| matches!(*argument, "--dry-run" | "--dry-run=client" | "--dry-run=server" | "--dryrun");
    let is_harmful = match (program, subcommand) {
        ("kubectl", ["delete" | "drain", ..])
        | ("helm", ["uninstall" | "delete", ..])
        | ("terraform" | "tofu" | "pulumi", ["destroy", ..])
        | ("docker" | "podman", ["system" | "volume", "prune" | "rm", ..])
        | ("aws", ["s3", "rb", ..])
        | ("dropdb", [_, ..]) => true,
        ("terraform" | "tofu", ["apply", options @ ..]) => options.contains(&"-destroy"),
        ("aws", ["s3", "rm", options @ ..]) => options.contains(&"--recursive"),
        ("aws", [_, action, ..]) => action.starts_with("delete-") || action.starts_with("terminate-"),
        ("redis-cli", words) => words.iter().any(|word| is_one_of(word, &["flushall", "flushdb"])),
        ("gcloud" | "az", words) => words.contains(&"delete"),
        _ => false,
    };
    is_harmful && !arguments.iter().any(is_rehearsal)
}

fn is_file_name(word: &str) -> bool {
    word.trim_end_matches('.').contains(['.', '/', '*', '$'])
}

fn is_written_device(path: &str) -> bool {
    path.strip_prefix("/dev/")
        .is_some_and(|name| !matches!(name, "null" | "zero" | "stdout" | "stderr") && !name.starts_with("shm/"))
}

fn is_block_device(path: &str) -> bool {
    const KINDS: &[&str] =
        &["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "md", "dm-", "mapper/", "loop"];
    path.strip_prefix("/dev/").is_some_and(|name| KINDS.iter().any(|kind| name.starts_with(*kind)))
}
