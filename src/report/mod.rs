//! Shows, exports and replays transcripts.
