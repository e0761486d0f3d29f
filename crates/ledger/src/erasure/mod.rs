//! Erasing by id, by age and by text.

mod by_age;
mod eraser;
mod matching;
mod order;

pub use self::eraser::Eraser;
pub use self::matching::Matches;
