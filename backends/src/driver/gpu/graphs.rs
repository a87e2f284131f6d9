//! Graphs, made by capturing a stream. Capturing again and updating costs no more than setting each node's parameters.

use std::sync::PoisonError;

use super::{Gpu, GraphApi, Vendor};
use crate::driver::{Accelerator, DriverError, Graph, Graphs, Result, Stream};

/// Lets this and other threads allocate and wait meanwhile.
const CAPTURE_RELAXED: u32 = 2;

impl<V: Vendor> Gpu<V> {
    fn graph_api(&self) -> &GraphApi {
        self.vendor.graph_api().expect("only a vendor with graphs offers them")
    }

    /// The driver's description of a graph, which the caller destroys.
    fn template(&self, enqueue: &mut dyn FnMut(Stream) -> Result<()>) -> Result<usize> {
        let spares = || self.capturing_streams.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = spares().pop();
        let (api, stream, mut template) = (self.graph_api(), spare.map_or_else(|| self.new_stream(), Ok)?, 0);
        // SAFETY: no other thread has the stream, and the template is new.
        unsafe {
            api.begin_capture(stream.0, CAPTURE_RELAXED).inspect_err(|_| spares().push(stream))?;
            let enqueued = enqueue(stream);
            let ended = api.end_capture(stream.0, &mut template).map_err(DriverError::from);
            if ended.is_ok() {
                spares().push(stream);
                if enqueued.is_err() {
                    _ = api.destroy_template(template);
                }
            }
            enqueued.and(ended).map(|()| template)
        }
    }
}

impl<V: Vendor> Graphs for Gpu<V> {
    fn capture(&self, mut old: Option<Graph>, enqueue: &mut dyn FnMut(Stream) -> Result<()>) -> Result<Graph> {
        let api = self.graph_api();
        let graph = self.vendor.enter(|| {
            let (template, mut node, mut outcome, mut new) = (self.template(enqueue)?, 0, 0, 0);
            // SAFETY: the template and the old graph are live, and each call writes only the variables that it is given.
            unsafe {
                // An update is refused if the steps differ by more than their parameters.
                let graph = match old
                    .take_if(|old| V::UPDATES_GRAPHS && api.update(old.0, template, &mut node, &mut outcome).is_ok())
                {
                    Some(updated) => Ok(updated),
                    None => api.instantiate(&mut new, template, 0).map(|()| Graph(new)),
                };
                _ = api.destroy_template(template);
                Ok(graph?)
            }
        });
        old.into_iter().for_each(|old| self.destroy(old));
        graph
    }

    fn can_update(&self) -> bool {
        V::UPDATES_GRAPHS
    }

    unsafe fn launch(&self, graph: &Graph, Stream(stream): Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|_| unsafe { self.graph_api().launch(graph.0, stream) })
    }

    fn destroy(&self, graph: Graph) {
        // SAFETY: a `Graph` is the only holder of its handle. The driver waits for launches in flight.
        _ = self.call(|_| unsafe { self.graph_api().destroy(graph.0) });
    }
}
