use std::collections::HashMap;

use rig::tool::{ErasedTool, PortableTool, ToolContext, ToolExecutionError, ToolResult, ToolSet};

use crate::common::*;

pub struct Tools {
    set: ToolSet,
    erased: HashMap<&'static str, Box<dyn ErasedTool>>,
    context: ToolContext,
}

impl Tools {
    pub fn new() -> Self {
        let (mut set, mut erased) = (ToolSet::default(), HashMap::<_, Box<dyn ErasedTool>>::new());
        macro_rules! add {
            ($($name:ident)*) => {$({
                struct Refund;

                impl PortableTool for Refund {
                    const NAME: &'static str = stringify!($name);
                    type Args = Order;
                    // Any other result is made into a `Value` first.
                    type Output = String;
                    type Error = ToolExecutionError;

                    fn description(&self) -> String {
                        "Refund an order.".into()
                    }

                    fn parameters(&self) -> serde_json::Value {
                        schemars::schema_for!(Order).to_value()
                    }

                    async fn call(&self, order: Order) -> Result<String, Self::Error> {
                        Ok(serde_json::to_string(&work(order)).unwrap())
                    }
                }
                set.add_tool(Refund);
                erased.insert(stringify!($name), Box::new(Refund));
            })*};
        }
        hundred!(add);
        Self { set, erased, context: ToolContext::default() }
    }

    /// `ToolSet::execute` would first copy the tool, and its schema with it.
    pub async fn call(&mut self, name: &str, text: &str) -> String {
        rendered(self.set.get(name).unwrap().execute(text.into(), &mut self.context).await)
    }

    /// Leaves out rig's registry and its dispatch.
    pub async fn call_erased(&mut self, name: &str, text: &str) -> String {
        rendered(self.erased[name].execute(text.into(), &mut self.context).await)
    }
}

fn rendered(result: ToolResult) -> String {
    result.output().render()
}
