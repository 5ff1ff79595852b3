//! The console, through its pages and forms.
#![cfg(all(feature = "console", feature = "sqlite"))]

mod access;
mod actions;
mod activity;
#[cfg(unix)]
mod browser;
mod calls;
mod edits;
mod mistakes;
mod results;
mod search;
mod sign_in;
mod site;
mod switches;
mod text;
