//! Falx's procedural macros.
