use funccall::tool;

struct Receipt;

/// Refund an order.
#[tool(auth)]
async fn refund() -> Receipt {
    Receipt
}

fn main() {}
