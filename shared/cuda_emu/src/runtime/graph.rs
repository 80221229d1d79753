//! Graphs and capture. Only the nodes of kernels and copies differ from the driver's.

use super::copy::{Copy3d, Direction};
use super::registry;
use crate::driver::executable::{Instantiation, UpdateResult};
use crate::driver::graph::{EdgeData, nodes_in};
use crate::driver::launch::KernelParameters;
use crate::driver::memset::FillParameters;
use crate::driver::node::{self, AllocationParameters, AnyParameters, CopyNode, Step};
use crate::driver::stream::{AttributeValue, HostParameters};
use crate::driver::{Handle, In, Out, Result, Text};

/// The runtime gives a kernel by its host address.
fn kernel_step(parameters: KernelParameters) -> Result<Step> {
    Step::kernel(KernelParameters { function: registry::function(parameters.function.0)?, ..parameters })
}

/// The step that a `cudaGraphNodeParams` describes.
fn any_step(header: Out<AnyParameters>) -> Result<Step> {
    // SAFETY: each kind is read as the member of the union that driver_types.h gives it.
    unsafe {
        match header.get()?.kind {
            node::KERNEL => kernel_step(node::after(header).get()?),
            node::COPY => Step::copy(node::after::<CopyNode<Copy3d>>(header).get()?.copy.transfer()?),
            _ => Step::any(header),
        }
    }
}

/// Where the caller wants a new node, and the nodes that it is to depend on.
type New = Out<Handle>;
type Nodes = In<Handle>;

same_as_in_the_driver! {
    cudaStreamBeginCapture = capture::cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    cudaStreamBeginCaptureToGraph = capture::cuStreamBeginCaptureToGraph(
        stream: Handle, graph: Handle, after: Nodes, edges: In<EdgeData>, count: usize, mode: u32);
    cudaStreamEndCapture = capture::cuStreamEndCapture(stream: Handle, graph: Out<Handle>);
    cudaStreamIsCapturing = capture::cuStreamIsCapturing(stream: Handle, state: Out<u32>);
    cudaStreamGetCaptureInfo = capture::cuStreamGetCaptureInfo_v3(
        stream: Handle, state: Out<u32>, id: Out<usize>, graph: Out<Handle>, nodes: Out<*const Handle>,
        edges: Out<*const EdgeData>, count: Out<usize>);
    cudaStreamUpdateCaptureDependencies = capture::cuStreamUpdateCaptureDependencies_v2(
        stream: Handle, nodes: Nodes, edges: In<EdgeData>, count: usize, flags: u32);
    cudaThreadExchangeStreamCaptureMode = capture::cuThreadExchangeStreamCaptureMode(mode: Out<u32>);

    cudaGraphCreate = graph::cuGraphCreate(graph: Out<Handle>, flags: u32);
    cudaGraphClone = graph::cuGraphClone(clone: Out<Handle>, graph: Handle);
    cudaGraphNodeFindInClone = graph::cuGraphNodeFindInClone(node: Out<Handle>, original: Handle, clone: Handle);
    cudaGraphDestroy = graph::cuGraphDestroy(graph: Handle);
    cudaGraphDestroyNode = graph::cuGraphDestroyNode(node: Handle);
    cudaGraphDebugDotPrint = dot::cuGraphDebugDotPrint(graph: Handle, path: Text, flags: u32);
    cudaGraphGetNodes = graph::cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>);
    cudaGraphGetRootNodes = graph::cuGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>);
    cudaGraphGetEdges = graph::cuGraphGetEdges_v2(
        graph: Handle, from: Out<Handle>, to: Out<Handle>, edges: Out<EdgeData>, count: Out<usize>);
    cudaGraphNodeGetDependencies = graph::cuGraphNodeGetDependencies_v2(
        node: Handle, nodes: Out<Handle>, edges: Out<EdgeData>, count: Out<usize>);
    cudaGraphNodeGetDependentNodes = graph::cuGraphNodeGetDependentNodes_v2(
        node: Handle, nodes: Out<Handle>, edges: Out<EdgeData>, count: Out<usize>);
    cudaGraphAddDependencies = graph::cuGraphAddDependencies_v2(
        graph: Handle, from: Nodes, to: Nodes, edges: In<EdgeData>, count: usize);
    cudaGraphRemoveDependencies = graph::cuGraphRemoveDependencies_v2(
        graph: Handle, from: Nodes, to: Nodes, edges: In<EdgeData>, count: usize);

    cudaGraphInstantiate = executable::cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64);
    cudaGraphInstantiateWithFlags = executable::cuGraphInstantiateWithFlags(
        executable: Out<Handle>, graph: Handle, flags: u64);
    cudaGraphInstantiateWithParams = executable::cuGraphInstantiateWithParams(
        executable: Out<Handle>, graph: Handle, parameters: Out<Instantiation>);
    cudaGraphExecGetFlags = executable::cuGraphExecGetFlags(executable: Handle, flags: Out<u64>);
    cudaGraphUpload = executable::cuGraphUpload(executable: Handle, stream: Handle);
    cudaGraphLaunch = executable::cuGraphLaunch(executable: Handle, stream: Handle);
    cudaGraphExecUpdate = executable::cuGraphExecUpdate_v2(executable: Handle, graph: Handle, why: Out<UpdateResult>);
    cudaGraphNodeSetEnabled = executable::cuGraphNodeSetEnabled(executable: Handle, node: Handle, is_enabled: u32);
    cudaGraphNodeGetEnabled = executable::cuGraphNodeGetEnabled(executable: Handle, node: Handle, is_enabled: Out<u32>);
    cudaGraphExecDestroy = executable::cuGraphExecDestroy(executable: Handle);
    cudaDeviceGraphMemTrim = executable::cuDeviceGraphMemTrim(device: i32);

    cudaGraphNodeGetType = node::cuGraphNodeGetType(node: Handle, kind: Out<u32>);
    cudaGraphAddEmptyNode = node::cuGraphAddEmptyNode(node: New, graph: Handle, after: Nodes, count: usize);
    cudaGraphKernelNodeGetAttribute = node::cuGraphKernelNodeGetAttribute(
        node: Handle, attribute: u32, value: Out<AttributeValue>);
    cudaGraphKernelNodeSetAttribute = node::cuGraphKernelNodeSetAttribute(
        node: Handle, attribute: u32, value: In<AttributeValue>);
    cudaGraphAddMemsetNode = node::cuGraphAddMemsetNode(
        node: New, graph: Handle, after: Nodes, count: usize, fill: In<FillParameters>);
    cudaGraphMemsetNodeGetParams = node::cuGraphMemsetNodeGetParams(node: Handle, fill: Out<FillParameters>);
    cudaGraphMemsetNodeSetParams = node::cuGraphMemsetNodeSetParams(node: Handle, fill: In<FillParameters>);
    cudaGraphExecMemsetNodeSetParams = node::cuGraphExecMemsetNodeSetParams(
        executable: Handle, node: Handle, fill: In<FillParameters>);
    cudaGraphAddHostNode = node::cuGraphAddHostNode(
        node: New, graph: Handle, after: Nodes, count: usize, host: In<HostParameters>);
    cudaGraphHostNodeGetParams = node::cuGraphHostNodeGetParams(node: Handle, host: Out<HostParameters>);
    cudaGraphHostNodeSetParams = node::cuGraphHostNodeSetParams(node: Handle, host: In<HostParameters>);
    cudaGraphExecHostNodeSetParams = node::cuGraphExecHostNodeSetParams(
        executable: Handle, node: Handle, host: In<HostParameters>);
    cudaGraphAddChildGraphNode = node::cuGraphAddChildGraphNode(
        node: New, graph: Handle, after: Nodes, count: usize, child: Handle);
    cudaGraphChildGraphNodeGetGraph = node::cuGraphChildGraphNodeGetGraph(node: Handle, child: Out<Handle>);
    cudaGraphExecChildGraphNodeSetParams = node::cuGraphExecChildGraphNodeSetParams(
        executable: Handle, node: Handle, child: Handle);
    cudaGraphAddEventRecordNode = node::cuGraphAddEventRecordNode(
        node: New, graph: Handle, after: Nodes, count: usize, event: Handle);
    cudaGraphEventRecordNodeGetEvent = node::cuGraphEventRecordNodeGetEvent(node: Handle, event: Out<Handle>);
    cudaGraphEventRecordNodeSetEvent = node::cuGraphEventRecordNodeSetEvent(node: Handle, event: Handle);
    cudaGraphExecEventRecordNodeSetEvent = node::cuGraphExecEventRecordNodeSetEvent(
        executable: Handle, node: Handle, event: Handle);
    cudaGraphAddEventWaitNode = node::cuGraphAddEventWaitNode(
        node: New, graph: Handle, after: Nodes, count: usize, event: Handle);
    cudaGraphEventWaitNodeGetEvent = node::cuGraphEventWaitNodeGetEvent(node: Handle, event: Out<Handle>);
    cudaGraphEventWaitNodeSetEvent = node::cuGraphEventWaitNodeSetEvent(node: Handle, event: Handle);
    cudaGraphExecEventWaitNodeSetEvent = node::cuGraphExecEventWaitNodeSetEvent(
        executable: Handle, node: Handle, event: Handle);
    cudaGraphAddMemAllocNode = node::cuGraphAddMemAllocNode(
        node: New, graph: Handle, after: Nodes, count: usize, allocation: Out<AllocationParameters>);
    cudaGraphMemAllocNodeGetParams = node::cuGraphMemAllocNodeGetParams(node: Handle, place: Out<AllocationParameters>);
    cudaGraphAddMemFreeNode = node::cuGraphAddMemFreeNode(
        node: New, graph: Handle, after: Nodes, count: usize, address: u64);
    cudaGraphMemFreeNodeGetParams = node::cuGraphMemFreeNodeGetParams(node: Handle, address: Out<u64>);

    // In CUDA 12 these names take no data for the edges.
    cudaStreamGetCaptureInfo_12 = capture::cuStreamGetCaptureInfo(stream: Handle, state: Out<u32>, id: Out<usize>);
    cudaStreamGetCaptureInfo_v2_12 = capture::cuStreamGetCaptureInfo_v2(
        stream: Handle, state: Out<u32>, id: Out<usize>, graph: Out<Handle>, nodes: Out<*const Handle>,
        count: Out<usize>);
    cudaStreamUpdateCaptureDependencies_12 = capture::cuStreamUpdateCaptureDependencies(
        stream: Handle, nodes: Nodes, count: usize, flags: u32);
    cudaGraphGetEdges_12 = graph::cuGraphGetEdges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>);
    cudaGraphNodeGetDependencies_12 = graph::cuGraphNodeGetDependencies(
        node: Handle, nodes: Out<Handle>, count: Out<usize>);
    cudaGraphNodeGetDependentNodes_12 = graph::cuGraphNodeGetDependentNodes(
        node: Handle, nodes: Out<Handle>, count: Out<usize>);
    cudaGraphAddDependencies_12 = graph::cuGraphAddDependencies(graph: Handle, from: Nodes, to: Nodes, count: usize);
    cudaGraphRemoveDependencies_12 = graph::cuGraphRemoveDependencies(
        graph: Handle, from: Nodes, to: Nodes, count: usize);
}

runtime_functions!(
    fn cudaGraphAddNode_12(node: New, graph: Handle, after: Nodes, count: usize, any: Out<AnyParameters>) -> Result {
        any_step(any)?.add(node, graph, after, count)
    }

    fn cudaGraphAddNode(
        node: New,
        graph: Handle,
        after: Nodes,
        edges: In<EdgeData>,
        count: usize,
        any: Out<AnyParameters>,
    ) -> Result {
        nodes_in(after, edges, count).and_then(|_| cudaGraphAddNode_12(node, graph, after, count, any))
    }

    fn cudaGraphNodeSetParams(node: Handle, any: Out<AnyParameters>) -> Result {
        any_step(any)?.set(node)
    }

    fn cudaGraphExecNodeSetParams(executable: Handle, node: Handle, any: Out<AnyParameters>) -> Result {
        any_step(any)?.set_in(executable, node)
    }

    fn cudaGraphAddKernelNode(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        kernel: In<KernelParameters>,
    ) -> Result {
        kernel_step(kernel.get()?)?.add(node, graph, after, count)
    }

    fn cudaGraphKernelNodeGetParams(node: Handle, kernel: Out<KernelParameters>) -> Result {
        let parameters = node::kernel_of(node)?;
        kernel.set(KernelParameters { function: Handle(registry::host_address(parameters.function)), ..parameters })
    }

    fn cudaGraphKernelNodeSetParams(node: Handle, kernel: In<KernelParameters>) -> Result {
        kernel_step(kernel.get()?)?.set(node)
    }

    fn cudaGraphExecKernelNodeSetParams(executable: Handle, node: Handle, kernel: In<KernelParameters>) -> Result {
        kernel_step(kernel.get()?)?.set_in(executable, node)
    }

    fn cudaGraphAddMemcpyNode(node: New, graph: Handle, after: Nodes, count: usize, copy: In<Copy3d>) -> Result {
        Step::copy(copy.get()?.transfer()?)?.add(node, graph, after, count)
    }

    fn cudaGraphMemcpyNodeGetParams(node: Handle, copy: Out<Copy3d>) -> Result {
        copy.set(Copy3d::describing(node::transfer_of(node)?))
    }

    fn cudaGraphMemcpyNodeSetParams(node: Handle, copy: In<Copy3d>) -> Result {
        Step::copy(copy.get()?.transfer()?)?.set(node)
    }

    fn cudaGraphExecMemcpyNodeSetParams(executable: Handle, node: Handle, copy: In<Copy3d>) -> Result {
        Step::copy(copy.get()?.transfer()?)?.set_in(executable, node)
    }

    fn cudaGraphAddMemcpyNode1D(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        to: u64,
        from: u64,
        bytes: usize,
        direction: Direction,
    ) -> Result {
        Step::copy(direction.linear(to, from, bytes)?)?.add(node, graph, after, count)
    }

    fn cudaGraphMemcpyNodeSetParams1D(node: Handle, to: u64, from: u64, bytes: usize, direction: Direction) -> Result {
        Step::copy(direction.linear(to, from, bytes)?)?.set(node)
    }

    fn cudaGraphExecMemcpyNodeSetParams1D(
        executable: Handle,
        node: Handle,
        to: u64,
        from: u64,
        bytes: usize,
        direction: Direction,
    ) -> Result {
        Step::copy(direction.linear(to, from, bytes)?)?.set_in(executable, node)
    }

    fn cudaGraphAddMemcpyNodeToSymbol(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        symbol: usize,
        from: u64,
        bytes: usize,
        offset: usize,
        direction: Direction,
    ) -> Result {
        Step::copy(direction.write_symbol(symbol, from, bytes, offset)?)?.add(node, graph, after, count)
    }

    fn cudaGraphMemcpyNodeSetParamsToSymbol(
        node: Handle,
        symbol: usize,
        from: u64,
        bytes: usize,
        offset: usize,
        direction: Direction,
    ) -> Result {
        Step::copy(direction.write_symbol(symbol, from, bytes, offset)?)?.set(node)
    }

    fn cudaGraphExecMemcpyNodeSetParamsToSymbol(
        executable: Handle,
        node: Handle,
        symbol: usize,
        from: u64,
        bytes: usize,
        offset: usize,
        direction: Direction,
    ) -> Result {
        Step::copy(direction.write_symbol(symbol, from, bytes, offset)?)?.set_in(executable, node)
    }

    fn cudaGraphAddMemcpyNodeFromSymbol(
        node: New,
        graph: Handle,
        after: Nodes,
        count: usize,
        to: u64,
        symbol: usize,
        bytes: usize,
        offset: usize,
        direction: Direction,
    ) -> Result {
        Step::copy(direction.read_symbol(to, symbol, bytes, offset)?)?.add(node, graph, after, count)
    }

    fn cudaGraphMemcpyNodeSetParamsFromSymbol(
        node: Handle,
        to: u64,
        symbol: usize,
        bytes: usize,
        offset: usize,
        direction: Direction,
    ) -> Result {
        Step::copy(direction.read_symbol(to, symbol, bytes, offset)?)?.set(node)
    }

    fn cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        executable: Handle,
        node: Handle,
        to: u64,
        symbol: usize,
        bytes: usize,
        offset: usize,
        direction: Direction,
    ) -> Result {
        Step::copy(direction.read_symbol(to, symbol, bytes, offset)?)?.set_in(executable, node)
    }
);
