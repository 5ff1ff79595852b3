//! Where limits and records are kept. Both default to this process's memory.

mod limits;
mod memory_limits;
mod memory_pending;
mod memory_records;
pub(crate) mod pending;
mod records;

pub(crate) use self::limits::ErasedLimits;
pub use self::limits::{Charge, LimitStore, Verdict};
pub use self::memory_limits::MemoryLimits;
pub use self::memory_records::MemoryRecords;
pub(crate) use self::pending::{ApprovalQuery, Heading, PENDING};
pub(crate) use self::records::ErasedRecords;
pub use self::records::{Overloaded, Record, RecordStore};
