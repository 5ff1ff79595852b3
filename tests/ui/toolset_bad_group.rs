use funccall::{tool, toolset};

struct Orders;

#[toolset(public)]
impl Orders {
    /// A tool.
    #[tool]
    async fn a(&self) {}

    /// A tool.
    #[tool]
    async fn b(&self) {}
}

#[toolset(auth, retry)]
impl Orders {
    /// A tool.
    #[tool]
    async fn c(&self) {}
}

#[toolset(auth, colour = "red")]
impl Orders {
    /// A tool.
    #[tool]
    async fn d(&self) {}
}

#[toolset(auth = "orders:{id}")]
impl Orders {
    /// A tool.
    #[tool]
    async fn e(&self) {}
}

#[toolset(auth, prefix = "my.orders")]
impl Orders {
    /// A tool.
    #[tool]
    async fn f(&self) {}
}

#[toolset(auth)]
impl Orders {
    /// Not marked.
    pub async fn g(&self) {}
}

#[toolset(auth)]
pub struct NoImpl {}

fn main() {}
