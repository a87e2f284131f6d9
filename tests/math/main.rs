//! Quick checks of `falx::math` on the host. `scripts/accuracy` makes the thorough ones.

mod bounds;
mod exact;
mod functions;
mod samples;
