//! What the runtime needs of a device that has its own memory and works beside the host.

use std::ptr::NonNull;

use super::Result;

/// A queue of the driver's, whose work runs in order. It holds the driver's own handle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stream(pub usize);

/// A place in a [`Stream`] that can be waited for: the driver's event.
#[derive(Clone, Copy)]
pub struct Marker(pub(super) usize);

/// Work that was captured, and can be queued again with one call.
pub struct Graph(pub(super) usize);

/// Where a copy goes. An address on the host's side is a pointer whose provenance is exposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the host's memory to the device's.
    ToDevice,
    /// From the device's memory to the host's.
    ToHost,
    /// Between two addresses that the device's kernels could use.
    Within,
}

/// A device's memory and streams. Sizes are in bytes, and never zero. Streams and markers are never destroyed.
///
/// Each [`Stream`] that is passed in must be a live one of this device.
pub trait Accelerator: Send + Sync {
    /// The bytes of its memory.
    fn memory_size(&self) -> u64;

    /// How many of them no program has allocated.
    fn free_memory(&self) -> Result<u64>;

    /// The address of new device memory, whose contents are unspecified.
    fn allocate(&self, size: usize) -> Result<u64>;

    /// Frees device memory. This may wait for all of the device's work.
    ///
    /// # Safety
    ///
    /// [`allocate`](Self::allocate) gave the address, and nothing uses it any more.
    unsafe fn free(&self, address: u64);

    /// New page-locked host memory, whose contents are unspecified, and the address at which kernels reach it.
    fn allocate_pinned(&self, size: usize) -> Result<(NonNull<u8>, u64)>;

    /// Frees page-locked memory. This may wait for all of the device's work.
    ///
    /// # Safety
    ///
    /// [`allocate_pinned`](Self::allocate_pinned) gave the pointer, and nothing uses it any more.
    unsafe fn free_pinned(&self, memory: NonNull<u8>);

    /// A stream that is not ordered with any other.
    fn new_stream(&self) -> Result<Stream>;

    /// Queues the filling of memory with copies of an element.
    ///
    /// # Safety
    ///
    /// The size is a multiple of the element's. Both the memory and the element stay valid until the work is over.
    unsafe fn fill(&self, stream: Stream, address: u64, size: usize, element: &[u8]) -> Result<()>;

    /// Queues a copy. With host memory that is not pinned, the call may also wait for it.
    ///
    /// # Safety
    ///
    /// The two parts do not overlap, and stay valid until the copy is over.
    unsafe fn copy(&self, stream: Stream, direction: Direction, from: u64, to: u64, size: usize) -> Result<()>;

    /// Blocks until all that the stream holds is over. After an error, none of it runs any more.
    fn wait(&self, stream: Stream) -> Result<()>;

    /// A marker, which notes the time at which it is reached if it is `timed`.
    fn new_marker(&self, timed: bool) -> Result<Marker>;

    /// Moves a marker to the end of a stream.
    fn mark(&self, stream: Stream, marker: Marker) -> Result<()>;

    /// Holds a stream's later work until the place that the marker has now is reached.
    fn follow(&self, stream: Stream, marker: Marker) -> Result<()>;

    /// Whether all before the marker is over.
    fn is_reached(&self, marker: Marker) -> Result<bool>;

    /// Blocks until all before the marker is over. After an error, none of it runs any more.
    fn wait_for(&self, marker: Marker) -> Result<()>;

    /// The seconds from one timed marker to another, on the device's clock. Both have been reached.
    fn seconds_between(&self, first: Marker, second: Marker) -> Result<f64>;

    /// Makes calls into the vendor's other libraries, with this device as the thread's current one.
    fn while_current(&self, calls: &mut dyn FnMut()) -> Result<()>;

    /// Its graphs, if the driver has them.
    fn graphs(&self) -> Option<&dyn Graphs>;
}

/// Captures launches, fills and copies, to queue them all at once later.
pub trait Graphs {
    /// Makes a graph of what `enqueue` gives to its stream, and runs none of it. Rewriting an `old` graph with the same
    /// steps is cheaper than making a new one. `old` is gone after an error.
    fn capture(&self, old: Option<Graph>, enqueue: &mut dyn FnMut(Stream) -> Result<()>) -> Result<Graph>;

    /// Whether [`capture`](Self::capture) gains anything from an old graph.
    fn can_update(&self) -> bool;

    /// Queues a graph's work.
    ///
    /// # Safety
    ///
    /// What each captured call asked of its caller holds now.
    unsafe fn launch(&self, graph: &Graph, stream: Stream) -> Result<()>;

    /// Frees a graph, once its queued launches are over.
    fn destroy(&self, graph: Graph);
}
