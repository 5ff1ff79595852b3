use funccall::tool;

struct Pool;

/// Refund an order.
#[tool(auth)]
async fn refund(_pool: funccall::State<Pool>) {}

fn main() {}
