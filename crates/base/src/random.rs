//! Secrets and nonces. The state machine draws none itself.

use crate::keys::base64url;

#[expect(clippy::expect_used, reason = "with no source of randomness, nothing that the gate does is safe")]
pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives no random bytes");
    bytes
}

/// The prefix says what it is, to people and to secret scanners.
pub fn secret(prefix: &str) -> String {
    format!("{prefix}{}", base64url(bytes::<32>()))
}
