//! A remote server, over Streamable HTTP or HTTP+SSE.
