fn main() {
    let tool = funccall::DynamicTool::builder("ping", "Ping.", true.into(), |_, _| async { Ok(()) });
    tool.build();
}
