use funccall::tool;

/// Refund an order.
#[tool(auth, budget("5/day", cost = order_id.into_bytes().len()))]
async fn refund(order_id: String) -> String {
    order_id
}

fn main() {}
