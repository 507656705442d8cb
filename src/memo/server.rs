//! geek-memo's side of the protocol, in both eras.

use std::collections::HashMap;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, Implementation, ListPromptsResult, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, PromptMessage, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult, ResourceContents, ResourceUpdatedNotificationParam,
    Role, ServerCapabilities, ServerConfig, SubscribeRequestParams, SubscriptionFilter,
    UnsubscribeRequestParams,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::definitions::{self, APPEND, ENTRY, NEW_CONTENT, READ, REVIEW, REWRITE};
use super::document::{DOCUMENTS, Document, MEMO, PROFILE};
use super::folder::Folder;
use super::store::{SharedStore, Store};
use super::updates::{ChangeSignal, Updates};
use crate::diagnose::{Diagnosis, catch_panic};

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;
type Reply<T> = Result<T, ErrorData>;

pub struct MemoServer {
    store: SharedStore,
    signal: ChangeSignal,
    /// rmcp acknowledges a subscription before `listen` has read the files. This sees our own
    /// writes in between.
    since_accepted: std::sync::Mutex<Option<tokio::sync::watch::Receiver<()>>>,
    /// Legacy subscriptions. By URI, the task that sends its updates.
    subscriptions: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
}

impl MemoServer {
    pub fn new(folder: Folder) -> Self {
        Self {
            store: SharedStore::new(folder),
            signal: ChangeSignal::new(()),
            since_accepted: Default::default(),
            subscriptions: Mutex::default(),
        }
    }

    async fn edit(
        &self,
        call: CallToolRequestParams,
        parameter: &str,
        change: fn(&mut Store, &str) -> Result<String, Diagnosis>,
    ) -> Result<String, Diagnosis> {
        let Some(Value::String(text)) = call.arguments.unwrap_or_default().remove(parameter) else {
            let tool = &call.name;
            let cause = format!("{tool} needs `{parameter}` as a string, so nothing was changed");
            let hint = format!(r#"call it with {{"{parameter}": "the text"}}"#);
            return Err(Diagnosis::new("memo-arguments", cause, hint));
        };
        let reply = self.store.with(move |store| change(store, &text)).await;
        // Some file systems report no changes, not even our own.
        self.signal.send_replace(());
        reply
    }

    async fn updates(&self, documents: Vec<&'static Document>) -> Reply<Updates> {
        let started = Updates::start(self.store.clone(), &self.signal, documents);
        started.await.map_err(internal)
    }
}

impl ServerHandler for MemoServer {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_prompts()
            .enable_resources()
            .enable_resources_subscribe()
            .enable_tools();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("geek-memo", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(&self, _: Page, _: Context) -> Reply<ListToolsResult> {
        Ok(ListToolsResult::with_all_items(definitions::tools()))
    }

    async fn list_resources(&self, _: Page, _: Context) -> Reply<ListResourcesResult> {
        let resources = DOCUMENTS.map(definitions::resource);
        Ok(ListResourcesResult::with_all_items(resources.into()))
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Reply<ListPromptsResult> {
        let prompts = vec![definitions::review_prompt()];
        Ok(ListPromptsResult::with_all_items(prompts))
    }

    async fn call_tool(&self, call: CallToolRequestParams, _: Context) -> Reply<CallToolResponse> {
        let outcome = match &*call.name {
            READ => self.store.with(|store| store.read(MEMO)).await,
            APPEND => self.edit(call, ENTRY, Store::append).await,
            REWRITE => self.edit(call, NEW_CONTENT, Store::rewrite).await,
            other => {
                let message =
                    format!("geek-memo has no tool {other:?}, only {READ}, {APPEND} and {REWRITE}");
                return Err(ErrorData::invalid_params(message, None));
            }
        };
        let result = match outcome {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(fault) => CallToolResult::error(vec![ContentBlock::text(explain(&fault))]),
        };
        Ok(result.into())
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        _: Context,
    ) -> Reply<ReadResourceResponse> {
        let document = find(&read.uri)?;
        let text = self.store.with(move |store| {
            let text = store.read(document)?;
            if document == PROFILE {
                store.check_profile(&text)?;
            }
            Ok(text)
        });
        let contents = ResourceContents::text(text.await.map_err(internal)?, read.uri)
            .with_mime_type(document.mime_type);
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    async fn get_prompt(
        &self,
        prompt: GetPromptRequestParams,
        _: Context,
    ) -> Reply<GetPromptResponse> {
        if prompt.name != REVIEW {
            let message = format!("geek-memo has no prompt {:?}, only {REVIEW}", prompt.name);
            return Err(ErrorData::invalid_params(message, None));
        }
        let request = self.store.with(|store| {
            let profile = store.read(PROFILE)?;
            let fault = store.check_profile(&profile).err();
            let memo = store.read(MEMO)?;
            Ok(definitions::review_request(&profile, fault, &memo))
        });
        let message = PromptMessage::new_text(Role::User, request.await.map_err(internal)?);
        Ok(GetPromptResult::new(vec![message]).into())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Reply<()> {
        let document = find(&request.uri)?;
        // Held throughout, so that an unsubscription cannot overtake this.
        let mut subscriptions = self.subscriptions.lock().await;
        if matches!(subscriptions.get(document.uri), Some(task) if !task.is_finished()) {
            return Ok(());
        }
        let mut updates = self.updates(vec![document]).await?;
        let announce = async move {
            loop {
                for document in updates.next().await? {
                    let update = ResourceUpdatedNotificationParam::new(document.uri);
                    if context.peer.notify_resource_updated(update).await.is_err() {
                        return Ok(());
                    }
                }
            }
        };
        let task = tokio::spawn(async {
            if let Err(why) = catch_panic(announce).await.flatten() {
                tracing::error!("geek-memo has stopped announcing updates: {why}");
            }
        });
        subscriptions.insert(request.uri, AbortOnDropHandle::new(task));
        Ok(())
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Reply<()> {
        let document = find(&request.uri)?;
        self.subscriptions.lock().await.remove(document.uri);
        Ok(())
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        if let Ok(mut since) = self.since_accepted.lock() {
            since.get_or_insert_with(|| self.signal.subscribe());
        }
        let mut filter = SubscriptionFilter::new();
        filter.resource_subscriptions = Some(DOCUMENTS.map(|one| one.uri.to_owned()).into());
        Some(filter)
    }

    async fn listen(&self, context: SubscriptionContext) -> Reply<()> {
        let uris = context.accepted().resource_subscriptions.iter().flatten();
        let documents: Vec<_> = uris.filter_map(|uri| find(uri).ok()).collect();
        let since = self.since_accepted.lock().ok().and_then(|mut it| it.take());
        let announce = async {
            if documents.is_empty() {
                return std::future::pending().await;
            }
            let mut changed = documents.clone();
            let mut updates = self.updates(documents).await?;
            let was_written = since.is_some_and(|since| since.has_changed().unwrap_or(false));
            changed.retain(|document| was_written && *document == MEMO);
            loop {
                for document in changed {
                    // This fails only once the subscription is over.
                    let _ = context.sink().notify_resource_updated(document.uri).await;
                }
                changed = updates.next().await.map_err(internal)?;
            }
        };
        tokio::select! {
            () = context.cancelled() => Ok(()),
            ended = catch_panic(announce) => ended.map_err(internal)?,
        }
    }
}

fn find(uri: &str) -> Reply<&'static Document> {
    let found = DOCUMENTS.into_iter().find(|document| document.uri == uri);
    found.ok_or_else(|| {
        let message =
            format!("geek-memo has no resource {uri:?}, only memo://profile and memo://memo");
        ErrorData::resource_not_found(message, Some(serde_json::json!({ "uri": uri })))
    })
}

fn explain(fault: &Diagnosis) -> String {
    format!("geek-memo: {fault}")
}

fn internal(fault: Diagnosis) -> ErrorData {
    ErrorData::internal_error(explain(&fault), None)
}
