//! Private keys, and tokens that are known by their shape or by where they stand.

use std::ops::RangeInclusive;

use super::words::is_one_of;

const SHORTEST_SECRET: usize = 20;

/// The prefixes of each kind of token, and how many characters follow them.
const TOKEN_SHAPES: &[(&[&str], RangeInclusive<usize>)] = &[
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 36..=255),
    (&["glpat-"], 20..=255),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], 20..=255),
    (&["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], 20..=255),
    (&["sk-"], 32..=255),
    (&["AIza"], 35..=35),
    (&["GOCSPX-"], 28..=28),
    (&["npm_", "hf_"], 34..=36),
    (&["kt_"], 43..=43),
];

pub(super) fn has_private_key(text: &str) -> bool {
    const LONGEST_LABEL: usize = 40;
    let opens_key = |after: &str| {
        let label = after.bytes().take(LONGEST_LABEL).take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b' ');
        after
            .split_at_checked(label.count())
            .is_some_and(|(label, rest)| label.contains("PRIVATE KEY") && rest.starts_with("----"))
    };
    text.len() >= SHORTEST_SECRET
        && (text.contains("PuTTY-User-Key-File-")
            || (text.contains("----") && text.split("BEGIN ").skip(1).any(opens_key)))
}

pub(super) fn has_token(text: &str) -> bool {
    text.len() >= SHORTEST_SECRET && (has_shaped_token(text) || has_labelled_token(text) || has_url_password(text))
}

/// A long word of letters and digits after a label, as in `Bearer …` or `api_key = …`.
fn has_labelled_token(text: &str) -> bool {
    const LABELS: &[&str] =
        &["bearer", "api_key", "apikey", "x-api-key", "access_token", "client_secret", "aws_secret_access_key"];
    let ends_word = |character: char| !character.is_ascii_alphanumeric() && !matches!(character, '_' | '-' | '/' | '+');
    let mut label = "";
    text.split(ends_word).filter(|word| !word.is_empty()).any(|word| {
        let is_secret = word.len() >= SHORTEST_SECRET
            && is_one_of(label, LABELS)
            && word.split(['-', '_']).any(|part| part.len() >= 10 && has_letter_and_digit(part));
        label = word;
        is_secret
    })
}

/// A password in a URL, but not a stand-in such as `password` or `${DB_PASS_1}`.
fn has_url_password(text: &str) -> bool {
    memchr::memchr(b'@', text.as_bytes()).is_some()
        && text.split("://").skip(1).any(|rest| {
            let authority = rest.split(['/', '?', ' ', '\n', '"', ',']).next().unwrap_or_default();
            authority.rsplit_once('@').and_then(|(user, _)| user.split_once(':')).is_some_and(|(_, password)| {
                password.len() >= 8 && has_letter_and_digit(password) && !password.starts_with(['$', '{', '<'])
            })
        })
}

fn has_letter_and_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_alphabetic()) && word.bytes().any(|byte| byte.is_ascii_digit())
}

fn has_shaped_token(text: &str) -> bool {
    let ends_word = |character: char| !character.is_ascii_alphanumeric() && !matches!(character, '_' | '-' | '.');
    text.split(ends_word)
        .filter(|word| word.len() >= SHORTEST_SECRET)
        .any(|word| has_jwt(word) || word.split('.').any(is_token))
}

fn is_token(word: &str) -> bool {
    if let Some(body) = word.strip_prefix("AKIA").or_else(|| word.strip_prefix("ASIA")) {
        return body.len() == 16 && body.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    }
    TOKEN_SHAPES.iter().any(|(prefixes, lengths)| {
        let mut bodies = prefixes.iter().filter_map(|prefix| word.strip_prefix(*prefix));
        bodies.any(|body| lengths.contains(&body.len()) && looks_random(body))
    })
}

/// Tells a token from a long name such as `sk-learn-model-selection-for-beginners`, and from a row of x's.
fn looks_random(body: &str) -> bool {
    body.bytes().any(|byte| byte.is_ascii_uppercase())
        || body.split(['-', '_']).any(|part| part.len() >= 10 && part.bytes().any(|byte| byte.is_ascii_digit()))
}

/// A header and claims that are both JSON objects in base64url, and then a signature.
fn has_jwt(word: &str) -> bool {
    let parts = || word.split('.');
    parts().zip(parts().skip(1)).zip(parts().skip(2)).any(|((header, claims), signature)| {
        header.starts_with("eyJ") && claims.starts_with("eyJ") && signature.len() >= 16
    })
}
