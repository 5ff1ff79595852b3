trait Service {
    async fn refund(&self);
}

struct Orders;

#[funccall::toolset(auth)]
impl Service for Orders {
    /// Refund an order.
    #[tool]
    async fn refund(&self) {}
}

fn main() {}
