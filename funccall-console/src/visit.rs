//! One request from a person who is signed in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use funccall_core::{Controls, Power, Registry, ToolError, Toolbox};

use super::fields::Fields;
use super::link::{Link, Screen};
use super::view::time::Clock;

/// The fields that say which rows a screen lists. An action keeps them.
const FILTERS: [&str; 9] =
    ["value", "tenant", "caller", "tool", "by", "outcome", "period", "from", "to"];

const LONGEST_OPTIONAL_READ: Duration = Duration::from_secs(5);

pub(super) struct Visit {
    pub(super) title: Arc<str>,
    pub(super) sign_out: Option<SignOut>,
    pub(super) clock: Clock,
    /// The app's own warnings.
    pub(super) notices: Vec<String>,
    /// Only for a tool's schema and rules, and for redacting. It checks no permission.
    pub(super) registry: Registry,
    pub(super) toolbox: Toolbox,
    pub(super) controls: Controls,
    pub(super) powers: Vec<Power>,
    /// Names the screen, its filters, the action and what it acts on.
    pub(super) query: Fields,
    /// What the person typed for the action.
    pub(super) form: Fields,
    pub(super) trail_is_down: AtomicBool,
}

#[derive(Clone)]
pub(super) enum SignOut {
    OwnForm,
    AppsPage(Arc<str>),
}

impl Visit {
    pub(super) fn tenant(&self) -> Option<&str> {
        self.toolbox.caller().tenant()
    }

    pub(super) fn may_read_trail(&self) -> bool {
        self.powers.contains(&Power::Audit) && self.controls.has_audit_trail()
    }

    /// For a page that can do without the trail. After one failure or slow answer, it asks no more.
    pub(super) async fn unless_trail_is_down<T>(
        &self,
        read: impl Future<Output = Result<T, ToolError>>,
    ) -> Option<T> {
        if self.trail_is_down.load(Relaxed) {
            return None;
        }
        let answer =
            tokio::time::timeout(LONGEST_OPTIONAL_READ, read).await.ok().and_then(Result::ok);
        self.trail_is_down.store(answer.is_none(), Relaxed);
        answer
    }

    pub(super) fn screen(&self) -> Option<Screen> {
        let Some(name) = self.query.typed("screen") else { return Some(Screen::Approvals) };
        Screen::ALL.into_iter().find(|screen| screen.name() == name)
    }

    pub(super) fn is_filtered(&self) -> bool {
        FILTERS.iter().any(|name| self.query.typed(name).is_some())
    }

    /// The first page of the list, with one filter set or removed.
    pub(super) fn refiltered(&self, field: &str, value: Option<&str>) -> Link {
        let list = self.screen().unwrap_or(Screen::Approvals).link();
        let value_of = |name| if name == field { value } else { self.query.typed(name) };
        FILTERS.into_iter().fold(list, |link, name| link.with(name, value_of(name)))
    }

    pub(super) fn first_page(&self) -> Link {
        self.refiltered("", None)
    }

    /// The page of the list that the person is on, or came from.
    pub(super) fn list_page(&self) -> Link {
        self.first_page().with("cursor", self.query.typed("cursor"))
    }

    pub(super) fn this_page(&self) -> Link {
        self.list_page().with("call", self.query.exact("call"))
    }

    /// The row of the list that the person came from.
    pub(super) fn row(&self) -> Option<usize> {
        self.query.typed("row")?.parse().ok()
    }

    /// The list's page, and what leads back to `row` or else to the row that the person came from.
    fn place(&self, row: Option<usize>) -> Link {
        self.list_page().with("row", row.or(self.row()).map(|row| row.to_string()).as_deref())
    }

    /// Where a form for `action` on `id` is sent. The id is in the address, since a browser
    /// rewrites the line breaks in a hidden field.
    pub(super) fn action(&self, action: &str, id: &str, row: Option<usize>) -> Link {
        self.place(row).with("do", action).with("id", id)
    }

    pub(super) fn call_page(&self, key: &str, row: Option<usize>) -> Link {
        self.place(row).with("call", key)
    }

    /// What the person typed, if the address names this very form: a link has opened it, or it was
    /// just refused.
    pub(super) fn open_form(&self, action: &str, id: &str) -> Option<&Fields> {
        let is_it = self.query.exact("do") == Some(action) && self.query.exact("id") == Some(id);
        is_it.then_some(&self.form)
    }
}
