//! Idempotency and approval records in a file, for the processes of one machine.

mod pool;
mod records;

pub use self::records::SqliteRecords;
