//! What the servers offer, merged under one set of names.
