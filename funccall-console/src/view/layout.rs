//! What surrounds every screen.

use funccall_core::{ApprovalQuery, JobQuery};
use futures_util::future::join_all;
use maud::{Markup, html};

use super::parts::{MOST_COUNTED, message, total};
use super::text::shown;
use crate::link::Screen;
use crate::visit::{SignOut, Visit};

pub(crate) async fn frame(visit: &Visit, current: Screen, content: &Markup) -> Markup {
    let screens = Screen::ALL.into_iter().filter(|screen| screen.is_of_use_with(&visit.powers));
    let menu =
        join_all(screens.map(|screen| async move { (screen, waiting(visit, screen).await) })).await;
    html! {
        a.skip href="#content" { "Skip to the content" }
        header.top {
            div {
                span.brand { (&*visit.title) }
                nav aria-label="Screens" {
                    @for (screen, waiting) in menu {
                        a href=(screen.link()) aria-current=[(screen == current).then_some("page")] {
                            (screen.title())
                            @if waiting > 0 { " " span.count { (total(waiting)) } }
                        }
                    }
                }
                div.person {
                    span {
                        (shown(visit.toolbox.caller().id()))
                        @if let Some(tenant) = visit.tenant() { " " span.chip { (shown(tenant)) } }
                    }
                    @match &visit.sign_out {
                        Some(SignOut::OwnForm) => { form method="post" action="?do=sign-out" { button.link { "Sign out" } } }
                        Some(SignOut::AppsPage(address)) => { a href=(&**address) { "Sign out" } }
                        None => {}
                    }
                }
            }
        }
        main id="content" {
            @for notice in &visit.notices { p.notice.bad { (message(notice)) } }
            (content)
        }
        footer { "Times are in " (visit.clock.name) ". " a href=(visit.this_page().with("do", "zone")) { "Change the time zone" } }
    }
}

/// If it cannot be counted, the menu does without. The screen itself says what is wrong.
async fn waiting(visit: &Visit, screen: Screen) -> usize {
    let count = match screen {
        Screen::Approvals => {
            visit.toolbox.count_approvals(&ApprovalQuery::new(), MOST_COUNTED).await
        }
        Screen::Jobs => visit.controls.count_jobs(&JobQuery::new(), MOST_COUNTED).await,
        Screen::Outcomes => visit.controls.unknown_outcomes().await.map(|all| all.len()),
        Screen::Tools | Screen::Activity => Ok(0),
    };
    count.unwrap_or(0)
}

pub(crate) fn heading(screen: Screen) -> Markup {
    html! { h1 { (screen.title()) } p.lead { (purpose(screen)) } }
}

fn purpose(screen: Screen) -> &'static str {
    match screen {
        Screen::Approvals => "Calls that wait for your decision, soonest to expire first.",
        Screen::Jobs => "Calls that finish later, and are waiting or running. Oldest first.",
        Screen::Outcomes => "Calls that may or may not have taken effect. Check, then settle each.",
        Screen::Tools => "What guards each tool, and whether it is running.",
        Screen::Activity => "Each call, and what came of it. Newest first.",
    }
}
