//! The steps that need no other server: program found, started, handshake, lists, stdout clean.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, interval_at, timeout};

use super::framing::answers_a_frame;
use super::report::{Progress, Report, counted};
use crate::catalog::{Kind, Listing};
use crate::config::{Launch, Server};
use crate::diagnose::{self, Diagnosis, Output};
use crate::downstream::{self, CachedState, ClientHello, Connection, Context, InitializeResult};
use crate::transport::child;
use crate::wire::Json;

/// After this long with no answer, a server that seems stuck is named.
const SLOW_ANSWER: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(500);

/// Fills the catalog cache if the server works. The server is gone afterwards.
pub async fn run_steps(
    context: &Context,
    server: &Server,
    on_progress: &dyn Fn(Progress),
) -> Report {
    let hello = ClientHello::last_used(&context.dirs).await;
    let steps = Steps {
        context,
        server,
        hello,
        on_progress,
        report: RefCell::default(),
        connection: RefCell::default(),
        step_began: Cell::new(Instant::now()),
    };
    let listing = steps.run().await;
    let connection = steps.connection.take();
    let explain = |why| {
        downstream::with_withheld_variables(
            why,
            server,
            connection.as_deref(),
            &context.environment,
        )
    };
    if let Some(connection) = &connection {
        connection.close().await;
    }
    let mut report = steps.report.take();
    match listing {
        Ok(listing) => report.listing = Some(Rc::new(listing)),
        Err(why) if why.code == "no-answer" && steps.reads_only_frames().await => {
            report.failure = Some(diagnose::reads_only_frames());
        }
        Err(why) => report.failure = Some(explain(why)),
    }
    // Some servers list no tool without their key.
    for why in (report.warnings.iter_mut()).filter(|why| why.code == "empty-list") {
        *why = explain(why.clone());
    }
    report
}

struct Steps<'a> {
    context: &'a Context,
    server: &'a Server,
    hello: ClientHello,
    on_progress: &'a dyn Fn(Progress),
    report: RefCell<Report>,
    connection: RefCell<Option<Rc<Connection>>>,
    step_began: Cell<Instant>,
}

impl Steps<'_> {
    async fn run(&self) -> Result<Listing, Diagnosis> {
        let filling = self.context.secrets.fill(self.server);
        let pending = |_, _: &Output| downstream::still_waiting(self.server);
        let server = self.watch("reading secrets", filling, pending).await?;
        if let sources @ [_, ..] = &self.server.sources()[..] {
            self.complete("secrets", counted(sources.len(), "value"), Vec::new());
        }
        if let Launch::Command(command) = &server.launch {
            let program = child::find_program(command, &self.context.environment).await?;
            self.complete("program found", program.display().to_string(), Vec::new());
        }

        let on_step = |step| self.on_opening_step(step);
        let opening = downstream::connect(self.context, &server, &self.hello, &on_step);
        let no_answer =
            |waited, output: &Output| diagnose::no_answer(waited, output, &self.server.launch);
        let connection = self.watch("starting", opening, no_answer).await?;
        let initialized = connection.initialize_result();
        self.complete("handshake", identity(initialized), Vec::new());

        let limit = self.server.start_timeout;
        let listing = downstream::list_all(&connection);
        let listing = timeout(limit, self.watch("listing", listing, diagnose::no_list))
            .await
            .map_err(|_| diagnose::no_list(limit, &connection.output()))??;
        let warnings = Vec::from_iter(missing_tools_warning(initialized, &listing));
        self.complete("lists", contents(&listing), warnings);

        if connection.pid().is_some() {
            let warnings = diagnose::stdout_faults(&connection.output());
            self.complete("stdout clean", String::new(), warnings);
        }
        self.store_in_cache(&connection, &listing).await;
        Ok(listing)
    }

    async fn reads_only_frames(&self) -> bool {
        let limit = self.server.start_timeout.min(SLOW_ANSWER);
        matches!(self.server.launch, Launch::Command(_))
            && answers_a_frame(self.context, self.server, &self.hello, limit).await
    }

    fn on_opening_step(&self, step: downstream::Step) {
        let downstream::Step::Started(connection) = step else {
            return;
        };
        let pid = connection.pid();
        let whose = match connection.is_shared() {
            true => ", the shared copy that is running (`trunkline restart` loads newer code)",
            false => "",
        };
        // A second launch, for the other era, is part of the handshake.
        if let (None, Some(pid)) = (self.connection.replace(Some(connection)), pid) {
            self.complete("started", format!("process {pid}{whose}"), Vec::new());
        }
    }

    fn complete(&self, name: &'static str, detail: String, warnings: Vec<Diagnosis>) {
        let took = self.step_began.replace(Instant::now()).elapsed();
        let step = self
            .report
            .borrow_mut()
            .complete(name, took, detail, warnings);
        (self.on_progress)(Progress::Step(step));
    }

    /// Reports on `work` until it is done. A prompt can come at any time, such as after a download.
    async fn watch<T>(
        &self,
        activity: &str,
        work: impl Future<Output = T>,
        likely_cause: impl Fn(Duration, &Output) -> Diagnosis,
    ) -> T {
        let (mut work, began) = (pin!(work), Instant::now());
        let mut ticks = interval_at(began + TICK, TICK);
        let (mut last_code, mut named) = (String::new(), Vec::new());
        loop {
            let waited = tokio::select! {
                biased;
                done = &mut work => return done,
                tick = ticks.tick() => tick - began,
            };
            let output = self.connection.borrow().as_deref().map(Connection::output);
            let output = output.unwrap_or_default();
            (self.on_progress)(Progress::Waiting(match output.last_line() {
                Some(line) => format!("{activity}: {}", line.trim()),
                None => activity.to_owned(),
            }));
            let likely = likely_cause(waited, &output);
            // One look can catch a healthy server in the middle of a line.
            let has_lasted = std::mem::replace(&mut last_code, likely.code.clone()) == likely.code;
            let is_stuck =
                has_lasted && waited >= SLOW_ANSWER && !diagnose::is_inconclusive(&likely);
            if is_stuck && waited < self.server.start_timeout && !named.contains(&likely.code) {
                named.push(likely.code.clone());
                (self.on_progress)(Progress::Stuck(likely));
            }
        }
    }

    /// Cursor's gateway will run in the home folder, where a lazy server with no listing of that
    /// folder's would be started. So that folder gets this listing too, unless it has one.
    async fn store_in_cache(&self, connection: &Connection, listing: &Listing) {
        let (context, hello, fresh) = (self.context, &self.hello, (connection.era(), listing));
        CachedState::store(context, self.server, hello, fresh).await;
        if let Some(at_home) = std::env::home_dir().and_then(|home| in_folder(self.server, home))
            && let other = CachedState::load(context, &at_home, hello).await
            && other.get().listing.is_none()
        {
            CachedState::store(context, &at_home, hello, fresh).await;
        }
    }
}

/// Lets `to` start from what `from` listed.
pub async fn copy_cache(context: &Context, from: &Server, to: &Server) {
    let hello = ClientHello::last_used(&context.dirs).await;
    let listed = CachedState::load(context, from, &hello).await;
    if listed.get().listing.is_none() {
        return;
    }
    let mut copy = CachedState::load(context, to, &hello).await;
    copy.update(context, |cached| cached.clone_from(listed.get()))
        .await;
}

/// The server as it runs from `folder`. None if that makes no difference, or the entry has a `cwd`.
pub fn in_folder(server: &Server, folder: PathBuf) -> Option<Server> {
    let mut moved = server.clone();
    match &mut moved.launch {
        Launch::Command(command) if command.cwd.is_none() => command.cwd = Some(folder),
        _ => return None,
    }
    Some(moved)
}

/// `weather 1.2.0, protocol 2025-11-25`.
fn identity(initialized: &InitializeResult) -> String {
    let info = Json::parse(&initialized.server_info);
    let words = ["name", "version"].iter().filter_map(|key| info?.text(key));
    let name = Vec::from_iter(words).join(" ");
    let comma = if name.is_empty() { "" } else { ", " };
    format!("{name}{comma}protocol {}", initialized.version)
}

/// `3 tools, 1 prompt`.
fn contents(listing: &Listing) -> String {
    let shown = Kind::ALL.into_iter().filter_map(|kind| {
        let count = listing.items(kind).len();
        (count > 0 || kind == Kind::Tools).then(|| counted(count, kind.noun()))
    });
    shown.collect::<Vec<_>>().join(", ")
}

fn missing_tools_warning(initialized: &InitializeResult, listing: &Listing) -> Option<Diagnosis> {
    let undeclared = |hint: &str| {
        let cause = "the server does not declare the `tools` capability";
        let evidence = format!("capabilities: {}", initialized.capabilities);
        Diagnosis::new("no-tools-capability", cause, hint).with_evidence([evidence])
    };
    let is_empty = listing.items(Kind::Tools).is_empty();
    match (initialized.declares(&["tools"]), is_empty) {
        (true, false) => None,
        (true, true) => Some(Diagnosis::new(
            "empty-list",
            "the server's list of tools is empty",
            "some servers list tools only once they have a key or a flag: compare \"env\" and \"args\" with its README",
        )),
        (false, false) => Some(undeclared(
            "Trunkline lists its tools anyway, but a host would not: the server should declare \"tools\": {}",
        )),
        (false, true) => Some(undeclared(
            "that is right if it has only prompts or resources; otherwise it should declare \"tools\": {}",
        )),
    }
}
