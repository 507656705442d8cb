//! The methods that a host may call, in each era.

use crate::catalog::Kind;
use crate::protocol::Era;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Initialize,
    Discover,
    Ping,
    List(Kind),
    CallTool,
    GetPrompt,
    Read,
    Complete,
    Subscribe,
    Unsubscribe,
    Listen,
    SetLevel,
    ListTasks,
    /// `tasks/result`, whose reply ends the task.
    TaskResult,
    /// `tasks/get`, `tasks/cancel` or `tasks/update`.
    OtherTask,
    Unknown,
}

impl Method {
    #[inline]
    pub fn named(name: &str, era: Era) -> Self {
        match (name, era) {
            ("tools/call", _) => Self::CallTool,
            ("prompts/get", _) => Self::GetPrompt,
            ("resources/read", _) => Self::Read,
            ("completion/complete", _) => Self::Complete,
            ("initialize", _) => Self::Initialize,
            ("server/discover", _) => Self::Discover,
            ("tasks/get" | "tasks/cancel", _) | ("tasks/update", Era::Modern) => Self::OtherTask,
            ("subscriptions/listen", Era::Modern) => Self::Listen,
            ("ping", Era::Legacy) => Self::Ping,
            ("resources/subscribe", Era::Legacy) => Self::Subscribe,
            ("resources/unsubscribe", Era::Legacy) => Self::Unsubscribe,
            ("logging/setLevel", Era::Legacy) => Self::SetLevel,
            ("tasks/list", Era::Legacy) => Self::ListTasks,
            ("tasks/result", Era::Legacy) => Self::TaskResult,
            _ => Kind::ALL
                .into_iter()
                .find(|kind| kind.method() == name)
                .map_or(Self::Unknown, Self::List),
        }
    }

    /// Whether `input_required` may answer it.
    pub fn takes_input(self) -> bool {
        matches!(self, Self::CallTool | Self::GetPrompt | Self::Read)
    }
}
