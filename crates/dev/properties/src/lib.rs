//! What must hold of each parser on any input. A check panics where it does not, and gives `None` for an input that the
//! parser refused.

pub mod canonical;
pub mod crontab;
pub mod receipt;
pub mod template;
pub mod verifier;

/// Strings together pieces of a format at random. Enough of the results must be accepted, and enough refused.
#[cfg(test)]
fn check_mixtures(check: fn(&[u8]) -> Option<()>, slots: &[&[&str]], rounds: usize) {
    let mut random = fastrand::Rng::with_seed(4);
    let mut accepted = 0;
    for _ in 0..rounds {
        let mut input: Vec<u8> = slots.iter().flat_map(|pieces| pieces[random.usize(..pieces.len())].bytes()).collect();
        if random.u8(..5) == 0 && !input.is_empty() {
            let at = random.usize(..input.len());
            input[at] = random.u8(..128);
        }
        let checked = std::panic::catch_unwind(|| check(&input));
        accepted +=
            usize::from(checked.unwrap_or_else(|_| panic!("on {:?}", String::from_utf8_lossy(&input))).is_some());
    }
    assert!((rounds / 50..rounds * 49 / 50).contains(&accepted), "{accepted} of {rounds} were accepted");
}
