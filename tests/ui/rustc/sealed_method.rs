struct Orders;

#[funccall::toolset(auth)]
impl Orders {
    /// Refund an order.
    #[tool]
    pub async fn refund(&self) {}

    /// Cancel an order.
    #[tool]
    async fn cancel(&self) {
        self.refund().await;
    }
}

fn main() {
    let _ = Orders.cancel();
}
