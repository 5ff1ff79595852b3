use funccall::tool;

/// Refund an order.
#[tool(auth, budget("5/day", cost = euros))]
async fn refund(euros: f64) {}

fn main() {}
