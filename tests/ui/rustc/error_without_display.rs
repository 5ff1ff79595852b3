use funccall::tool;

struct Problem;

/// Refund an order.
#[tool(auth)]
async fn refund() -> Result<u8, Problem> {
    Err(Problem)
}

fn main() {}
