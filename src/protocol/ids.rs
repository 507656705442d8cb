//! The numbers that we give out. Each kind is its own type, so that one cannot stand for another.

macro_rules! id_types {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            /// Counts up, and returns the new id. The first is 1.
            #[inline]
            pub fn advance(&mut self) -> Self {
                self.0 += 1;
                *self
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
    /// The JSON-RPC id of a request that we send to a server.
    OutgoingId,
}
