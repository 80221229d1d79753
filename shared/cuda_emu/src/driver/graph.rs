//! Graphs made by capture. One replays in the order it was captured in, which respects every dependency.

use std::sync::Arc;

use super::queue::Work;
use super::{Handle, Out, Result, Status, driver};

// The values of `CUgraphInstantiate_flags` that a captured graph may take.
const AUTO_FREE_ON_LAUNCH: u64 = 1;
const DEVICE_LAUNCH: u64 = 4;
const USE_NODE_PRIORITY: u64 = 8;

/// A `CUgraph`, or the `CUgraphExec` made from one.
#[derive(Clone)]
pub(crate) struct Graph {
    nodes: Arc<[(Handle, Work)]>,
    _memory_lease: Arc<()>,
}

impl Graph {
    pub fn new(work: Vec<Work>, memory_lease: Arc<()>) -> Self {
        Self { nodes: work.into_iter().map(|work| (Handle::new(), work)).collect(), _memory_lease: memory_lease }
    }
}

/// Its `CUgraphNodeType`.
fn node_type(work: &Work) -> u32 {
    match work {
        Work::Kernel(_) => 0,
        Work::Transfer(_) => 1,
        Work::Fill(_) => 2,
        Work::Host(_) => 3,
        Work::Free(_) | Work::Stamp(_) | Work::Wait => 5,
    }
}

entry_points!(
    fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64) -> Result {
        let mut driver = driver()?;
        driver.current()?;
        let known = AUTO_FREE_ON_LAUNCH | DEVICE_LAUNCH | USE_NODE_PRIORITY;
        let clash = AUTO_FREE_ON_LAUNCH | DEVICE_LAUNCH;
        require!(
            flags & !known == 0 && flags & clash != clash,
            INVALID_VALUE,
            "{flags:#x} is not a valid set of flags"
        );
        let graph = driver.graphs.find(graph)?.clone();
        executable.set_with(|| Ok(driver.executables.add(graph)))
    }

    fn cuGraphInstantiate_v2(
        executable: Out<Handle>,
        graph: Handle,
        _bad_node: usize,
        _log: usize,
        _size: usize,
    ) -> Result {
        cuGraphInstantiateWithFlags(executable, graph, 0)
    }

    fn cuGraphClone(clone: Out<Handle>, graph: Handle) -> Result {
        let mut driver = driver()?;
        let graph = driver.graphs.find(graph)?.clone();
        clone.set_with(|| Ok(driver.graphs.add(graph)))
    }

    fn cuGraphUpload(executable: Handle, stream: Handle) -> Result {
        let mut driver = driver()?;
        driver.executables.find(executable)?;
        driver.stream(stream).map(drop)
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) -> Result {
        let mut driver = driver()?;
        let nodes = driver.executables.find(executable)?.nodes.clone();
        let stream = driver.stream(stream)?;
        if let Some(position) = driver.position_in_capture(stream)? {
            let reason = "a graph cannot be launched into a capture";
            return Err(driver.invalidate(position.capture, Status::STREAM_CAPTURE_UNSUPPORTED.because(reason)));
        }
        nodes.iter().try_for_each(|(_, work)| driver.submit(stream, work.clone()))
    }

    fn cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        let driver = driver()?;
        let all = &driver.graphs.find(graph)?.nodes;
        if nodes.is_null() {
            return count.set(all.len());
        }
        let capacity = count.get()?;
        for index in 0..capacity {
            // SAFETY: the caller gave `capacity` as the array's length.
            unsafe { nodes.at(index) }.set(all.get(index).map_or(Handle::NULL, |node| node.0))?;
        }
        count.set(capacity.min(all.len()))
    }

    fn cuGraphNodeGetType(node: Handle, kind: Out<u32>) -> Result {
        let driver = driver()?;
        let found = driver.graphs.values().flat_map(|graph| graph.nodes.iter()).find(|(handle, _)| *handle == node);
        kind.set(node_type(&found.ok_or_else(|| Status::INVALID_VALUE.because("no graph has this node"))?.1))
    }

    fn cuGraphDestroy(graph: Handle) -> Result {
        let mut driver = driver()?;
        driver.graphs.take(graph)?;
        driver.free_unleased_buffers()
    }

    fn cuGraphExecDestroy(executable: Handle) -> Result {
        let mut driver = driver()?;
        driver.executables.take(executable)?;
        driver.free_unleased_buffers()
    }
);
