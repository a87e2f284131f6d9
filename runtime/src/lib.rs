//! Falx's devices, queues, buffers and events.
