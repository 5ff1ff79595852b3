//! Tells the breaker how a call ended, even if the call is dropped or panics.

use tokio::time::Instant;

use super::Run;
use super::state::Effect;
use crate::guards::breaker::{Health, Pass};
use crate::{ErrorCode, Output, ToolError};

pub(super) struct Watched<'a> {
    run: Run<'a>,
    pass: Option<Pass<'a>>,
}

impl<'a> Watched<'a> {
    /// The breaker's step.
    pub(super) fn admit(run: Run<'a>) -> Result<Self, ToolError> {
        let pass = run.tool.guards.breaker.admit(run.call(), own_deadline(run))?;
        Ok(Self { run, pass })
    }

    pub(super) fn ended(mut self, result: &Result<Output, ToolError>) {
        let Some(pass) = self.pass.take() else { return };
        let body = self.run.body();
        pass.end(match result {
            _ if !body.has_started() => Health::NotShown,
            Ok(_) => Health::Answered,
            Err(error) => match error.code() {
                ErrorCode::Internal => Health::Faulty,
                ErrorCode::Timeout if self.run.is_late() => self.when_stopped(),
                _ if error.is_transient() => Health::Down,
                _ if body.effect() == Effect::Unknown => Health::Down,
                _ => Health::Answered,
            },
        });
    }

    /// Only the tool's own timeout counts. A caller who leaves, or sets a short deadline, must not
    /// be able to open the breaker.
    fn when_stopped(&self) -> Health {
        let own = own_deadline(self.run).filter(|own| Some(*own) == self.run.context.due());
        if own.is_some_and(|own| own <= Instant::now()) { Health::Down } else { Health::NotShown }
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        let Some(pass) = self.pass.take() else { return };
        pass.end(if !self.run.body().has_started() {
            Health::NotShown
        } else if std::thread::panicking() {
            Health::Faulty
        } else {
            self.when_stopped()
        });
    }
}

fn own_deadline(run: Run<'_>) -> Option<Instant> {
    run.tool.guards.timeout.deadline(run.context.arrived(), None)
}
