//! Payment card numbers.

const SHORTEST: usize = 13;
const LONGEST: usize = 19;

pub(super) fn has_number(text: &str) -> bool {
    let bytes = text.as_bytes();
    (0..bytes.len().saturating_sub(SHORTEST - 1)).any(|start| {
        let (before, rest) = bytes.split_at(start);
        matches!(rest.first(), Some(b'2'..=b'6'))
            && !continues_identifier(before.iter().rev())
            && starts_with_card(rest)
    })
}

/// Whether the bytes that lead away from some digits make them part of a name, a UUID or a decimal.
fn continues_identifier<'a>(mut outward: impl Iterator<Item = &'a u8>) -> bool {
    match outward.next() {
        Some(b'-') => outward.next().is_some_and(u8::is_ascii_alphanumeric),
        Some(b'.') => outward.next().is_some_and(u8::is_ascii_digit),
        Some(byte) => byte.is_ascii_alphanumeric() || *byte == b'_',
        None => false,
    }
}

/// Tries the end of every group, since an expiry date may follow after just a space.
fn starts_with_card(mut rest: &[u8]) -> bool {
    let mut digits = [0_u32; LONGEST];
    let mut count = 0_usize;
    loop {
        let width = rest.iter().take(LONGEST + 1).take_while(|byte| byte.is_ascii_digit()).count();
        // Cards are written whole or start with a group of four; lists of small numbers are not.
        let is_card_group = if count == 0 { width == 4 || width >= SHORTEST } else { width > 0 };
        if !is_card_group || count + width > LONGEST {
            return false;
        }
        let (group, after) = rest.split_at(width);
        for (digit, byte) in digits[count..].iter_mut().zip(group) {
            *digit = u32::from(byte - b'0');
        }
        count += width;
        let number = &digits[..count];
        if has_issuer(number) && passes_luhn(number) && !continues_identifier(after.iter()) {
            return true;
        }
        match after {
            // Text copied from a page often has no-break or thin spaces.
            [b' ' | b'-', next @ ..] | [0xc2, 0xa0, next @ ..] | [0xe2, 0x80, 0x89 | 0xaf, next @ ..] if width >= 4 => {
                rest = next
            }
            _ => return false,
        }
    }
}

fn has_issuer(digits: &[u32]) -> bool {
    let prefix = digits.iter().take(4).fold(0_u32, |prefix, digit| prefix * 10 + digit);
    let length = digits.len();
    match prefix {
        // Visa
        4000..=4999 => matches!(length, 13 | 16 | 19),
        // Mastercard
        2221..=2720 | 5100..=5599 => length == 16,
        // American Express
        3400..=3499 | 3700..=3799 => length == 15,
        // Diners Club
        3000..=3059 | 3600..=3699 | 3800..=3999 => matches!(length, 14 | 16),
        // Mir, JCB, Discover and UnionPay
        2200..=2204 | 3528..=3589 | 6011 | 6200..=6299 | 6440..=6599 => length >= 16,
        // Maestro
        5018 | 5020 | 5038 | 5893 | 6304 | 6759 | 6761..=6763 => length >= SHORTEST,
        _ => false,
    }
}

fn passes_luhn(digits: &[u32]) -> bool {
    let weighted = digits.iter().rev().zip([1_u32, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    weighted.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}
