//! Measures per-call latency, directly and through the gateway.
