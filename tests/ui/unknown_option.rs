use funccall::tool;

/// A tool.
#[tool(auth, sandbox)]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, retry(tries = 2))]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, "fast")]
async fn tool_c(id: u32) {}

fn main() {}
