use funccall::tool;

/// Refund an order.
#[tool(auth)]
async fn refund(order_id: String) -> String {
    order_id
}

fn main() {
    let _ = refund(String::new());
}
