//! `maxResultBytes`: has another thread save and cut each result that is over its server's cap.

use std::io;

use foldhash::HashMap;

use super::cut::cut;
use super::paging::PageRequest;
use super::{RESULT_TOOL, saved_results};
use crate::diagnose::Diagnosis;
use crate::downstream::{Context, Server};
use crate::files::Dirs;
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::gateway::routing::Call;
use crate::gateway::session::{Method, Session};
use crate::protocol::ids::RequestKey;
use crate::wire::{Json, Splice};

pub struct ResultCaps {
    context: Context,
    scheduler: Scheduler,
    is_on: bool,
    /// By the `subscriptions/listen` request and the task.
    notifications: HashMap<(RequestKey, String), Scheduled>,
}

/// Where a message has a tool's result.
type ResultPath = &'static [&'static str];

impl ResultCaps {
    pub fn new(context: &Context, scheduler: &Scheduler) -> Self {
        Self {
            context: context.clone(),
            scheduler: scheduler.clone(),
            is_on: true,
            notifications: HashMap::default(),
        }
    }

    pub fn turn_off(&mut self) {
        self.is_on = false;
    }

    /// `None` if the reply can go to the host as it is. Otherwise `Event::ReplyCut` will bring it.
    #[inline]
    pub fn cut_reply(
        &self,
        (key, call): (RequestKey, &Call),
        reply: &Splice<'_>,
        session: &Session,
    ) -> Option<Scheduled> {
        let cap = call.to.server.max_result_bytes()?;
        let path: ResultPath = match call.method {
            Method::CallTool | Method::TaskResult => &["result"],
            Method::OtherTask => &["result", "result"],
            _ => return None,
        };
        let work = self.cut((&call.to.server, cap), reply, path, session)?;
        Some((self.scheduler).when(async move { Event::ReplyCut(key, work.await) }))
    }

    /// Sends a modern task's status, which has its result once it is complete.
    pub fn send_task_status(
        &mut self,
        server: Option<&Server>,
        (listener, task): (RequestKey, &str),
        status: &Splice<'_>,
        session: &Session,
    ) {
        let capped = server.and_then(|server| Some((server, server.max_result_bytes()?)));
        let cut = |capped| self.cut(capped, status, &["params", "result"], session);
        let Some(work) = capped.and_then(cut) else {
            return session.notify(status, Some(listener));
        };
        // A complete task changes no more, so a repeat that comes meanwhile is dropped.
        let (key, task) = ((listener, task.to_owned()), task.to_owned());
        let event = async move { Event::TaskStatusCut(listener, task, work.await) };
        (self.notifications.entry(key)).or_insert_with(|| self.scheduler.when(event));
    }

    pub fn on_task_status_cut(&mut self, key: (RequestKey, String), text: &str, session: &Session) {
        self.notifications.remove(&key);
        if session.request(key.0).is_some() {
            session.notify(&Splice::new(text), Some(key.0));
        }
    }

    pub fn read_page(&self, key: RequestKey, page: PageRequest, session: &Session) -> Scheduled {
        let (context, host_limit) = (self.context.clone(), session.max_message_bytes());
        self.scheduler.when(async move {
            let answer = context.on_disk(move |dirs, _| page.answer(dirs, host_limit));
            Event::PageRead(key, answer.await)
        })
    }

    /// The traffic thread only copies the message, as it would for the host.
    fn cut(
        &self,
        (server, cap): (&Server, usize),
        message: &Splice<'_>,
        path: ResultPath,
        session: &Session,
    ) -> Option<impl Future<Output = String> + use<>> {
        let host_limit = session.max_message_bytes();
        message
            .length_over(cap.min(host_limit))
            .filter(|_| self.is_on)?;
        let (message, context, config) = (message.to_text(), self.context.clone(), server.config());
        Some(async move {
            let work = context.on_disk(move |dirs, _| {
                save_and_cut(dirs, &message, path, cap, host_limit).unwrap_or((message, None))
            });
            let (message, failure) = work.await;
            if let Some(error) = failure {
                let folder = context.dirs.results();
                let cause = format!("a result was cut, and the rest could not be saved: {error}");
                let hint = format!("check that {} can be written", folder.display());
                context.warn(&config.id, &Diagnosis::new("result-not-saved", cause, hint));
            }
            message
        })
    }
}

/// The message with its result cut, and why that is not saved. `None` if there is nothing to cut.
fn save_and_cut(
    dirs: &Dirs,
    message: &str,
    path: ResultPath,
    cap: usize,
    host_limit: usize,
) -> Option<(String, Option<io::Error>)> {
    let result = Json::parse(message)?.at(path).filter(|it| is_final(*it))?;
    let bytes = result.raw().len();
    let room = cap.min(host_limit.saturating_sub(message.len() - bytes));
    if bytes <= room {
        return None;
    }
    let saved = saved_results::save(dirs, result.raw(), cap);
    let notice = |shown: usize, total: usize| {
        let above = match shown < total {
            true => format!("Above are the first {shown} of {total} bytes of its text"),
            false => "All of its text is above".to_owned(),
        };
        let rest = match &saved {
            Ok(id) if shown < total => format!(
                "Call {RESULT_TOOL} with id \"{id}\", and offset {shown} to read on or a query to search. The whole is saved in {}",
                id.path(dirs).display()
            ),
            Ok(id) => format!("The whole is saved in {}", id.path(dirs).display()),
            Err(error) => format!(
                "The rest is lost, as it could not be saved: {error}. The call was carried out; if it is safe to repeat, ask for less"
            ),
        };
        format!("[This result of {bytes} bytes was cut (maxResultBytes). {above}. {rest}]")
    };
    let mut edits = Splice::new(message);
    edits.replace(result, cut(result, room, notice));
    Some((edits.finish(), saved.err()))
}

/// False for what only announces a task, or asks for input.
fn is_final(result: Json<'_>) -> bool {
    let kind = result.text("resultType");
    result.is_object()
        && !matches!(kind.as_deref(), Some("task" | "input_required"))
        && (result.get("task").is_none() || result.get("content").is_some())
}
