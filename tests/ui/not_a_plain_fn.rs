use funccall::tool;

/// A tool.
#[tool(auth)]
async fn tool_a<T>(id: T) {}

/// A tool.
#[tool(auth)]
async fn tool_b(id: impl ToString) {}

/// A tool.
#[tool(auth)]
async fn tool_c() -> impl ToString {
    1
}

/// A tool.
#[tool(auth)]
unsafe fn tool_d() {}

/// A tool.
#[tool(auth)]
struct Refund;

fn main() {}
