use std::borrow::Cow;

use rmcp::handler::server::tool::{ToolCallContext, ToolRouter};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ContentBlock, RequestId};
use rmcp::service::{RequestContext, serve_directly};
use rmcp::{Peer, RoleServer, ServerHandler, tool, tool_router};

use crate::common::*;

pub struct Shop;

impl ServerHandler for Shop {}

macro_rules! routes {
    ($($name:ident)*) => {
        #[tool_router]
        impl Shop {$(
            /// Refund an order. A string is rmcp's cheapest result.
            #[tool]
            async fn $name(&self, Parameters(order): Parameters<Order>) -> String {
                serde_json::to_string(&work(order)).unwrap()
            }
        )*}
    };
}
hundred!(routes);

pub struct Tools(ToolRouter<Shop>, Peer<RoleServer>);

impl Tools {
    pub fn new() -> Self {
        Self::with(Shop::tool_router())
    }

    pub fn with(router: ToolRouter<Shop>) -> Self {
        // The router wants a peer, which no call here uses.
        Self(router, serve_directly(Shop, tokio::io::duplex(1).0, None).peer().clone())
    }

    pub fn list(&self) -> Vec<rmcp::model::Tool> {
        self.0.list_all()
    }

    pub async fn call(&self, name: impl Into<Cow<'static, str>>, text: &str) -> String {
        let params =
            CallToolRequestParams::new(name).with_arguments(serde_json::from_str(text).unwrap());
        let context = ToolCallContext::new(
            &Shop,
            params,
            RequestContext::new(RequestId::Number(1), self.1.clone()),
        );
        let Ok(CallToolResponse::Complete(mut result)) = self.0.call(context).await else {
            panic!("no result")
        };
        let Some(ContentBlock::Text(block)) = result.content.pop() else { panic!("no text") };
        block.text
    }
}
