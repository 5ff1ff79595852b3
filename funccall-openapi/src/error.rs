/// Why an [`Api`](crate::Api) cannot be built, or one of its operations cannot be a tool.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ApiError(pub(crate) String);
