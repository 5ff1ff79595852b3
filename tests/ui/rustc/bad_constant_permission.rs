use funccall::tool;

const BLANK: &str = " ";
const NUMBER: u8 = 1;

/// A tool.
#[tool(auth = BLANK)]
async fn tool_a() {}

/// A tool.
#[tool(auth = NUMBER)]
async fn tool_b() {}

fn main() {}
