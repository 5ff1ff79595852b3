//! Idempotency and approval records in PostgreSQL, for any number of machines.

mod address;
mod connection;
mod options;
mod password_file;
mod pool;
mod queue;
mod records;
mod tls;
mod verifier;

pub use self::options::PostgresOptions;
pub use self::records::PostgresRecords;
pub use self::tls::Tls;
