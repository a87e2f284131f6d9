//! The syntax tree that Falx's macros write and its compiler reads.
