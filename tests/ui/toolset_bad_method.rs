use funccall::{Caller, ToolError};

struct Orders;

fn is_staff(_: &Caller) -> Result<(), ToolError> {
    Ok(())
}

#[funccall::toolset(auth, timeout = "2s", check = is_staff(caller))]
impl Orders {
    /// Not async.
    #[tool]
    fn a(&self, caller: &Caller) {}

    /// No caller.
    #[tool]
    async fn b(&self) {}

    /// No `self` for the check.
    #[tool(check = self.owns(caller))]
    async fn c(caller: &Caller) {}

    /// No `self` for the expression.
    #[tool(approval(when = self.is_strict()))]
    async fn d(caller: &Caller) {}

    /// Middleware has no `self`.
    #[tool(middleware = self.freeze)]
    async fn e(&self, caller: &Caller) {}

    /// Two attributes.
    #[tool(read_only)]
    #[tool(retry)]
    async fn f(&self, caller: &Caller) {}

    /// A group's option.
    #[tool(prefix = "orders")]
    async fn g(&self, caller: &Caller) {}

    /// Tags without a list.
    #[tool(tags = "orders")]
    async fn h(&self, caller: &Caller) {}

    /// Not a fn.
    #[tool]
    const LIMIT: u8 = 1;

    /// No mistake.
    #[tool]
    async fn i(&self, caller: &Caller) {}
}

fn main() {}
