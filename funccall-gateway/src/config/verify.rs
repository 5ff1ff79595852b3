//! The mistakes that the file's schema cannot state, and that need no pins to find.

use std::collections::HashMap;

use super::rule::{Auth, Rule};
use super::settings::{Server, Settings};
use super::source::{Place, Source};
use super::values::OrSwitch;
use crate::{store, users};

/// The console lets a shorter token be locked out by other people's wrong tries.
const SHORTEST_SECRET: usize = 32;

pub(super) fn settings(settings: &Settings, source: &mut Source) {
    if settings.servers.is_empty() && !source.is_wrong(&Place::default()) {
        source.refuse(
            &Place::default(),
            "the file names no server",
            "add a table such as [servers.fs]",
        );
    }
    secrets(settings, source);
    let is_foreign = |location: &str| location.contains("://") && !store::is_postgres(location);
    if store::location(settings).is_some_and(is_foreign) {
        source.refuse(
            &Place::root("store"),
            "this kind of store is not known",
            "write a file's name, or \"postgres://…\"",
        );
    }
    if let Some(Err(error)) = settings
        .sign_in
        .as_ref()
        .filter(|_| !source.is_wrong(&Place::root("sign_in")))
        .map(users::issuer)
    {
        source.refuse(&Place::root("sign_in"), error.to_string(), "");
    }
    let has_flow =
        settings.servers.values().flat_map(|server| &server.tools).any(|rule| rule.flow.is_some());
    for (name, server) in &settings.servers {
        connection(name, server, source);
        for (index, rule) in server.tools.iter().enumerate() {
            let place = Place::rule(name, index);
            access(rule, &place, source);
            options(rule, &place, source);
            if !rule.allow_slashes.is_empty() && !source.has(&Place::server(name).at("openapi")) {
                source.refuse(
                    &place.at("allow_slashes"),
                    "only a REST API has path parameters",
                    "remove this",
                );
            }
            if has_flow && !source.has(&place.at("flow")) {
                let fix = "add `flow = { result = \"untrusted\", sink = \"always\" }`, and loosen it if you can";
                source.refuse(&place, "another rule has `flow`, so this one needs it", fix);
            }
        }
    }
}

/// It becomes part of tools' names, which providers restrict.
pub fn is_server_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn secrets(settings: &Settings, source: &mut Source) {
    if settings.previous_digest_key.is_some() && !source.has(&Place::root("digest_key")) {
        source.refuse(
            &Place::root("previous_digest_key"),
            "there is no new key",
            "add `digest_key`",
        );
    }
    let users = Place::root("users");
    if let Some(name) = settings.users.keys().find(|name| name.trim().is_empty()) {
        source.refuse(&users.at(name), "this user has no name", "write one, as in [users.alice]");
    }
    let tokens =
        settings.users.iter().map(|(name, user)| (users.at(name).at("token"), &user.token));
    let keys = [
        ("digest_key", &settings.digest_key),
        ("previous_digest_key", &settings.previous_digest_key),
    ];
    let mut seen = HashMap::new();
    for (place, secret) in tokens.chain(keys.map(|(key, secret)| (Place::root(key), secret))) {
        let Some(secret) = secret.as_deref().filter(|_| !source.is_wrong(&place)) else { continue };
        let fix = "make a new one with `openssl rand -hex 32`";
        if secret.len() < SHORTEST_SECRET {
            source.refuse(
                &place,
                format!(
                    "this secret has under {SHORTEST_SECRET} characters, so it could be guessed"
                ),
                fix,
            );
        } else if let Some(other) = seen.insert(secret, source.line_of(&place)) {
            source.refuse(&place, format!("this secret is also used at {other}"), fix);
        }
    }
}

fn connection(name: &str, server: &Server, source: &mut Source) {
    let place = Place::server(name);
    if !is_server_name(name) {
        source.refuse(
            &place,
            "a server's name may have only letters, digits, `_` and `-`",
            "rename it",
        );
    }
    let has = |key: &str| source.has(&place.at(key));
    let (kind, foreign): (_, &[_]) = match (has("command"), has("url"), server.openapi.is_some()) {
        (true, ..) => (
            "has a `command`",
            &["url", "openapi", "headers", "allow_plain_http", "idempotency_header"],
        ),
        (false, true, false) => {
            ("has a `url` and no `openapi`", &["args", "env", "cwd", "idempotency_header"])
        }
        (false, true, true) => ("has `openapi`", &["args", "env", "cwd"]),
        (false, false, true) => {
            let fix = "add `url = \"https://…\"`: the document's own address is never used";
            return source.refuse(&place, format!("server `{name}` has no `url`"), fix);
        }
        (false, false, false) => {
            let fix = "write `command = \"…\"` to start it, or `url = \"https://…\"` to call it";
            return source.refuse(&place, format!("server `{name}` does not say where it is"), fix);
        }
    };
    for key in foreign {
        if source.has(&place.at(key)) {
            source.refuse(
                &place.at(key),
                format!("a server that {kind} takes no `{key}`"),
                "remove one of the two",
            );
        }
    }
}

fn access(rule: &Rule, place: &Place, source: &mut Source) {
    let auth = place.at("auth");
    match (&rule.auth, rule.public) {
        (None | Some(OrSwitch::Switch(false)), false) if !source.is_wrong(&auth) => {
            let what = match rule.patterns.first() {
                Some(tool) => format!("tool `{tool}` does not say who may call it"),
                None => "this rule does not say who may call its tools".into(),
            };
            let fix = "write `auth = \"NAME\"` to require that permission, or `public = true` to let anyone call it";
            source.refuse(place, what, fix);
        }
        (Some(OrSwitch::Switch(true) | OrSwitch::Value(_)), true) => {
            source.refuse(
                &place.at("public"),
                "a rule cannot have both `auth` and `public`",
                "remove one of the two",
            );
        }
        (Some(OrSwitch::Value(Auth::Choice(choice))), false) if !source.is_wrong(&auth) => {
            let stated = [choice.all.is_some(), choice.any.is_some(), choice.signed_in];
            if stated.into_iter().filter(|is_stated| *is_stated).count() != 1 {
                source.refuse(
                    &auth,
                    "`auth` must state one thing",
                    "write { all = […] }, { any = […] } or { signed_in = true }",
                );
            }
        }
        _ => {}
    }
}

fn options(rule: &Rule, place: &Place, source: &mut Source) {
    if rule.patterns.is_empty() && !source.is_wrong(&place.at("match")) {
        source.refuse(
            place,
            "this rule names no tool",
            "write `match = \"NAME\"`, where `*` stands for any text",
        );
    }
    let when = place.at("approval").at("when");
    if let Some(OrSwitch::Value(approval)) = &rule.approval
        && let Some(condition) = approval.when.as_ref().filter(|_| !source.is_wrong(&when))
        && condition.above.is_none()
        && condition.below.is_none()
        && condition.one_of.is_empty()
    {
        source.refuse(&when, "this condition never holds", "add `above`, `below` or `one_of`");
    }
    for (pointer, value) in &rule.bind {
        let is_slip =
            |text: &str| text.contains(['{', '}']) && !matches!(text, "{caller}" | "{tenant}");
        if value.as_str().is_some_and(is_slip) {
            let fix = "write exactly \"{caller}\" or \"{tenant}\", or a constant with no braces";
            source.refuse(&place.at("bind").at(pointer), "`bind` fills in nothing here", fix);
        }
    }
}
