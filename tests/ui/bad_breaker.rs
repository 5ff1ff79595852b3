use funccall::tool;

/// A tool.
#[tool(auth, breaker)]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, breaker(failures = 5, open = "30s"))]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, breaker(failures = 0, per = tool))]
async fn tool_c(id: u32) {}

/// A tool.
#[tool(auth, breaker(open = "soon", per = tool))]
async fn tool_d(id: u32) {}

fn main() {}
