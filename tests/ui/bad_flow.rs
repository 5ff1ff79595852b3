use funccall::{Context, tool};

/// Half a label.
#[tool(auth, read_only, flow(result = untrusted))]
async fn no_sink() {}

/// The other half.
#[tool(auth, flow(sink = always))]
async fn no_result() {}

/// No label at all.
#[tool(auth, flow)]
async fn bare() {}

/// A misspelt parameter.
#[tool(auth, flow(result = trusted, sink(except(bdoy))))]
async fn unknown(to: String, body: String) {}

/// A parameter in quotes.
#[tool(auth, flow(result = trusted, sink(except("body"))))]
async fn quoted(body: String) {}

/// A parameter that the model does not send.
#[tool(auth, flow(result = trusted, sink(except(context))))]
async fn injected(context: &Context) {}

/// A flattened parameter.
#[tool(auth, flow(result = trusted, sink(except(mail))))]
async fn flattened(#[serde(flatten)] mail: std::collections::BTreeMap<String, String>) {}

/// A write that claims to send nothing.
#[tool(auth, flow(result = trusted, sink = never))]
async fn write() {}

/// A deletion that is not always held.
#[tool(auth, destructive, flow(result = trusted, sink(except())))]
async fn delete(id: String) {}

/// A sink of no known kind.
#[tool(auth, flow(result = trusted, sink = except(body)))]
async fn misspelt(body: String) {}

struct Mail;

#[funccall::toolset(auth)]
impl Mail {
    /// Labelled.
    #[tool(read_only, flow(result = untrusted, sink = never))]
    async fn read(&self) {}

    /// Forgotten.
    #[tool]
    async fn send(&self) {}
}

fn main() {}
