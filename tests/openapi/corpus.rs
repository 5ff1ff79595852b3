//! Real documents. The servers that they name are never called.

use funccall::Format;
use funccall::openapi::Api;

use super::stage::*;
use crate::common::*;

pub fn document(file: &str) -> String {
    std::fs::read_to_string(openapi_document(file)).unwrap()
}

/// Every one of its `operations` is a tool, and exports in every format.
pub async fn all_are_tools(api: &Api, operations: usize) -> funccall::Toolbox {
    assert_eq!(api.skipped(), []);
    let toolbox = everything(api);
    let list = toolbox.list().await.unwrap();
    assert_eq!(list.len(), operations);
    for &format in Format::ALL {
        // OpenAI takes 128 tools at once, and Gemini 512.
        let names: Vec<_> = list.iter().map(|tool| tool.name()).collect();
        for some in names.chunks(128) {
            let export = toolbox.only(some).list().await.unwrap().export(format).unwrap();
            assert_eq!(declared(format, &export).len(), some.len(), "{format}");
        }
    }
    toolbox
}

#[tokio::test]
#[ignore = "reads ../shared"]
async fn every_operation_of_petstore_adyen_discord_and_stripe_is_a_tool() {
    for (file, operations) in
        [("petstore.yaml", 19), ("adyen.json", 28), ("discord.json", 242), ("stripe.yaml", 468)]
    {
        let api = api(document(file));
        all_are_tools(&api, operations).await;
        // Stripe's replies each reach most of its types.
        for operation in api.operations().take(20) {
            drop(operation.with_output_schema().tool().unwrap());
        }
    }
}

#[tokio::test]
#[ignore = "needs Node's packages"]
async fn every_operation_of_github_is_a_tool_and_search_finds_it() {
    let api = api(document("github.json"));
    let toolbox = all_are_tools(&api, 1_234).await;
    for (query, id) in [
        ("merge a pull request", "pulls/merge"),
        ("star a repository", "activity/star-repo-for-authenticated-user"),
        ("cancel a running workflow", "actions/cancel-workflow-run"),
        ("add labels to an issue", "issues/add-labels"),
        ("delete a gist", "gists/delete"),
    ] {
        let found = toolbox.search(query, 5).await.unwrap();
        let names: Vec<_> = found.iter().map(|tool| tool.name()).collect();
        assert!(names.contains(&api.operation(id).unwrap().name()), "{query}: {names:?}");
    }
}
