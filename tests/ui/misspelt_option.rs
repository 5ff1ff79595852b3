use funccall::tool;

/// Refund an order.
#[tool(auht)]
async fn refund(
    /// The order.
    #[secret]
    #[serde(default)]
    order_id: String,
) -> String {
    order_id
}

// The fn is still there, so its callers get no errors of their own.
fn main() {
    drop(refund(String::new()));
}
