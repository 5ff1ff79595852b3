//! Records and the audit trail in a file, for the processes of one machine.

mod audit;
mod pool;
mod records;

pub use self::audit::SqliteAudit;
pub use self::records::SqliteRecords;
