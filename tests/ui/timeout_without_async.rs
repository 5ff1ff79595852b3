use funccall::tool;

/// Refund an order.
#[tool(auth, timeout = "2s")]
fn refund() {}

fn main() {}
