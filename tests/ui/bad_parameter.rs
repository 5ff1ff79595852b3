use funccall::tool;

/// A tool.
#[tool(auth)]
async fn tool_a(note: Option<&str>) {}

/// A tool.
#[tool(auth)]
async fn tool_b(tags: &[&str]) {}

/// A tool.
#[tool(auth)]
async fn tool_c(file: &std::fs::File) {}

/// A tool.
#[tool(auth)]
async fn tool_d(caller: funccall::Caller) {}

/// A tool.
#[tool(auth)]
async fn tool_e((x, y): (u8, u8)) {}

/// A tool.
#[tool(auth)]
async fn tool_f(#[secret] caller: &funccall::Caller) {}

/// A tool.
#[tool(auth)]
async fn tool_g(#[secret] #[serde(flatten)] all: ()) {}

/// A tool.
#[tool(auth)]
async fn tool_h(#[serde(flatten)] all: funccall::Secret<()>) {}

/// A tool.
#[tool(auth)]
async fn tool_i(#[serde(flatten)] all: Option<()>) {}

fn main() {}
