//! Executable graphs: instantiating, updating and launching them.

use std::collections::{BTreeSet, HashMap};

use super::actor::{Actor, Lane};
use super::node::{COPY, FILL, KERNEL, Step};
use super::queue::{Ticket, Work};
use super::{Driver, Handle, Out, Result, Status, driver};

// The values of `CUgraphInstantiate_flags`.
const AUTO_FREE_ON_LAUNCH: u64 = 1;
const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;
const USE_NODE_PRIORITY: u64 = 8;

// The values of `CUgraphExecUpdateResult`.
const TOPOLOGY_CHANGED: u32 = 2;
const NODE_TYPE_CHANGED: u32 = 3;

pub(crate) struct Executable {
    plan: Plan,
    flags: u64,
    /// Its launches run one after another, even in different streams.
    last_launch: Ticket,
}

/// A graph as it was when it was instantiated.
#[derive(Clone, Default)]
struct Plan {
    /// In the order of creation, by which an update pairs them.
    nodes: Vec<Planned>,
    /// Their indices, each after those that it depends on.
    order: Vec<usize>,
}

#[derive(Clone)]
struct Planned {
    node: Handle,
    step: Step,
    actor: Actor,
    dependencies: Vec<usize>,
    /// Empty unless the step is a child graph.
    child: Plan,
    is_enabled: bool,
}

/// A `CUgraphExecUpdateResultInfo`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct UpdateResult {
    reason: u32,
    node: Handle,
    from_node: Handle,
}

/// A `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Instantiation {
    flags: u64,
    upload_stream: Handle,
    bad_node: Handle,
    has_failed: u32,
}

impl Plan {
    fn of(driver: &Driver, graph: Handle) -> Result<Self> {
        let graph = driver.graphs.find(graph)?;
        let index_of: HashMap<_, _> = graph.nodes.keys().zip(0..).map(|(node, index)| (node.0, index)).collect();
        let mut nodes = Vec::new();
        for (&node, its) in &graph.nodes {
            let dependencies = its.dependencies.iter().map(|node| index_of[&node.0]).collect();
            let (step, actor, child) = (its.step.clone(), its.actor.clone(), Self::within(driver, &its.step)?);
            nodes.push(Planned { node, step, actor, dependencies, child, is_enabled: true });
        }
        let order = in_order(&nodes);
        require!(order.len() == nodes.len(), INVALID_VALUE, "the graph's dependencies form a cycle");
        Ok(Self { nodes, order })
    }

    fn within(driver: &Driver, step: &Step) -> Result<Self> {
        if let Step::Child(graph) = step { Self::of(driver, *graph) } else { Ok(Self::default()) }
    }

    fn find(&mut self, node: Handle) -> Option<&mut Planned> {
        self.nodes.iter_mut().find_map(|its| if its.node == node { Some(its) } else { its.child.find(node) })
    }

    /// Why `new` cannot update it, if it cannot.
    fn difference(&self, new: &Self) -> Option<UpdateResult> {
        let because = |reason, node| Some(UpdateResult { reason, node, from_node: Handle::NULL });
        if self.nodes.len() != new.nodes.len() {
            return because(TOPOLOGY_CHANGED, Handle::NULL);
        }
        self.nodes.iter().zip(&new.nodes).find_map(|(old, new)| {
            if old.dependencies != new.dependencies {
                because(TOPOLOGY_CHANGED, new.node)
            } else if old.step.kind() != new.step.kind() {
                because(NODE_TYPE_CHANGED, new.node)
            } else {
                old.child.difference(&new.child)
            }
        })
    }

    /// Takes the steps of a plan of the same shape. Its nodes keep their handles.
    fn update(&mut self, new: Self) {
        for (old, new) in self.nodes.iter_mut().zip(new.nodes) {
            (old.step, old.actor) = (new.step, new.actor);
            old.child.update(new.child);
        }
    }

    /// Schedules every node after `start`, and returns their tickets and that.
    fn launch(&self, driver: &mut Driver, context: Handle, lane: Lane, start: &[Ticket]) -> Result<Vec<Ticket>> {
        let mut tickets = vec![Ticket::default(); self.nodes.len()];
        for &index in &self.order {
            let Planned { step, actor, dependencies, child, is_enabled, .. } = &self.nodes[index];
            let mut after: Vec<_> = dependencies.iter().map(|&node| &tickets[node]).chain(start).cloned().collect();
            let actor = actor.clone().in_lane(lane);
            let work = match step {
                Step::Work(work) if *is_enabled => work.clone(),
                Step::Work(_) | Step::Allocate { .. } => Work::Wait,
                Step::Free { address, .. } => Work::Free(*address),
                Step::Child(_) => {
                    after = child.launch(driver, context, lane, &after)?;
                    Work::Wait
                }
                Step::WaitForEvent(event) => {
                    after.push(driver.ticket_of(*event)?);
                    Work::Wait
                }
                Step::RecordEvent(event) => {
                    tickets[index] =
                        driver.record(*event, |driver, stamp| driver.schedule(context, &after, stamp, actor))?;
                    continue;
                }
            };
            tickets[index] = driver.schedule(context, &after, work, actor)?;
        }
        tickets.extend_from_slice(start);
        Ok(tickets)
    }
}

/// The oldest node that is ready goes first, so a capture replays in the order it was made in. A cycle is left out.
fn in_order(nodes: &[Planned]) -> Vec<usize> {
    let mut dependents = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        node.dependencies.iter().for_each(|&dependency| dependents[dependency].push(index));
    }
    let mut waits: Vec<_> = nodes.iter().map(|node| node.dependencies.len()).collect();
    let mut ready: BTreeSet<_> = (0..nodes.len()).filter(|&index| waits[index] == 0).collect();
    let next = || {
        let index = ready.pop_first()?;
        for &dependent in &dependents[index] {
            waits[dependent] -= 1;
            ready.extend((waits[dependent] == 0).then_some(dependent));
        }
        Some(index)
    };
    std::iter::from_fn(next).collect()
}

impl Driver {
    fn planned(&mut self, executable: Handle, node: Handle) -> Result<&mut Planned> {
        let found = self.executables.find_mut(executable)?.plan.find(node);
        found.ok_or_else(|| Status::INVALID_VALUE.because("the executable graph was not made from this node"))
    }

    fn switch(&mut self, executable: Handle, node: Handle) -> Result<&mut bool> {
        let Planned { step, is_enabled, .. } = self.planned(executable, node)?;
        let has_one = [KERNEL, COPY, FILL].contains(&step.kind());
        require!(has_one, INVALID_VALUE, "only kernels, copies and fills can be disabled");
        Ok(is_enabled)
    }

    pub fn replace_step(&mut self, executable: Handle, node: Handle, step: Step) -> Result {
        let child = Plan::within(self, &step)?;
        let old = self.planned(executable, node)?.step.clone();
        let step = step.in_place_of(&old, self)?;
        let planned = self.planned(executable, node)?;
        require!(planned.child.difference(&child).is_none(), INVALID_VALUE, "the child graph has another shape");
        planned.step = step;
        planned.child.update(child);
        Ok(())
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
        let plan = Plan::of(&driver, graph)?;
        executable.set_with(|| Ok(driver.executables.add(Executable { plan, flags, last_launch: Ticket::default() })))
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

    fn cuGraphInstantiateWithParams(executable: Out<Handle>, graph: Handle, parameters: Out<Instantiation>) -> Result {
        let given = parameters.get()?;
        let result = cuGraphInstantiateWithFlags(executable, graph, given.flags & !UPLOAD);
        parameters
            .set(Instantiation { bad_node: Handle::NULL, has_failed: result.is_err().into(), ..given })
            .and(result)
    }

    fn cuGraphExecGetFlags(executable: Handle, flags: Out<u64>) -> Result {
        flags.set(driver()?.executables.find(executable)?.flags)
    }

    fn cuGraphUpload(executable: Handle, stream: Handle) -> Result {
        let mut driver = driver()?;
        driver.executables.find(executable)?;
        driver.stream(stream).map(drop)
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) -> Result {
        let driver = &mut *driver()?;
        let Executable { plan, last_launch, .. } = driver.executables.find(executable)?;
        let (plan, last_launch, stream) = (plan.clone(), last_launch.clone(), driver.stream(stream)?);
        if let Some(position) = driver.position_in_capture(stream)? {
            let reason = "a graph cannot be launched into a capture";
            return Err(driver.invalidate(position.capture, Status::STREAM_CAPTURE_UNSUPPORTED.because(reason)));
        }
        let start = driver.submit_after(stream, vec![last_launch], Work::Wait)?;
        let nodes = plan.launch(driver, driver.streams.find(stream)?.context, Lane::Graph(Handle::new()), &[start])?;
        driver.executables.find_mut(executable)?.last_launch = driver.submit_after(stream, nodes, Work::Wait)?;
        Ok(())
    }

    fn cuGraphExecUpdate_v2(executable: Handle, graph: Handle, result: Out<UpdateResult>) -> Result {
        let mut driver = driver()?;
        let new = Plan::of(&driver, graph)?;
        let plan = &mut driver.executables.find_mut(executable)?.plan;
        let difference = plan.difference(&new);
        result.set(difference.unwrap_or_default())?;
        // Programs try an update first, and instantiate anew if it fails, so that is not worth a message.
        difference.map_or(Ok(()), |_| Err(Status::GRAPH_EXEC_UPDATE_FAILURE))?;
        plan.update(new);
        driver.free_unleased_buffers()
    }

    fn cuGraphExecUpdate(executable: Handle, graph: Handle, bad_node: Out<Handle>, reason: Out<u32>) -> Result {
        let mut status = Ok(());
        let result = super::ask(|result| {
            status = cuGraphExecUpdate_v2(executable, graph, result);
            Ok(())
        })?;
        bad_node.set_if_wanted(result.node);
        reason.set(result.reason).and(status)
    }

    fn cuGraphNodeSetEnabled(executable: Handle, node: Handle, is_enabled: u32) -> Result {
        driver()?.switch(executable, node).map(|switch| *switch = is_enabled != 0)
    }

    fn cuGraphNodeGetEnabled(executable: Handle, node: Handle, is_enabled: Out<u32>) -> Result {
        is_enabled.set((*driver()?.switch(executable, node)?).into())
    }

    fn cuGraphExecDestroy(executable: Handle) -> Result {
        let mut driver = driver()?;
        driver.executables.take(executable)?;
        driver.free_unleased_buffers()
    }

    /// Graphs keep no memory back.
    fn cuDeviceGraphMemTrim(device: i32) -> Result {
        super::device::driver_of(device).map(drop)
    }
);
