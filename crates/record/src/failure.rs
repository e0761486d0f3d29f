/// Why a record does not verify. `code` is from Provetrail's registry, or starts with `keyturn.`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{code}: {detail}")]
pub struct Failure {
    pub code: &'static str,
    pub detail: String,
}

impl Failure {
    pub(crate) fn new(code: &'static str, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into() }
    }

    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        Self { detail: format!("{place}: {}", self.detail), ..self }
    }

    /// The registry gives every fault in a container one code.
    pub(crate) fn coded(self, code: &'static str) -> Self {
        Self { code, ..self }
    }
}

pub(crate) fn require(holds: bool, code: &'static str, detail: &str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::new(code, detail)) }
}
