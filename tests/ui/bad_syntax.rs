use funccall::tool;

/// A tool.
#[tool(auth retry)]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, retry = 3)]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, concurrency = 0)]
async fn tool_c(id: u32) {}

fn main() {}
