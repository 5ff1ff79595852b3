use funccall::tool;

/// A tool.
#[tool(auth, rate_limit = "10/x")]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth, rate_limit = "0/s")]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth, rate_limit = 10)]
async fn tool_c(id: u32) {}

/// A tool.
#[tool(auth, rate_limit("1/s", burst = 0))]
async fn tool_d(id: u32) {}

/// A tool.
#[tool(auth, rate_limit("1/s", per = user))]
async fn tool_e(id: u32) {}

fn main() {}
