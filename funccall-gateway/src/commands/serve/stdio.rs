//! Serves one desktop client.

use std::sync::Arc;

use funccall::{BoxError, Caller};
use tokio_util::sync::CancellationToken;

use crate::gateway::Gateway;

const PIPE_BYTES: usize = 64 << 10;

pub(super) async fn serve(
    gateway: &Arc<Gateway>,
    user: String,
    stop: &CancellationToken,
) -> Result<(), BoxError> {
    let caller = gateway.users.chosen(&user)?;
    // The session outlasts reloads, which may change the user or remove them.
    let server = super::mcp_server(gateway, move |gateway, _| {
        gateway.users.named(&user).unwrap_or_else(Caller::anonymous)
    });
    // The server drains when its input ends, so a signal ends the input.
    let (mut to_server, input) = tokio::io::duplex(PIPE_BYTES);
    let copy = async move { tokio::io::copy(&mut tokio::io::stdin(), &mut to_server).await };
    tokio::spawn(stop.clone().run_until_cancelled_owned(copy));
    Ok(server.serve_io(&caller, input, tokio::io::stdout()).await?)
}
