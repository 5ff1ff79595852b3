struct Orders;

#[funccall::toolset(prefix = "orders")]
impl Orders {
    /// Refund an order.
    #[tool(timeout = "2s")]
    async fn refund(&self, #[secret] pin: u32) {}

    /// Look an order up.
    #[tool(auth, direct)]
    async fn status(&self) {}

    fn helper(&self) {}
}

// The one mistake leaves every method there to call.
fn main() {
    Orders.helper();
    let _ = (Orders.refund(1), Orders.status());
}
