//! A real server, from its own document.

use funccall::ErrorCode::*;
use funccall::openapi::Api;
use funccall::{Approval, Caller, Registry};
use serde_json::{Value, json};

use super::corpus::all_are_tools;
use super::stage::signed_in;
use crate::common::gitea::Gitea;
use crate::common::*;

#[tokio::test]
#[ignore = "starts Gitea"]
async fn two_users_work_in_gitea_and_bind_keeps_them_apart() {
    let gitea = Gitea::start();
    // An administrator's token opens every repository, so only `bind` keeps anyone out.
    let token = format!("token {}", gitea.user("robot", true));
    ["alice", "bob"].into_iter().for_each(|name| drop(gitea.user(name, false)));
    let api =
        Api::builder(&gitea.document, &gitea.url).header("authorization", token).build().unwrap();
    all_are_tools(&api, 467).await;

    let own = |tool, name| signed_in(tool).bind(name, |caller: &Caller| Some(caller.id().into()));
    let plain = |id| own(api.tool(id).unwrap(), "/owner");
    let by_path =
        |id| own(api.operation(id).unwrap().allow_slashes("filepath").tool().unwrap(), "/owner");
    let registry = Registry::builder().in_memory().build().unwrap();
    for tool in [
        own(api.tool("adminCreateRepo").unwrap(), "/username"),
        plain("repoGet").read_only(),
        plain("issueCreateIssue"),
        plain("issueGetIssue").read_only(),
        plain("issueCreateIssueAttachment"),
        by_path("repoCreateFile"),
        by_path("repoGetRawFile").read_only(),
        plain("repoDelete").destructive().approval(Approval::default().by("approve")),
    ] {
        registry.add(tool.build()).unwrap();
    }
    let [alice, bob] = ["alice", "bob"].map(|id| registry.toolbox(&user(id, &[])));
    let ask = async |tool, arguments: Value| -> Value {
        serde_json::from_str(call(&alice, tool, arguments).await.unwrap().json()).unwrap()
    };

    let notes = json!({"repo": "notes"});
    ask("adminCreateRepo", json!({"name": "notes", "private": true, "auto_init": true})).await;
    assert_eq!(ask("repoGet", notes.clone()).await["full_name"], "alice/notes");
    let issue =
        ask("issueCreateIssue", json!({"repo": "notes", "title": "Café & tea?", "body": "Soon."}))
            .await;
    let read = ask("issueGetIssue", json!({"repo": "notes", "index": issue["number"]})).await;
    assert_eq!([&read["title"], &read["body"]], ["Café & tea?", "Soon."]);
    let upload = json!({"repo": "notes", "index": 1, "name": "a b.txt", "attachment": "Hello"});
    let attached = ask("issueCreateIssueAttachment", upload).await;
    assert_eq!((&attached["name"], &attached["size"]), (&json!("a b.txt"), &json!(5)));
    let file = json!({"repo": "notes", "filepath": "docs/a.md"});
    let created = ask(
        "repoCreateFile",
        json!({"repo": "notes", "filepath": "docs/a.md", "content": "IyBIZWxsbw=="}),
    )
    .await;
    assert_eq!(created["content"]["path"], "docs/a.md");
    assert_eq!(ask("repoGetRawFile", file.clone()).await, "# Hello");

    for (arguments, expected) in [
        (file, Failed),
        (json!({"owner": "alice", "repo": "notes", "filepath": "docs/a.md"}), InvalidArguments),
        (json!({"repo": "../alice/notes", "filepath": "docs/a.md"}), InvalidArguments),
        (json!({"repo": "%2e%2e%2falice%2fnotes", "filepath": "docs/a.md"}), Failed),
        (json!({"repo": "x", "filepath": "../../../alice/notes/raw/docs/a.md"}), InvalidArguments),
    ] {
        assert_eq!(code(&bob, "repoGetRawFile", &arguments).await, Err(expected), "{arguments}");
    }

    let held = call(&alice, "repoDelete", &notes).await.unwrap_err();
    assert_eq!(code(&alice, "repoGet", &notes).await, Ok(()));
    registry
        .toolbox(&user("carol", &["approve"]))
        .approve(held.approval().unwrap().id())
        .await
        .unwrap();
    assert_eq!(ask("repoDelete", notes.clone()).await, json!({"status": 204}));
    assert_has(call(&alice, "repoGet", &notes).await.unwrap_err().message(), &["HTTP 404"]);
}
