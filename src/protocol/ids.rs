//! The numbers that we give out. Each kind is its own type, so that one cannot stand for another.

macro_rules! id_types {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            /// Counts up, and returns the new id. The first is 1.
            #[inline]
            #[allow(dead_code, reason = "not every kind has a counter of its own")]
            pub fn advance(&mut self) -> Self {
                self.0 += 1;
                *self
            }
        }

        impl From<$name> for u64 {
            #[inline]
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(out)
            }
        }
    )*};
}

id_types! {
    /// One of the host's requests, in order of arrival. The host's own id is a `wire::Id`.
    RequestKey,
    /// A request that has been forwarded. It has the number of the `RequestKey` that began it,
    /// which is `call` in a transcript.
    CallId,
    /// The JSON-RPC id of a request that we send to a server.
    OutgoingId,
    /// The JSON-RPC id of a request that we send to the host.
    ServerRequestId,
    /// One of the host's JSON-RPC batches.
    BatchId,
    /// One generation of one server.
    ConnectionId,
}
