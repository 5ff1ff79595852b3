use funccall::tool;

/// A tool.
#[tool(auth, check = owns)]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, check = owns(&id))]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, check = owns(order))]
async fn tool_c(id: u32) {}

fn main() {}
