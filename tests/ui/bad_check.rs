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

/// A tool.
#[tool(auth, check = owns(id.trim()))]
async fn tool_d(id: String) {}

/// A tool.
#[tool(auth, check = owns(id).await)]
async fn tool_e(id: u32) {}

fn main() {}
