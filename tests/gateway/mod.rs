//! The gateway, as a program: its files, its commands and what it serves.
#![cfg(all(unix, feature = "mcp"))]

mod home;
mod init;
mod jobs;
mod mistakes;
mod official;
mod pins;
mod reload;
mod rest;
mod rules;
mod serving;
mod shop;
