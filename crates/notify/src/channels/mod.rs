//! A file for each way of telling someone.

mod email;
mod webhook;
