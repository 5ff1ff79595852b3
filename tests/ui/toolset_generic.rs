struct Orders<Db>(Db);

#[funccall::toolset(auth)]
impl<Db> Orders<Db> {
    /// A tool.
    #[tool]
    async fn a(&self) {}

    /// A tool.
    #[tool]
    async fn b(&self) {}
}

struct View<'a>(&'a str);

#[funccall::toolset(auth)]
impl View<'_> {
    /// A tool.
    #[tool]
    async fn a(&self) {}
}

fn main() {}
