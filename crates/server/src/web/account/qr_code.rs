//! A link as a QR code, for a page's script to put into an SVG element.

use std::fmt::Write;

use qrcodegen::QrCodeEcc;
use serde::Serialize;

/// The blank border that a reader needs, in modules.
const QUIET_ZONE: i32 = 4;

#[derive(Serialize)]
pub struct QrCode {
    /// The side of its square, with the border.
    size: i32,
    /// The dark modules, as an SVG path.
    path: String,
}

impl QrCode {
    /// `None` for a text that is too long for one.
    pub fn of(text: &str) -> Option<Self> {
        let code = qrcodegen::QrCode::encode_text(text, QrCodeEcc::Medium).ok()?;
        let mut path = String::new();
        for y in 0..code.size() {
            for x in (0..code.size()).filter(|x| code.get_module(*x, y)) {
                let _ = write!(path, "M{} {}h1v1h-1z", x + QUIET_ZONE, y + QUIET_ZONE);
            }
        }
        Some(Self { size: code.size() + 2 * QUIET_ZONE, path })
    }
}
