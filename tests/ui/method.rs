use funccall::tool;

struct Shop;

impl Shop {
    /// Refund an order.
    #[tool(auth)]
    async fn refund(&self) {}
}

fn main() {}
