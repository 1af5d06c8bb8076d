//! What generated code calls. Nothing here is public API.
