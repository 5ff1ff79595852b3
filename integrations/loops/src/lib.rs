//! A complete conversation through each LLM client, with approvals. The manual quotes these files
//! whole, and a test keeps the two alike.
//!
//! In each, `decide` shows a held call to a person, and then approves or rejects it.

pub mod with_async_openai;
pub mod with_genai;
pub mod with_rig;
