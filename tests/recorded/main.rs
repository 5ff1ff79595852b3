//! Public recordings of real calls and replies, which are kept beside the checkout.

mod bfcl;
#[path = "../common/mod.rs"]
mod common;
mod responses;
mod tau_bench;
