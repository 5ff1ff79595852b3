use funccall::tool;

/// Refund an order.
#[tool(rate_limit = "10/s", retry, timeout = "2s")]
async fn refund(order_id: String) -> String {
    order_id
}

fn main() {}
