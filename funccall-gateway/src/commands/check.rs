//! `funccall check`: the file's mistakes, how each server stands, and who may call what.

use std::collections::{BTreeMap, BTreeSet};

use funccall::{BoxError, Caller};
use futures_util::future::join_all;

use crate::config::{Paths, Server};
use crate::servers::Connection;
use crate::setup::{Grant, Setup};
use crate::terminal::{count, print};
use crate::users::Users;

/// A server that is down or has changed is no mistake of the file's, so it is only reported.
pub async fn run(paths: &Paths) -> Result<(), BoxError> {
    let setup = Setup::load(paths).await?;
    let servers = &setup.config.settings.servers;
    let standings =
        join_all(servers.iter().map(|(name, server)| standing(name, server, &setup))).await;
    let callers = callers(&setup).await?;
    for (name, standing) in servers.keys().zip(standings) {
        print(format!("Server `{name}` {}", standing?));
        let grants: Vec<_> = setup.grants.iter().filter(|grant| grant.server == *name).collect();
        let width = grants.iter().map(|grant| grant.name.chars().count()).max().unwrap_or(0);
        for grant in grants {
            let who = callers
                .get(&grant.name)
                .map_or("no user of the file".into(), |names| names.join(", "));
            print(format!("  {:width$}  {who}{}", grant.name, approvers(&setup, grant)));
        }
        print("");
    }
    if setup.config.settings.sign_in.is_some() {
        print("The issuer's users may also call what their tokens permit.");
    }
    print(format!(
        "{} has no mistakes, and serves {}.",
        paths.config.display(),
        count(setup.grants.len(), "tool")
    ));
    Ok(())
}

/// Completes "Server `name` …".
async fn standing(name: &str, server: &Server, setup: &Setup) -> Result<String, BoxError> {
    let now = match Connection::open(name, server, &setup.config.paths.folder, None).await {
        Ok(connection) => connection.pin()?,
        Err(error) => return Ok(format!("is down: {error}")),
    };
    let mut words = String::from(if server.openapi.is_some() {
        "has a document that can be read."
    } else {
        "is up."
    });
    let Some(pin) = setup.pins.of(name, server) else {
        return Ok(words + " It has no pins: run `funccall pin`.");
    };
    let differences = pin.differences(&now)?;
    if !differences.is_empty() {
        words += &format!(
            " Not served until you run `funccall pin`, since they are new, changed or gone: {}.",
            differences.join(", ")
        );
    }
    let served =
        setup.grants.iter().chain(&setup.changed).filter(|grant| grant.server == name).count();
    if let unmatched @ 1.. = pin.definitions().len() - served {
        words += &format!(" Not served, since no rule matches: {}.", count(unmatched, "tool"));
    }
    Ok(words)
}

/// By tool. The library decides, as it would for a call.
async fn callers(setup: &Setup) -> Result<BTreeMap<String, Vec<String>>, BoxError> {
    let (registry, mut callers, mut public) =
        (setup.offline_registry()?, BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for tool in registry.toolbox(&Caller::anonymous()).list().await?.iter() {
        callers.insert(tool.name().to_owned(), vec!["anyone, with no token".into()]);
        public.insert(tool.name().to_owned());
    }
    let for_tenants = setup.grants.iter().filter(|grant| setup.rule(grant).needs_tenant());
    let for_tenants: BTreeSet<_> = for_tenants.map(|grant| grant.name.as_str()).collect();
    for user in Users::new(&setup.config.settings)?.in_file() {
        let tools = registry.toolbox(&user).list().await?;
        for tool in tools.iter().filter(|tool| !public.contains(tool.name())) {
            let lacks_tenant = user.tenant().is_none() && for_tenants.contains(tool.name());
            let caveat =
                if lacks_tenant { " (always refused, for want of a `tenant`)" } else { "" };
            callers.entry(tool.name().into()).or_default().push(format!("{}{caveat}", user.id()));
        }
    }
    Ok(callers)
}

fn approvers(setup: &Setup, grant: &Grant) -> String {
    let usual = Default::default();
    let stated = setup.rule(grant).approval.as_ref();
    let Some(approval) = stated.and_then(|stated| stated.or(&usual)) else { return String::new() };
    let which = if approval.when.is_some() { "some calls wait" } else { "waits" };
    let Some(permission) = &approval.by else {
        return format!(" ({which} for the caller to confirm)");
    };
    let holders = setup
        .config
        .settings
        .users
        .iter()
        .filter(|(_, user)| user.permissions.contains(permission));
    match Vec::from_iter(holders.map(|(name, _)| name.as_str())).join(" or ") {
        names if names.is_empty() => {
            format!(" ({which} for `{permission}`, which no user of the file holds)")
        }
        names => format!(" ({which} for {names}, who cannot approve their own)"),
    }
}
