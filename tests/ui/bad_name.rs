use funccall::tool;

/// A tool.
#[tool(auth, name = "orders.refund")]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth)]
async fn größe() {}

fn main() {}
