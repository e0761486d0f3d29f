//! Reading the words of a command or a statement.

/// Whether `word` is among `choices`, whatever its case.
pub(super) fn is_one_of(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|choice| word.eq_ignore_ascii_case(choice))
}

/// Whether a command has one of the short options `letters`, alone or bundled, or the option `--long`.
pub(super) fn has_option(arguments: &[&str], letters: &str, long: &str) -> bool {
    arguments.iter().take_while(|argument| **argument != "--").any(|argument| match argument.strip_prefix("--") {
        // GNU tools and git take the start of a long option for the whole.
        Some(name) => long.starts_with(name),
        None => argument.strip_prefix('-').is_some_and(|bundle| bundle.chars().any(|letter| letters.contains(letter))),
    })
}

/// What follows a command's leading options, of which those in `with_value` take the next word too.
pub(super) fn after_options<'a, 'b>(mut arguments: &'a [&'b str], with_value: &[&str]) -> &'a [&'b str] {
    while let Some(option) = arguments.first().filter(|argument| argument.starts_with('-')) {
        let width = if with_value.contains(option) { 2 } else { 1 };
        arguments = arguments.get(width..).unwrap_or_default();
    }
    arguments
}
