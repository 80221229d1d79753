//! Graphs.

use crate::driver::{Handle, Out, Result};

runtime_functions! {
    cudaStreamBeginCapture = capture::cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    cudaStreamEndCapture = capture::cuStreamEndCapture(stream: Handle, graph: Out<Handle>);
    cudaStreamIsCapturing = capture::cuStreamIsCapturing(stream: Handle, state: Out<u32>);
    cudaGraphInstantiate = graph::cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64);
    cudaGraphLaunch = graph::cuGraphLaunch(executable: Handle, stream: Handle);
    cudaGraphDestroy = graph::cuGraphDestroy(graph: Handle);
    cudaGraphExecDestroy = graph::cuGraphExecDestroy(executable: Handle);
    {}
}
