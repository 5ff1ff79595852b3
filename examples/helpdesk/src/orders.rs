//! The service that the app already had. The attributes are all that make it a model's tools.

use funccall::{Caller, ToolError};
use serde::Serialize;
use sqlx::{Row, SqlitePool};

#[derive(Clone)]
pub struct Orders {
    pub db: SqlitePool,
}

#[derive(Serialize)]
pub struct Order {
    id: String,
    item: String,
    paid_cents: u32,
    refunded_cents: u32,
}

// The group's `check` holds for every tool below, and for any that is added later.
#[funccall::toolset(
    prefix = "orders",
    auth = "orders:{name}",
    check = self.owns(caller, order_id),
    timeout = "10s"
)]
impl Orders {
    /// Look up one of the user's orders.
    #[tool(read_only, direct)] // `direct`, because `GET /orders/{id}` calls it too
    pub async fn status(
        &self,
        caller: &Caller,
        /// The order's id, such as "A-1".
        order_id: &str,
    ) -> Result<Order, ToolError> {
        let query = sqlx::query("SELECT * FROM orders WHERE id = ?").bind(order_id);
        let row = query.fetch_one(&self.db).await.map_err(ToolError::transient)?;
        Ok(Order {
            id: row.get("id"),
            item: row.get("item"),
            paid_cents: row.get("paid_cents"),
            refunded_cents: row.get("refunded_cents"),
        })
    }

    /// Refund part or all of one of the user's orders.
    #[tool(
        rate_limit = "20/day",
        idempotency(key = (order_id, cents), per = caller),
        approval(when = cents > 5_000, by = "refunds:approve", editable(cents)),
        budget("30000/day", cost = cents)
    )]
    async fn refund(
        &self,
        caller: &Caller,
        /// The order's id, such as "A-1".
        order_id: &str,
        /// The amount, in cents.
        #[schemars(range(min = 1, max = 30_000))]
        cents: u32,
    ) -> Result<String, ToolError> {
        // One statement, so that two refunds at once cannot both take what is left.
        let update = sqlx::query(
            "UPDATE orders SET refunded_cents = refunded_cents + ?1
             WHERE id = ?2 AND refunded_cents + ?1 <= paid_cents",
        );
        let done = update.bind(cents).bind(order_id).execute(&self.db).await;
        if done.map_err(ToolError::internal)?.rows_affected() == 0 {
            return Err(ToolError::failed("That is more than is left to refund on this order."));
        }
        Ok(format!("Refunded {cents} cents of {order_id}."))
    }

    /// Gives one answer for another's order and for none, so nobody learns which orders exist.
    pub async fn owns(&self, caller: &Caller, order_id: &str) -> Result<(), ToolError> {
        let query = sqlx::query("SELECT 1 FROM orders WHERE id = ? AND owner = ?");
        let found = query.bind(order_id).bind(caller.id()).fetch_optional(&self.db).await;
        match found.map_err(ToolError::transient)? {
            Some(_) => Ok(()),
            None => Err(ToolError::forbidden("The user has no such order.")),
        }
    }
}
