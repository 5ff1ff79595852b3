struct Orders;

#[funccall::toolset(auth)]
impl Orders {
    /// A tool.
    #[tool]
    async fn a(&mut self) {}

    /// A tool.
    #[tool]
    async fn b(self) {}

    /// A tool.
    #[tool]
    async fn c(self: std::sync::Arc<Self>) {}
}

fn main() {}
