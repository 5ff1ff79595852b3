use futures_util::future::BoxFuture;

use crate::{BoxError, ToolInfo};

/// Orders tools by how well they fit a query, with an embedding model for instance.
///
/// It is shown only tools that the caller may use. If it fails or passes the registry's
/// `store_timeout`, the search is `Unavailable`.
///
/// ```
/// use funccall::{BoxError, Ranker, ToolInfo};
///
/// struct ByName;
///
/// impl Ranker for ByName {
///     async fn rank(&self, query: &str, tools: &[&ToolInfo]) -> Result<Vec<usize>, BoxError> {
///         Ok((0..tools.len()).filter(|at| tools[*at].name().contains(query)).collect())
///     }
/// }
/// ```
pub trait Ranker: Send + Sync + 'static {
    /// Positions in `tools`, the best first. Leave out those that do not fit at all.
    fn rank(
        &self,
        query: &str,
        tools: &[&ToolInfo],
    ) -> impl Future<Output = Result<Vec<usize>, BoxError>> + Send;
}

pub(crate) trait ErasedRanker: Send + Sync {
    fn order<'a>(
        &'a self,
        query: &'a str,
        tools: &'a [&ToolInfo],
    ) -> BoxFuture<'a, Result<Vec<usize>, BoxError>>;
}

impl<R: Ranker> ErasedRanker for R {
    fn order<'a>(
        &'a self,
        query: &'a str,
        tools: &'a [&ToolInfo],
    ) -> BoxFuture<'a, Result<Vec<usize>, BoxError>> {
        Box::pin(async move {
            let positions = self.rank(query, tools).await?;
            match positions.iter().find(|position| **position >= tools.len()) {
                Some(wrong) => {
                    Err(format!("it chose number {wrong} of {} tools", tools.len()).into())
                }
                None => Ok(positions),
            }
        })
    }
}
