//! The smallest guarded tool.
use funccall::{BoxError, Call, Caller, Registry, tool};

/// Greet someone by name.
#[tool(auth, rate_limit = "10/s", retry, timeout = "2s")]
async fn greet(name: String) -> String {
    format!("Hello, {name}!")
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let registry = Registry::builder().tools(funccall::tools!()).build()?;
    let call = Call::new("greet", r#"{"name":"world"}"#);

    let alice = registry.toolbox(&Caller::new("alice").with_permissions(["greet"]));
    println!("{}", alice.call(call.clone()).await?.text()); // Hello, world!
    let bob = registry.toolbox(&Caller::new("bob"));
    println!("{}", bob.call(call).await.unwrap_err().code()); // forbidden
    Ok(())
}
