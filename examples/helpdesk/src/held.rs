//! Runs the calls that a person has decided.
//!
//! ```text
//!   held --a person decides--> sent again --it ran, or was refused for good--> forgotten
//!                               |     ^
//!                               +-----+  "try later": it stays, and the next sweep sends it
//! ```
//!
//! A request that expires undecided is sent again too, which puts it back before a supervisor.

use crate::conversation::Conversation;
use crate::error::Error;
use crate::model::FORMAT;
use crate::{App, chat, users};

/// Sends each of a user's decided calls again, and lets the model tell them what came of it.
///
/// A failure is only logged: the decision stands, and the next sweep finds a call that is still held.
pub async fn resume(app: &App, user_id: &str) {
    if let Err(error) = try_resume(app, user_id).await {
        tracing::error!(?error, ?user_id, "could not resume");
    }
}

async fn try_resume(app: &App, user_id: &str) -> Result<(), Error> {
    let _lock = app.locks.lock(user_id).await;
    let mut conversation = Conversation::load(&app.db, user_id).await?;
    // As the customer, never as the approver: their permissions and ownership are checked again.
    let toolbox = app.registry.toolbox(&users::caller(&app.db, user_id).await?);

    let mut decided = conversation.held.clone();
    for waiting in app.registry.approvals().await? {
        decided.remove(waiting.id());
    }

    let mut has_news = false;
    for (id, call) in decided {
        let turn = toolbox.resume(FORMAT, &call).await.map_err(|e| Error::Internal(e.into()))?;
        if turn.is_postponed() {
            continue;
        }
        conversation.held.remove(&id);
        conversation.add(&turn);
        conversation.save(&app.db).await?;
        has_news = true;
    }
    if has_news {
        chat::answer(app, &toolbox, &mut conversation).await?;
    }
    Ok(())
}

/// Resumes for every user: calls that had to wait, and those that a restart interrupted.
pub async fn sweep(app: &App) -> Result<(), Error> {
    for user_id in Conversation::users_with_held_calls(&app.db).await? {
        resume(app, &user_id).await;
    }
    Ok(())
}
