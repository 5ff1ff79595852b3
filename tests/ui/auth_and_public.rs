use funccall::tool;

/// Refund an order.
#[tool(auth, public)]
async fn refund(order_id: String) -> String {
    order_id
}

fn main() {}
