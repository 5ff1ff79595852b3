#[async_trait::async_trait]
trait Service {
    async fn refund(&self, pin: u32);
    async fn status(&self);
}

struct Orders;

#[async_trait::async_trait]
#[funccall::toolset(auth)]
impl Service for Orders {
    /// Refund an order.
    #[tool(direct)]
    async fn refund(&self, #[secret] pin: u32) {}

    /// Look an order up.
    #[tool(direct)]
    async fn status(&self) {}
}

fn main() {}
