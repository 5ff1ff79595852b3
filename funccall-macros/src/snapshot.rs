//! What the attribute writes, kept as snapshots so that a change to it shows in review.

use proc_macro2::TokenStream;
use quote::quote;

fn expanded(attribute: TokenStream, item: TokenStream) -> String {
    prettyplease::unparse(&syn::parse2(crate::expand_tool(attribute, item)).unwrap())
}

#[test]
fn a_public_tool() {
    let item = quote! {
        /// Add two numbers.
        fn add(a: u8, b: Option<u8>) -> u16 { u16::from(a) + u16::from(b.unwrap_or(0)) }
    };
    insta::assert_snapshot!(expanded(quote!(public, read_only), item));
}

#[test]
fn a_toolset() {
    let attribute = quote!(prefix = "orders", auth = "orders:{name}", tags("orders"));
    let item = quote! {
        impl Orders {
            /// Refund an order.
            #[tool(check = self.owns(caller, refund.order_id), approval(when = refund.cents > self.limit))]
            async fn refund(&self, caller: &Caller, refund: Refund) -> Receipt {
                self.bank.refund(refund).await
            }

            fn owns(&self, caller: &Caller, order_id: &str) -> Result<(), ToolError> { todo!() }
        }
    };
    let file = syn::parse2(crate::toolset::expand(attribute, item)).unwrap();
    insta::assert_snapshot!(prettyplease::unparse(&file));
}

#[test]
fn a_tool_with_every_guard() {
    let attribute = quote! {
        name = "pay_invoice",
        auth(any("pay", "admin")),
        idempotent,
        destructive,
        rate_limit("10/s", burst = 20, per = tenant),
        middleware = freeze_writes,
        check = owns(caller, invoice),
        idempotency(key = invoice, per = tenant, ttl = "30d"),
        approval(when = cents > 10_000, by = "pay:approve", ttl = "1h"),
        concurrency(4, queue = 8),
        budget("50000/day", cost = cents),
        retry(attempts = 5, backoff = "50ms", attempt_timeout = "1s"),
        timeout = "5s"
    };
    let item = quote! {
        /// Pay an invoice.
        async fn pay(
            caller: &Caller,
            State(bank): State<Bank>,
            /// The invoice's number.
            invoice: String,
            #[serde(default)] cents: u64,
            #[secret] pin: String,
        ) -> Result<Receipt, ToolError> {
            bank.pay(caller, invoice, cents, pin).await
        }
    };
    insta::assert_snapshot!(expanded(attribute, item));
}
