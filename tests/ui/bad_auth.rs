use funccall::tool;

/// A tool.
#[tool(auth("admin"))]
async fn tool_a(id: u32) {}

/// A tool.
#[tool(auth(all()))]
async fn tool_b(id: u32) {}

/// A tool.
#[tool(auth = "")]
async fn tool_c(id: u32) {}

/// A tool.
#[tool(auth = admin)]
async fn tool_d(id: u32) {}

/// A tool.
#[tool(auth(signed_in, "a"))]
async fn tool_e(id: u32) {}

/// A tool.
#[tool(public = false)]
async fn tool_f(id: u32) {}

fn main() {}
