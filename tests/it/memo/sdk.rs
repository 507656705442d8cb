//! The official Rust SDK's client uses everything.

use std::process::Stdio;

use rmcp::ServiceExt;
use rmcp::model::{
    CallToolRequestParams, GetPromptRequestParams, ReadResourceRequestParams, ResourceContents,
    object,
};

use super::*;

#[tokio::test]
async fn the_sdk_client_lists_and_uses_everything() {
    let notes = Notes::with_memo("# Notes\n");
    notes.save("profile.json", r#"{"tone": "dry"}"#);
    let mut command = tokio::process::Command::from(notes.command());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let client =
        ().serve((child.stdout.take().unwrap(), child.stdin.take().unwrap()))
            .await
            .unwrap();

    let tools = client.list_all_tools().await.unwrap();
    let hints: Vec<_> = (tools.iter())
        .map(|tool| {
            let hints = tool.annotations.as_ref().unwrap();
            (&*tool.name, hints.read_only_hint, hints.destructive_hint)
        })
        .collect();
    let honest = [
        ("read_memo", Some(true), None),
        ("append_memo", Some(false), Some(false)),
        ("rewrite_memo", Some(false), Some(true)),
    ];
    assert_eq!(hints, honest);
    assert!(
        tools[2]
            .description
            .as_ref()
            .unwrap()
            .contains("EVERYTHING")
    );

    let call = CallToolRequestParams::new("append_memo")
        .with_arguments(object(json!({ "entry": "学习 MCP" })));
    assert_eq!(client.call_tool(call).await.unwrap().is_error, Some(false));

    let resources = client.list_all_resources().await.unwrap();
    let uris: Vec<_> = resources.iter().map(|resource| &resource.uri).collect();
    assert_eq!(uris, ["memo://profile", "memo://memo"]);
    let memo = client
        .read_resource(ReadResourceRequestParams::new("memo://memo"))
        .await
        .unwrap();
    let expected = ResourceContents::text("# Notes\n- 学习 MCP\n", "memo://memo")
        .with_mime_type("text/markdown");
    assert_eq!(memo.contents, [expected]);

    let prompts = client.list_all_prompts().await.unwrap();
    let prompt = client
        .get_prompt(GetPromptRequestParams::new(&prompts[0].name))
        .await
        .unwrap();
    let request = &prompt.messages[0].content.as_text().unwrap().text;
    for part in [
        "\"dry\"",
        "- 学习 MCP",
        "Only after I confirm, call the `rewrite_memo`",
    ] {
        assert!(request.contains(part), "{request}");
    }

    client.cancel().await.unwrap();
    assert!(child.wait().await.unwrap().success());
}
