use funccall::tool;

/// A tool.
#[tool(auth, timeout = "soon")]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, timeout = "0s")]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, timeout = 2)]
async fn tool_c(id: u32) {}

/// A tool.
#[tool(auth, timeout("2s"))]
async fn tool_d(id: u32) {}

fn main() {}
