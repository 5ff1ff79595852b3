use funccall::tool;

/// A tool.
#[tool(auth, idempotency)]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, idempotency(key = id))]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, idempotency(per = caller))]
async fn tool_c(id: u32) {}

/// A tool.
#[tool(auth, budget("5/day"))]
async fn tool_d(id: u32) {}

/// A tool.
#[tool(auth, budget = "5/day")]
async fn tool_e(id: u32) {}

/// A tool.
#[tool(auth, idempotency(key = "id", per = caller))]
async fn tool_f(id: u32) {}

/// A tool.
#[tool(auth, idempotent(key = id, per = caller))]
async fn tool_g(id: u32) {}

fn main() {}
