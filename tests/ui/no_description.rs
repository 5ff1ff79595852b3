use funccall::tool;

#[tool(auth)]
async fn refund(order_id: String) -> String {
    order_id
}

fn main() {}
