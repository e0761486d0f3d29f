//! The approvers' pages.

pub mod action_page;
mod approval_view;
mod arguments;
mod changes;
mod facts;
mod folded;
pub mod list_page;
pub mod review_page;
mod tally;
