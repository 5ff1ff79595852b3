//! The console, through its pages and forms.
#![cfg(all(feature = "console", feature = "sqlite"))]

mod access;
mod actions;
mod activity;
#[cfg(unix)]
mod browser;
#[cfg(unix)]
#[path = "../common/chromium.rs"]
mod chromium;
#[path = "../common/mod.rs"]
mod common;
mod mistakes;
mod site;
mod text;
