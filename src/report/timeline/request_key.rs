//! Which request a recorded message belongs to.

use compact_str::CompactString;

use crate::transcript::{Direction, Record};

/// A request on one side of the gateway, as its reply or cancellation names it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Hop {
    pub server: Option<CompactString>,
    pub direction: Direction,
    id: CompactString,
}

/// What a message does to its hop.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Request,
    Reply,
    Cancellation,
}

impl Hop {
    pub fn of(record: &Record) -> Option<(Role, Self)> {
        let (direction, message) = record.traffic()?;
        let (role, id, direction) = match (message.id, message.method, direction) {
            (Some(id), Some(_), _) => (Role::Request, id, direction),
            (Some(id), None, Direction::In) => (Role::Reply, id, Direction::Out),
            (Some(id), None, Direction::Out) => (Role::Reply, id, Direction::In),
            _ if message.method?.is("notifications/cancelled") => {
                (Role::Cancellation, message.param("requestId")?, direction)
            }
            _ => return None,
        };
        let server = record.server.as_deref().map(Into::into);
        Some((
            role,
            Self {
                server,
                direction,
                id: id.raw().into(),
            },
        ))
    }
}
