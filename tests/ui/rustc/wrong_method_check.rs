use funccall::ToolError;

struct Orders;

#[funccall::toolset(auth)]
impl Orders {
    /// It answers with a `bool`.
    #[tool(check = self.is_mine(id))]
    async fn a(&self, id: u32) {}

    /// There is no such method.
    #[tool(check = self.own(id))]
    async fn b(&self, id: u32) {}

    /// The parameter has another type.
    #[tool(check = self.owns(id))]
    async fn c(&self, id: String) {}

    /// There is no such field.
    #[tool(check = self.owns(pair.2))]
    async fn d(&self, pair: (u32, u32)) {}

    fn is_mine(&self, _: &u32) -> bool {
        false
    }

    async fn owns(&self, _: &u32) -> Result<(), ToolError> {
        Ok(())
    }
}

fn main() {}
