use funccall::tool;

/// A tool.
#[tool(auth = "a", auth = "b")]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, timeout = "1s", r#timeout = "2s")]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, retry(attempts = 1, attempts = 2))]
async fn tool_c(id: u32) {}

fn main() {}
