//! Each provider's format: exports, replies, streams and results.

#[path = "../common/mod.rs"]
mod common;
mod exports;
mod hermes;
mod oracles;
mod replies;
mod results;
mod shapes;
mod streams;
