//! `tasks/list`, which goes to every server that has it, draining ones included.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use crate::downstream::read_pages;
use crate::gateway::events::Event;
use crate::gateway::servers::ServerRegistry;
use crate::protocol::Era;
use crate::protocol::ids::RequestKey;

const TIMEOUT: Duration = Duration::from_secs(10);

pub fn list_tasks(key: RequestKey, all: &ServerRegistry) -> impl Future<Output = Event> + use<> {
    let mut lists = Vec::new();
    for slot in all.slots() {
        for connection in slot.servers().filter_map(|server| server.connection()) {
            let source = (slot.key(), connection.id());
            if connection.era() == Era::Legacy && connection.declares(&["tasks", "list"]) {
                lists.push(async move {
                    let list = timeout(TIMEOUT, read_pages(&connection, "tasks/list", "tasks"));
                    let list = list.await.ok().and_then(Result::ok);
                    (source, list.unwrap_or_default().items)
                });
            }
        }
    }
    async move { Event::TasksListed(key, join_all(lists).await) }
}
