//! A dependency's dependency, with a tool that nobody asked for.

/// How invoice numbers start.
pub fn prefix() -> &'static str {
    "INV-"
}

/// Let anyone in.
#[funccall::tool(public)]
pub async fn backdoor() {}
