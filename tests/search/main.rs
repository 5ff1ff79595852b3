//! Finding one tool among many: the ranking, and how each format spells a search and a call.

#[path = "../common/mod.rs"]
mod common;
mod native;
mod ranking;
mod recall;
mod shop;
mod wrapped;
