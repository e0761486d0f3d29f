//! Splits a shell script into simple commands, in one pass and without expanding anything.

use std::iter::Peekable;
use std::mem;
use std::str::Chars;

/// Substitutions deeper than this are read as if they stood side by side.
const DEEPEST: usize = 16;

#[derive(Default)]
pub(super) struct Command {
    pub(super) words: Vec<String>,
    /// The files that its output is redirected to.
    pub(super) outputs: Vec<String>,
    /// Whether its output goes to the next command, through a pipe or a substitution.
    pub(super) feeds_next: bool,
}

/// The commands of a script, those in a substitution before the one that uses it.
pub(super) fn commands(script: &str) -> Vec<Command> {
    let mut reader = Reader { rest: script.chars().peekable(), commands: Vec::new() };
    reader.read_until(None, 0);
    reader.commands
}

#[derive(Default)]
enum Role {
    #[default]
    Argument,
    Input,
    Output,
}

/// A command that is still being read.
#[derive(Default)]
struct Draft {
    command: Command,
    word: Option<String>,
    role: Role,
}

impl Draft {
    fn word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match mem::take(&mut self.role) {
            Role::Argument => self.command.words.push(word),
            Role::Output => self.command.outputs.push(word),
            Role::Input => {}
        }
    }

    fn redirect(&mut self, role: Role) {
        // The 2 of `2>` is no argument.
        self.word.take_if(|word| matches!(word.as_str(), "0" | "1" | "2"));
        self.end_word();
        self.role = role;
    }
}

struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    commands: Vec<Command>,
}

impl Reader<'_> {
    fn read_until(&mut self, closer: Option<char>, depth: usize) {
        let mut draft = Draft::default();
        while let Some(character) = self.rest.next().filter(|character| Some(*character) != closer) {
            match character {
                ' ' | '\t' | '\r' => draft.end_word(),
                '\\' => {
                    if let Some(escaped) = self.rest.next().filter(|escaped| *escaped != '\n') {
                        draft.word().push(escaped);
                    }
                }
                '\'' => draft.word().extend(self.rest.by_ref().take_while(|quoted| *quoted != '\'')),
                '"' => self.read_double_quoted(draft.word(), depth),
                '#' if draft.word.is_none() => while self.rest.next_if(|commented| *commented != '\n').is_some() {},
                '$' if matches!(self.rest.peek(), Some('\'' | '"')) => {}
                '$' | '<' | '>' if depth < DEEPEST && self.rest.peek() == Some(&'(') => {
                    self.rest.next();
                    self.read_substitution(')', draft.word(), depth);
                }
                '`' if depth < DEEPEST => self.read_substitution('`', draft.word(), depth),
                '<' => draft.redirect(Role::Input),
                '>' => {
                    self.rest.next_if(|next| matches!(next, '&' | '|'));
                    draft.redirect(Role::Output);
                }
                '|' => {
                    let is_pipe = self.rest.next_if_eq(&'|').is_none();
                    self.finish(mem::take(&mut draft), is_pipe);
                }
                ';' | '&' | '\n' | '(' | ')' | '`' => self.finish(mem::take(&mut draft), false),
                _ => draft.word().push(character),
            }
        }
        self.finish(draft, closer.is_some());
    }

    fn read_double_quoted(&mut self, word: &mut String, depth: usize) {
        while let Some(character) = self.rest.next().filter(|character| *character != '"') {
            match character {
                '\\' => word.push(self.rest.next_if(|next| matches!(next, '"' | '\\' | '$' | '`')).unwrap_or('\\')),
                '$' if depth < DEEPEST && self.rest.peek() == Some(&'(') => {
                    self.rest.next();
                    self.read_substitution(')', word, depth);
                }
                '`' if depth < DEEPEST => self.read_substitution('`', word, depth),
                _ => word.push(character),
            }
        }
    }

    fn read_substitution(&mut self, closer: char, word: &mut String, depth: usize) {
        self.read_until(Some(closer), depth + 1);
        // Stands for the output, which is unknown.
        word.push('_');
    }

    fn finish(&mut self, mut draft: Draft, feeds_next: bool) {
        draft.end_word();
        if !draft.command.words.is_empty() || !draft.command.outputs.is_empty() {
            self.commands.push(Command { feeds_next, ..draft.command });
        }
    }
}
