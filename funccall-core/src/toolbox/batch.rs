//! The order in which several calls run.

use futures_util::future::join_all;

use crate::{Call, ErrorCode, Guard, Output, ToolError, Toolbox};

/// A call, and the reason why it must not run, if there is one.
pub(super) type Job = (Call, Option<ToolError>);

impl Toolbox {
    /// Runs calls that another client has parsed, and gives one result for each, in order.
    ///
    /// Consecutive `read_only` calls run at once, and every other call runs alone. If there are
    /// more calls than the limit, none runs.
    pub async fn call_all(
        &self,
        calls: impl IntoIterator<Item = Call>,
    ) -> Vec<Result<Output, ToolError>> {
        let calls: Vec<_> = calls.into_iter().collect();
        let limit = self.settings().max_calls;
        let too_many = (calls.len() > limit).then(|| {
            let message =
                format!("There are {} calls at once, and the limit is {limit}.", calls.len());
            ToolError::new(ErrorCode::TooLarge, message).by(Guard::Size)
        });
        let jobs: Vec<_> = calls.into_iter().map(|call| (call, too_many.clone())).collect();
        self.run_in_order(&jobs).await
    }

    pub(super) async fn run_in_order(&self, jobs: &[Job]) -> Vec<Result<Output, ToolError>> {
        let all_at_once = self.settings().parallel_writes;
        let only_reads =
            |(call, _): &Job| self.find(&call.name).is_none_or(|tool| tool.info.is_read_only());
        let groups: Vec<_> =
            jobs.chunk_by(|a, b| all_at_once || (only_reads(a) && only_reads(b))).collect();
        let mut results = Vec::with_capacity(jobs.len());
        for group in groups {
            let running: Vec<_> = group.iter().map(|job| self.run_job(job)).collect();
            results.extend(join_all(running).await);
        }
        results
    }

    async fn run_job(&self, (call, refusal): &Job) -> Result<Output, ToolError> {
        match refusal {
            Some(error) => Err(self.refuse(call, error.clone())),
            None => self.run(call).await,
        }
    }
}
