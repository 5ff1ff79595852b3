use funccall::tool;

/// Refund an order.
#[tool(auth, approval(editable = cents))]
async fn no_list(cents: u64) {}

/// Refund an order.
#[tool(auth, approval(editable()))]
async fn empty(cents: u64) {}

/// Refund an order.
#[tool(auth, approval(editable("cents")))]
async fn quoted(cents: u64) {}

/// Refund an order.
#[tool(auth, approval(editable(cnets)))]
async fn misspelt(cents: u64) {}

/// Refund an order.
#[tool(auth, approval(editable(caller)))]
async fn injected(caller: &funccall::Caller, cents: u64) {}

/// Refund an order.
#[tool(auth, approval(editable(rest)))]
async fn flattened(#[serde(flatten)] rest: std::collections::BTreeMap<String, u64>) {}

/// Refund an order.
#[tool(auth, approval(editable(cents)))]
async fn marked_secret(cents: u64, #[secret] pin: String) {}

/// Refund an order.
#[tool(auth, approval(editable(cents)))]
async fn typed_secret(cents: u64, pin: Option<funccall::Secret<String>>) {}

fn main() {}
