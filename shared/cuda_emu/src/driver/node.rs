//! What a graph's nodes do: adding a node of each kind, and reading and changing its parameters.

use std::sync::Arc;

use super::copy::{Copy3d, Transfer};
use super::graph::{EdgeData, nodes_in};
use super::launch::{KernelLaunch, KernelParameters};
use super::manner::{CLUSTER, COOPERATIVE, Manner};
use super::memset::{Fill, FillParameters};
use super::pool::Properties;
use super::queue::Work;
use super::stream::{AttributeValue, HostCall, HostParameters};
use super::{Driver, Handle, In, Out, Refusal, Result, Status, driver};

#[derive(Clone)]
pub(crate) enum Step {
    /// A kernel, a copy, a fill, a host function, or nothing.
    Work(Work),
    Child(Handle),
    WaitForEvent(Handle),
    RecordEvent(Handle),
    /// The memory is allocated when the node is made. The lease keeps it for as long as a graph may use it.
    Allocate {
        parameters: AllocationParameters,
        _lease: Arc<()>,
    },
    Free {
        address: u64,
        _lease: Arc<()>,
    },
}

// The values of `CUgraphNodeType`.
pub(crate) const KERNEL: u32 = 0;
pub(crate) const COPY: u32 = 1;
pub(crate) const FILL: u32 = 2;
const HOST: u32 = 3;
const CHILD: u32 = 4;
const EMPTY: u32 = 5;
const WAIT_FOR_EVENT: u32 = 6;
const RECORD_EVENT: u32 = 7;
const ALLOCATE: u32 = 10;
const FREE: u32 = 11;

/// A `CUDA_MEM_ALLOC_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct AllocationParameters {
    pub pool: Properties,
    pub access: [usize; 2],
    pub bytes: usize,
    pub address: u64,
}

/// The start of a `CUgraphNodeParams`. The kind decides what follows.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct AnyParameters {
    pub kind: u32,
    _reserved: [u32; 3],
}

/// What follows `header`.
///
/// # Safety
/// Its kind must say that a `T` does.
pub(crate) unsafe fn after<T>(header: Out<AnyParameters>) -> Out<T> {
    // SAFETY: as above.
    unsafe { header.at(1).cast() }
}

/// A `CUDA_MEMCPY_NODE_PARAMS` or a `cudaMemcpyNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct CopyNode<T> {
    _flags_and_context: [u64; 2],
    pub copy: T,
}

impl Step {
    pub fn kind(&self) -> u32 {
        match self {
            Self::Work(Work::Kernel(_)) => KERNEL,
            Self::Work(Work::Transfer(_)) => COPY,
            Self::Work(Work::Fill(_)) => FILL,
            Self::Work(Work::Host(_)) => HOST,
            Self::Work(_) => EMPTY,
            Self::Child(_) => CHILD,
            Self::WaitForEvent(_) => WAIT_FOR_EVENT,
            Self::RecordEvent(_) => RECORD_EVENT,
            Self::Allocate { .. } => ALLOCATE,
            Self::Free { .. } => FREE,
        }
    }

    pub fn kernel(parameters: KernelParameters) -> Result<Self> {
        KernelLaunch::new(&*driver()?, parameters, Manner::default()).map(|launch| Self::Work(Work::Kernel(launch)))
    }

    pub fn copy(transfer: Transfer) -> Result<Self> {
        require!(!transfer.size.contains(&0), INVALID_VALUE, "a node cannot copy 0 bytes");
        transfer.check(&driver()?.device).map(|_| Self::Work(Work::Transfer(transfer)))
    }

    fn fill(parameters: FillParameters) -> Result<Self> {
        Fill::new(&driver()?.device, parameters).map(|fill| Self::Work(Work::Fill(fill)))
    }

    fn host(parameters: HostParameters) -> Result<Self> {
        HostCall::function(parameters).map(|call| Self::Work(Work::Host(call)))
    }

    fn of_event(step: fn(Handle) -> Self, event: Handle) -> Result<Self> {
        driver()?.events.find(event).map(|_| step(event))
    }

    fn allocate(place: Out<AllocationParameters>) -> Result<Self> {
        let (mut driver, mut parameters) = (driver()?, place.get()?);
        require!(parameters.bytes > 0, INVALID_VALUE, "cannot allocate 0 bytes");
        parameters.pool.check()?;
        let (context, pool) = (driver.current()?, driver.pools.default);
        parameters.address = driver.allocate_from(pool, context, parameters.bytes)?;
        place.set(parameters).map(|()| driver.lease_to_graph(parameters))
    }

    /// The step that a `CUgraphNodeParams` describes.
    pub fn any(header: Out<AnyParameters>) -> Result<Self> {
        // SAFETY: each kind is read as the member of the union that cuda.h gives it.
        unsafe {
            match header.get()?.kind {
                KERNEL => Self::kernel(after::<KernelNode>(header).get()?.parameters()),
                COPY => Self::copy(after::<CopyNode<Copy3d>>(header).get()?.copy.transfer()?),
                FILL => Self::fill(after(header).get()?),
                HOST => Self::host(after(header).get()?),
                CHILD => Ok(Self::Child(after(header).get()?)),
                EMPTY => Ok(Self::Work(Work::Wait)),
                WAIT_FOR_EVENT => Self::of_event(Self::WaitForEvent, after(header).get()?),
                RECORD_EVENT => Self::of_event(Self::RecordEvent, after(header).get()?),
                ALLOCATE => Self::allocate(after(header)),
                FREE => driver()?.free_in_graph(after(header).get()?),
                kind => {
                    Err(Status::NOT_SUPPORTED.because(format!("the emulator's graphs have no nodes of type {kind}")))
                }
            }
        }
    }

    /// Makes it a new node of `graph`.
    pub fn add(self, node: Out<Handle>, graph: Handle, dependencies: In<Handle>, count: usize) -> Result {
        node.set_with(|| driver()?.add_node(graph, nodes_in(dependencies, In::NULL, count)?, self))
    }

    /// Makes it what `node` does from now on.
    pub fn set(self, node: Handle) -> Result {
        let mut driver = driver()?;
        let old = driver.node(node)?.step.clone();
        let step = self.in_place_of(&old, &driver)?;
        driver.node(node)?.step = driver.adopt(step)?;
        driver.discard(old)
    }

    /// The same in an executable graph alone.
    pub fn set_in(self, executable: Handle, node: Handle) -> Result {
        driver()?.replace_step(executable, node, self)
    }

    /// Itself, as it takes the place of `old`. New parameters leave a kernel its attributes.
    pub fn in_place_of(self, old: &Self, driver: &Driver) -> Result<Self> {
        match (self, old) {
            (Self::Work(Work::Kernel(new)), Self::Work(Work::Kernel(old))) => {
                Ok(Self::Work(Work::Kernel(new.in_manner(driver, old.manner)?)))
            }
            (new, _) if new.kind() == old.kind() && ![ALLOCATE, FREE].contains(&old.kind()) => Ok(new),
            _ => Err(of_another_kind()),
        }
    }
}

fn of_another_kind() -> Refusal {
    Status::INVALID_VALUE.because("the node is of another kind")
}

/// A `CUDA_KERNEL_NODE_PARAMS` from CUDA 12.0 on, which may give a `CUkernel` in place of the function.
#[repr(C)]
#[derive(Clone, Copy)]
struct KernelNode {
    older: KernelParameters,
    kernel: Handle,
    context: Handle,
}

impl KernelNode {
    fn parameters(self) -> KernelParameters {
        let function = if self.older.function == Handle::NULL { self.kernel } else { self.older.function };
        KernelParameters { function, ..self.older }
    }
}

/// What `pick` takes from the step of `node`, which must be of a kind that it knows.
fn read<T>(node: Handle, pick: impl Fn(&Step) -> Option<T>) -> Result<T> {
    pick(&driver()?.node(node)?.step).ok_or_else(of_another_kind)
}

pub(crate) fn transfer_of(node: Handle) -> Result<Transfer> {
    read(node, |step| if let Step::Work(Work::Transfer(transfer)) = step { Some(*transfer) } else { None })
}

/// Its pointers last until the node is changed.
pub(crate) fn kernel_of(node: Handle) -> Result<KernelParameters> {
    read(node, |step| if let Step::Work(Work::Kernel(launch)) = step { Some(launch.parameters()) } else { None })
}

/// The launch of a kernel's node, if the node can have this attribute.
fn launch_with(attribute: u32, node: Handle) -> Result<KernelLaunch> {
    let is_known = [1, COOPERATIVE, CLUSTER, 5, 8, 9, 10, 14].contains(&attribute);
    require!(is_known, NOT_SUPPORTED, "the emulator's kernel nodes have no attribute {attribute}");
    read(node, |step| if let Step::Work(Work::Kernel(launch)) = step { Some(launch.clone()) } else { None })
}

entry_points!(
    fn cuGraphNodeGetType(node: Handle, kind: Out<u32>) -> Result {
        kind.set(driver()?.node(node)?.step.kind())
    }

    fn cuGraphAddNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        any: Out<AnyParameters>,
    ) -> Result {
        Step::any(any)?.add(node, graph, after, count)
    }

    fn cuGraphAddNode_v2(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        edges: In<EdgeData>,
        count: usize,
        any: Out<AnyParameters>,
    ) -> Result {
        nodes_in(after, edges, count).and_then(|_| cuGraphAddNode(node, graph, after, count, any))
    }

    fn cuGraphNodeSetParams(node: Handle, any: Out<AnyParameters>) -> Result {
        Step::any(any)?.set(node)
    }

    fn cuGraphExecNodeSetParams(executable: Handle, node: Handle, any: Out<AnyParameters>) -> Result {
        Step::any(any)?.set_in(executable, node)
    }

    fn cuGraphAddEmptyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize) -> Result {
        Step::Work(Work::Wait).add(node, graph, after, count)
    }

    fn cuGraphAddKernelNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        kernel: In<KernelParameters>,
    ) -> Result {
        Step::kernel(kernel.get()?)?.add(node, graph, after, count)
    }

    fn cuGraphAddKernelNode_v2(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        kernel: In<KernelNode>,
    ) -> Result {
        Step::kernel(kernel.get()?.parameters())?.add(node, graph, after, count)
    }

    fn cuGraphKernelNodeGetParams(node: Handle, kernel: Out<KernelParameters>) -> Result {
        kernel.set(kernel_of(node)?)
    }

    fn cuGraphKernelNodeGetParams_v2(node: Handle, kernel: Out<KernelNode>) -> Result {
        let older = kernel_of(node)?;
        kernel.set(KernelNode { older, kernel: older.function, context: driver()?.current().unwrap_or_default() })
    }

    fn cuGraphKernelNodeSetParams(node: Handle, kernel: In<KernelParameters>) -> Result {
        Step::kernel(kernel.get()?)?.set(node)
    }

    fn cuGraphKernelNodeSetParams_v2(node: Handle, kernel: In<KernelNode>) -> Result {
        Step::kernel(kernel.get()?.parameters())?.set(node)
    }

    fn cuGraphExecKernelNodeSetParams(executable: Handle, node: Handle, kernel: In<KernelParameters>) -> Result {
        Step::kernel(kernel.get()?)?.set_in(executable, node)
    }

    fn cuGraphExecKernelNodeSetParams_v2(executable: Handle, node: Handle, kernel: In<KernelNode>) -> Result {
        Step::kernel(kernel.get()?.parameters())?.set_in(executable, node)
    }

    fn cuGraphKernelNodeGetAttribute(node: Handle, attribute: u32, value: Out<AttributeValue>) -> Result {
        let launch = launch_with(attribute, node)?;
        let mut kept = driver()?.node(node)?.attributes.get(&attribute).copied().unwrap_or_default();
        match attribute {
            COOPERATIVE => kept[0] = launch.manner.cooperative.into(),
            CLUSTER => kept[..3].copy_from_slice(&launch.manner.cluster.unwrap_or_default().map(u32::cast_signed)),
            _ => {}
        }
        value.set(kept)
    }

    fn cuGraphKernelNodeSetAttribute(node: Handle, attribute: u32, value: In<AttributeValue>) -> Result {
        let (launch, value, mut driver) = (launch_with(attribute, node)?, value.get()?, driver()?);
        let manner = launch.manner.with(attribute, value)?;
        driver.node(node)?.step = Step::Work(Work::Kernel(launch.in_manner(&driver, manner)?));
        driver.node(node).map(|node| _ = node.attributes.insert(attribute, value))
    }

    fn cuGraphAddMemcpyNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        copy: In<Copy3d>,
    ) -> Result {
        Step::copy(copy.get()?.transfer()?)?.add(node, graph, after, count)
    }

    fn cuGraphMemcpyNodeGetParams(node: Handle, copy: Out<Copy3d>) -> Result {
        copy.set(Copy3d::describing(transfer_of(node)?))
    }

    fn cuGraphMemcpyNodeSetParams(node: Handle, copy: In<Copy3d>) -> Result {
        Step::copy(copy.get()?.transfer()?)?.set(node)
    }

    fn cuGraphExecMemcpyNodeSetParams(executable: Handle, node: Handle, copy: In<Copy3d>) -> Result {
        Step::copy(copy.get()?.transfer()?)?.set_in(executable, node)
    }

    fn cuGraphAddMemsetNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        fill: In<FillParameters>,
    ) -> Result {
        Step::fill(fill.get()?)?.add(node, graph, after, count)
    }

    fn cuGraphMemsetNodeGetParams(node: Handle, fill: Out<FillParameters>) -> Result {
        fill.set(read(node, |step| if let Step::Work(Work::Fill(Fill(fill))) = step { Some(*fill) } else { None })?)
    }

    fn cuGraphMemsetNodeSetParams(node: Handle, fill: In<FillParameters>) -> Result {
        Step::fill(fill.get()?)?.set(node)
    }

    fn cuGraphExecMemsetNodeSetParams(executable: Handle, node: Handle, fill: In<FillParameters>) -> Result {
        Step::fill(fill.get()?)?.set_in(executable, node)
    }

    fn cuGraphAddHostNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        host: In<HostParameters>,
    ) -> Result {
        Step::host(host.get()?)?.add(node, graph, after, count)
    }

    fn cuGraphHostNodeGetParams(node: Handle, host: Out<HostParameters>) -> Result {
        host.set(read(node, |step| {
            if let Step::Work(Work::Host(HostCall::Function(host))) = step { Some(*host) } else { None }
        })?)
    }

    fn cuGraphHostNodeSetParams(node: Handle, host: In<HostParameters>) -> Result {
        Step::host(host.get()?)?.set(node)
    }

    fn cuGraphExecHostNodeSetParams(executable: Handle, node: Handle, host: In<HostParameters>) -> Result {
        Step::host(host.get()?)?.set_in(executable, node)
    }

    fn cuGraphAddChildGraphNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        child: Handle,
    ) -> Result {
        Step::Child(child).add(node, graph, after, count)
    }

    fn cuGraphChildGraphNodeGetGraph(node: Handle, child: Out<Handle>) -> Result {
        child.set(read(node, |step| if let Step::Child(child) = step { Some(*child) } else { None })?)
    }

    fn cuGraphExecChildGraphNodeSetParams(executable: Handle, node: Handle, child: Handle) -> Result {
        Step::Child(child).set_in(executable, node)
    }

    fn cuGraphAddEventRecordNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    ) -> Result {
        Step::of_event(Step::RecordEvent, event)?.add(node, graph, after, count)
    }

    fn cuGraphEventRecordNodeGetEvent(node: Handle, event: Out<Handle>) -> Result {
        event.set(read(node, |step| if let Step::RecordEvent(event) = step { Some(*event) } else { None })?)
    }

    fn cuGraphEventRecordNodeSetEvent(node: Handle, event: Handle) -> Result {
        Step::of_event(Step::RecordEvent, event)?.set(node)
    }

    fn cuGraphExecEventRecordNodeSetEvent(executable: Handle, node: Handle, event: Handle) -> Result {
        Step::of_event(Step::RecordEvent, event)?.set_in(executable, node)
    }

    fn cuGraphAddEventWaitNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        event: Handle,
    ) -> Result {
        Step::of_event(Step::WaitForEvent, event)?.add(node, graph, after, count)
    }

    fn cuGraphEventWaitNodeGetEvent(node: Handle, event: Out<Handle>) -> Result {
        event.set(read(node, |step| if let Step::WaitForEvent(event) = step { Some(*event) } else { None })?)
    }

    fn cuGraphEventWaitNodeSetEvent(node: Handle, event: Handle) -> Result {
        Step::of_event(Step::WaitForEvent, event)?.set(node)
    }

    fn cuGraphExecEventWaitNodeSetEvent(executable: Handle, node: Handle, event: Handle) -> Result {
        Step::of_event(Step::WaitForEvent, event)?.set_in(executable, node)
    }

    fn cuGraphAddMemAllocNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        allocation: Out<AllocationParameters>,
    ) -> Result {
        Step::allocate(allocation)?.add(node, graph, after, count)
    }

    fn cuGraphMemAllocNodeGetParams(node: Handle, allocation: Out<AllocationParameters>) -> Result {
        allocation.set(read(
            node,
            |step| if let Step::Allocate { parameters, .. } = step { Some(*parameters) } else { None },
        )?)
    }

    fn cuGraphAddMemFreeNode(
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        address: u64,
    ) -> Result {
        let step = driver()?.free_in_graph(address)?;
        step.add(node, graph, after, count)
    }

    fn cuGraphMemFreeNodeGetParams(node: Handle, address: Out<u64>) -> Result {
        address.set(read(node, |step| if let Step::Free { address, .. } = step { Some(*address) } else { None })?)
    }
);
