use funccall::tool;

/// A tool.
#[tool(public)]
async fn tool_a(caller: &funccall::Caller) {}

/// A tool.
#[tool(public, approval)]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(public, idempotency(key = id, per = tool))]
async fn tool_c(id: u32) {}

fn main() {}
