//! Graphs: their nodes, and the edges between those. `node` says what a node does, and `executable` launches a graph.

use std::collections::{BTreeMap, BTreeSet};

use super::actor::{Actor, Lane};
use super::node::Step;
use super::stream::AttributeValue;
use super::{Driver, Handle, In, Out, Result, Status, check_flags, driver};

#[derive(Clone, Default)]
pub(crate) struct Graph {
    /// Handles grow, so this is in the order of creation.
    pub nodes: BTreeMap<Handle, Node>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub step: Step,
    pub actor: Actor,
    pub dependencies: Vec<Handle>,
    /// A kernel's hints on caching and scheduling, which are only kept.
    pub attributes: BTreeMap<u32, AttributeValue>,
    /// The node that it is a clone of, if any.
    original: Handle,
}

/// A `CUgraphEdgeData`. All zeros is an ordinary edge; the other kinds need compute capability 9.0.
pub(crate) type EdgeData = u64;

/// Reads a list of nodes from the caller.
pub(crate) fn nodes_in(nodes: In<Handle>, edges: In<EdgeData>, count: usize) -> Result<Vec<Handle>> {
    // SAFETY: every function that takes these arrays takes their length too.
    let (nodes, edges) = unsafe { (nodes.to_vec(count)?, edges.to_vec(count).unwrap_or_default()) };
    require!(edges.iter().all(|&edge| edge == 0), NOT_SUPPORTED, "the emulator's graphs have only ordinary edges");
    Ok(nodes)
}

/// Gives the caller a list, in `place` if there is one, with nulls in the rest of its room.
fn give<T: Copy + Default>(all: &[T], place: Out<T>, room: usize) -> usize {
    for index in (0..room).filter(|_| !place.is_null()) {
        // SAFETY: the caller gave `room` as the array's length.
        unsafe { place.at(index) }.set_if_wanted(all.get(index).copied().unwrap_or_default());
    }
    if place.is_null() { all.len() } else { all.len().min(room) }
}

fn give_nodes(all: &[Handle], nodes: Out<Handle>, edges: Out<EdgeData>, count: Out<usize>) -> Result {
    give(&[], edges, count.get()?);
    count.set(give(all, nodes, count.get()?))
}

impl Graph {
    /// Refuses nodes that are not its own, or are listed twice.
    pub fn check_own(&self, nodes: &[Handle]) -> Result {
        let own: BTreeSet<_> = nodes.iter().filter(|node| self.nodes.contains_key(node)).collect();
        require!(own.len() == nodes.len(), INVALID_VALUE, "a node is not of this graph, or is listed twice");
        Ok(())
    }

    /// `nodes`, and all that they depend on.
    pub fn ancestry(&self, nodes: &[Handle]) -> BTreeSet<Handle> {
        let (mut found, mut pending) = (BTreeSet::new(), nodes.to_vec());
        while let Some(handle) = pending.pop() {
            let node = self.nodes.get(&handle).filter(|_| found.insert(handle));
            pending.extend(node.iter().flat_map(|node| &node.dependencies));
        }
        found
    }

    fn nodes_where(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<Handle> {
        self.nodes.iter().filter(|(_, node)| is_wanted(node)).map(|(handle, _)| *handle).collect()
    }
}

impl Driver {
    fn graph_of(&mut self, node: Handle) -> Result<&mut Graph> {
        let found = self.graphs.values_mut().find(|graph| graph.nodes.contains_key(&node));
        found.ok_or_else(|| Status::INVALID_VALUE.because("no graph has this node"))
    }

    pub fn node(&mut self, node: Handle) -> Result<&mut Node> {
        self.graph_of(node)?.nodes.get_mut(&node).ok_or(Status::INVALID_VALUE.into())
    }

    pub fn add_node(&mut self, graph: Handle, dependencies: Vec<Handle>, step: Step) -> Result<Handle> {
        self.graphs.find(graph)?.check_own(&dependencies)?;
        let (handle, actor) = (Handle::new(), Actor::new(Lane::Graph(graph), true));
        let node =
            Node { step: self.adopt(step)?, actor, dependencies, attributes: BTreeMap::new(), original: Handle::NULL };
        self.graphs.find_mut(graph)?.nodes.insert(handle, node);
        Ok(handle)
    }

    /// A node has its own copy of a child graph.
    pub fn adopt(&mut self, step: Step) -> Result<Step> {
        if let Step::Child(graph) = step { self.clone_graph(graph).map(Step::Child) } else { Ok(step) }
    }

    /// Lets go of what a node held.
    pub fn discard(&mut self, step: Step) -> Result {
        if let Step::Child(graph) = step { self.destroy_graph(graph) } else { Ok(()) }
    }

    fn clone_graph(&mut self, graph: Handle) -> Result<Handle> {
        let (nodes, mut clone) = (self.graphs.find(graph)?.nodes.clone(), Graph::default());
        let renamed: BTreeMap<_, _> = nodes.keys().map(|&node| (node, Handle::new())).collect();
        for (original, node) in nodes {
            let dependencies = node.dependencies.iter().map(|node| renamed[node]).collect();
            clone
                .nodes
                .insert(renamed[&original], Node { step: self.adopt(node.step)?, dependencies, original, ..node });
        }
        Ok(self.graphs.add(clone))
    }

    pub fn destroy_graph(&mut self, graph: Handle) -> Result {
        self.graphs.take(graph)?.nodes.into_values().try_for_each(|node| self.discard(node.step))?;
        self.free_unleased_buffers()
    }
}

/// Adds or removes edges: all of them, or none.
fn set_edges(graph: Handle, from: Vec<Handle>, to: Vec<Handle>, is_added: bool) -> Result {
    let mut driver = driver()?;
    let (graph, mut changed) = (driver.graphs.find_mut(graph)?, BTreeMap::new());
    for (from, to) in from.into_iter().zip(to) {
        graph.check_own(&[from, to])?;
        let dependencies = changed.entry(to).or_insert_with(|| graph.nodes[&to].dependencies.clone());
        let state = if is_added { "already" } else { "not" };
        require!(dependencies.contains(&from) != is_added, INVALID_VALUE, "the edge is {state} there");
        if is_added { dependencies.push(from) } else { dependencies.retain(|&node| node != from) }
    }
    for (node, dependencies) in changed {
        graph.nodes.entry(node).and_modify(|node| node.dependencies = dependencies);
    }
    Ok(())
}

entry_points!(
    fn cuGraphCreate(graph: Out<Handle>, flags: u32) -> Result {
        check_flags(flags, 0)?;
        graph.set_with(|| Ok(driver()?.graphs.add(Graph::default())))
    }

    fn cuGraphClone(clone: Out<Handle>, graph: Handle) -> Result {
        clone.set_with(|| driver()?.clone_graph(graph))
    }

    fn cuGraphNodeFindInClone(node: Out<Handle>, original: Handle, clone: Handle) -> Result {
        let found = driver()?.graphs.find(clone)?.nodes_where(|node| node.original == original);
        require!(original != Handle::NULL && !found.is_empty(), INVALID_VALUE, "the graph has no clone of this node");
        node.set(found[0])
    }

    fn cuGraphDestroy(graph: Handle) -> Result {
        let mut driver = driver()?;
        let is_growing = driver.captures.values().any(|capture| capture.graph == graph);
        require!(!is_growing, ILLEGAL_STATE, "the graph is still being captured");
        driver.destroy_graph(graph)
    }

    fn cuGraphDestroyNode(node: Handle) -> Result {
        let mut driver = driver()?;
        let graph = driver.graph_of(node)?;
        graph.nodes.values_mut().for_each(|other| other.dependencies.retain(|&dependency| dependency != node));
        graph.nodes.remove(&node).map_or(Ok(()), |node| driver.discard(node.step))
    }

    fn cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        give_nodes(&driver()?.graphs.find(graph)?.nodes_where(|_| true), nodes, Out::NULL, count)
    }

    fn cuGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        let roots = driver()?.graphs.find(graph)?.nodes_where(|node| node.dependencies.is_empty());
        give_nodes(&roots, nodes, Out::NULL, count)
    }

    fn cuGraphGetEdges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>) -> Result {
        cuGraphGetEdges_v2(graph, from, to, Out::NULL, count)
    }

    fn cuGraphGetEdges_v2(
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        edges: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        let driver = driver()?;
        let nodes = driver.graphs.find(graph)?.nodes.iter();
        let (starts, ends): (Vec<_>, Vec<_>) =
            nodes.flat_map(|(&to, node)| node.dependencies.iter().map(move |&from| (from, to))).unzip();
        give(&ends, to, count.get()?);
        give_nodes(&starts, from, edges, count)
    }

    fn cuGraphNodeGetDependencies(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        cuGraphNodeGetDependencies_v2(node, nodes, Out::NULL, count)
    }

    fn cuGraphNodeGetDependencies_v2(
        node: Handle,
        nodes: Out<Handle>,
        edges: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        give_nodes(&driver()?.node(node)?.dependencies, nodes, edges, count)
    }

    fn cuGraphNodeGetDependentNodes(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
        cuGraphNodeGetDependentNodes_v2(node, nodes, Out::NULL, count)
    }

    fn cuGraphNodeGetDependentNodes_v2(
        node: Handle,
        nodes: Out<Handle>,
        edges: Out<EdgeData>,
        count: Out<usize>,
    ) -> Result {
        give_nodes(
            &driver()?.graph_of(node)?.nodes_where(|other| other.dependencies.contains(&node)),
            nodes,
            edges,
            count,
        )
    }

    fn cuGraphAddDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize) -> Result {
        cuGraphAddDependencies_v2(graph, from, to, In::NULL, count)
    }

    fn cuGraphAddDependencies_v2(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        edges: In<EdgeData>,
        count: usize,
    ) -> Result {
        set_edges(graph, nodes_in(from, edges, count)?, nodes_in(to, edges, count)?, true)
    }

    fn cuGraphRemoveDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize) -> Result {
        cuGraphRemoveDependencies_v2(graph, from, to, In::NULL, count)
    }

    fn cuGraphRemoveDependencies_v2(
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        edges: In<EdgeData>,
        count: usize,
    ) -> Result {
        set_edges(graph, nodes_in(from, edges, count)?, nodes_in(to, edges, count)?, false)
    }
);
