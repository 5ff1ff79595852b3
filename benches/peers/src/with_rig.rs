use rig::tool::{PortableTool, ToolContext, ToolExecutionError, ToolSet};

use crate::common::*;

pub struct Tools(ToolSet, ToolContext);

impl Tools {
    pub fn new() -> Self {
        let mut set = ToolSet::default();
        macro_rules! add {
            ($($name:ident)*) => {$({
                struct Refund;

                impl PortableTool for Refund {
                    const NAME: &'static str = stringify!($name);
                    type Args = Order;
                    type Output = Receipt;
                    type Error = ToolExecutionError;

                    fn description(&self) -> String {
                        "Refund an order.".into()
                    }

                    fn parameters(&self) -> serde_json::Value {
                        schemars::schema_for!(Order).to_value()
                    }

                    async fn call(&self, order: Order) -> Result<Receipt, Self::Error> {
                        Ok(work(order))
                    }
                }
                set.add_tool(Refund);
            })*};
        }
        hundred!(add);
        Self(set, ToolContext::default())
    }

    pub async fn call(&mut self, name: &str, text: &str) -> String {
        self.0.execute(name, text, &mut self.1).await.output().render()
    }
}
