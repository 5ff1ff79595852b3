//! Stores and a sink that log each operation, and fail the ones that a test picks.

use std::sync::{Arc, Mutex};

use funccall::audit::{AuditEvent, AuditSink};
use funccall::store::{
    Charge, LimitStore, MemoryLimits, MemoryRecords, Overloaded, Record, RecordStore, Verdict,
};
use funccall::{BoxError, Registry, RegistryBuilder};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::common::*;

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Read,
    List,
    /// An idempotency record is written in this state.
    WriteKey(String),
    FreeKey,
    /// An approval record is written in this state.
    WriteApproval(String),
    SpendApproval,
    Take,
    GiveBack,
    Audit,
}

impl Operation {
    pub fn key(state: &str) -> Self {
        Self::WriteKey(state.into())
    }

    pub fn approval(state: &str) -> Self {
        Self::WriteApproval(state.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The store says that it has not begun.
    Refused,
    /// It does not happen, and the error does not say so.
    Failed,
    /// It does not happen, and no answer comes.
    Hung,
    /// It happens, and the answer is an error.
    AnswerLost,
    /// It happens, and no answer comes.
    NoAnswer,
    /// It happens at once, and the answer takes this many milliseconds.
    SlowAnswer(u64),
    /// It happens after this many milliseconds, even if nobody waits for it any more.
    Late(u64),
}

type Script = Box<dyn FnMut(&Operation) -> Option<Mishap> + Send>;

#[derive(Default)]
struct Log {
    script: Option<Script>,
    operations: Vec<Operation>,
    mishaps: usize,
    /// Grants, less those that were given back.
    charged: i64,
}

/// Clones share everything. An operation takes a millisecond each way.
#[derive(Clone, Default)]
pub struct Stores {
    records: MemoryRecords,
    limits: MemoryLimits,
    trail: Runs,
    log: Arc<Mutex<Log>>,
}

impl Stores {
    pub fn builder(&self) -> RegistryBuilder {
        let builder = Registry::builder().digest_key([7; 16]);
        builder.record_store(self.clone()).limit_store(self.clone()).audit(self.clone())
    }

    pub fn script(&self, script: impl FnMut(&Operation) -> Option<Mishap> + Send + 'static) {
        self.log.lock().unwrap().script = Some(Box::new(script));
    }

    /// The next such operation meets this mishap.
    pub fn next(&self, operation: Operation, mishap: Mishap) {
        let mut mishap = Some(mishap);
        self.script(move |seen| mishap.take_if(|_| *seen == operation));
    }

    pub fn heal(&self) {
        self.log.lock().unwrap().script = None;
    }

    /// Forgets the operations so far. What they stored stays.
    pub fn clear_log(&self) {
        *self.log.lock().unwrap() = Log::default();
    }

    pub fn operations(&self) -> Vec<Operation> {
        self.log.lock().unwrap().operations.clone()
    }

    pub fn count(&self, operation: &Operation) -> usize {
        self.log.lock().unwrap().operations.iter().filter(|seen| *seen == operation).count()
    }

    pub fn mishaps(&self) -> usize {
        self.log.lock().unwrap().mishaps
    }

    /// How many calls the budgets are charged for.
    pub fn charged(&self) -> i64 {
        self.log.lock().unwrap().charged
    }

    pub fn trail(&self) -> Vec<Value> {
        self.trail.all()
    }

    pub async fn records(&self, state: &str) -> usize {
        self.records.list(state).await.unwrap().len()
    }

    async fn run<T: Send + 'static>(
        &self,
        operation: Operation,
        work: impl Future<Output = Result<T, BoxError>> + Send + 'static,
    ) -> Result<T, BoxError> {
        let mishap = {
            let mut log = self.log.lock().unwrap();
            let mishap = log.script.as_mut().and_then(|script| script(&operation));
            log.mishaps += usize::from(mishap.is_some());
            log.operations.push(operation);
            mishap
        };
        let (there, back) = match mishap {
            Some(Mishap::Refused) => return Err(Overloaded::new("it is full").into()),
            Some(Mishap::Failed) => {
                sleep(ms(2)).await;
                return Err("connection reset".into());
            }
            Some(Mishap::Hung) => return std::future::pending().await,
            Some(Mishap::SlowAnswer(millis)) => (1, millis),
            Some(Mishap::Late(millis)) => (millis, 1),
            Some(Mishap::AnswerLost | Mishap::NoAnswer) | None => (1, 1),
        };
        // As with a server, dropping the future does not call the request back.
        let sent = tokio::spawn(async move {
            sleep(ms(there)).await;
            work.await
        });
        let answer = sent.await?;
        sleep(ms(back)).await;
        match mishap {
            Some(Mishap::AnswerLost) => Err("connection reset".into()),
            Some(Mishap::NoAnswer) => std::future::pending().await,
            _ => answer,
        }
    }
}

impl RecordStore for Stores {
    async fn read(&self, key: &str) -> Result<Option<Record>, BoxError> {
        let (records, key) = (self.records.clone(), key.to_owned());
        self.run(Operation::Read, async move { records.read(&key).await }).await
    }

    async fn replace(
        &self,
        key: &str,
        expected: Option<&str>,
        new: Option<&Record>,
    ) -> Result<bool, BoxError> {
        let operation = match (key.starts_with("approval/"), new) {
            (true, Some(record)) => Operation::approval(record.state()),
            (true, None) => Operation::SpendApproval,
            (false, Some(record)) => Operation::key(record.state()),
            (false, None) => Operation::FreeKey,
        };
        let (records, key) = (self.records.clone(), key.to_owned());
        let (expected, new) = (expected.map(str::to_owned), new.cloned());
        let work = async move { records.replace(&key, expected.as_deref(), new.as_ref()).await };
        self.run(operation, work).await
    }

    async fn list(&self, state: &str) -> Result<Vec<Record>, BoxError> {
        let (records, state) = (self.records.clone(), state.to_owned());
        self.run(Operation::List, async move { records.list(&state).await }).await
    }
}

impl LimitStore for Stores {
    async fn take(&self, charges: &[Charge]) -> Result<Verdict, BoxError> {
        let (stores, charges) = (self.clone(), charges.to_vec());
        let work = async move {
            let verdict = stores.limits.take(&charges).await?;
            stores.log.lock().unwrap().charged += i64::from(verdict == Verdict::Granted);
            Ok(verdict)
        };
        self.run(Operation::Take, work).await
    }

    async fn give_back(&self, charges: &[Charge]) -> Result<(), BoxError> {
        let (stores, charges) = (self.clone(), charges.to_vec());
        let work = async move {
            stores.log.lock().unwrap().charged -= 1;
            stores.limits.give_back(&charges).await
        };
        self.run(Operation::GiveBack, work).await
    }
}

impl AuditSink for Stores {
    async fn record(&self, event: &AuditEvent) -> Result<(), BoxError> {
        let (trail, event) = (self.trail.clone(), json!(event));
        self.run(Operation::Audit, async move { Ok(trail.note(event)) }).await.map(drop)
    }
}
