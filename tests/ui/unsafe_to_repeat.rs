use funccall::tool;

/// A tool.
#[tool(auth, read_only, destructive)]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, destructive, retry)]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, retry(attempt_timeout = "1s"))]
async fn tool_c(id: u32) {}

fn main() {}
