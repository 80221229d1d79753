//! Streams, events and host functions.

use crate::driver::stream::{self, AttributeValue, Callback, HostFunction};
use crate::driver::{Handle, In, Out, Result, event};

same_as_in_the_driver! {
    cudaStreamCreateWithFlags = stream::cuStreamCreate(stream: Out<Handle>, flags: u32);
    cudaStreamCreateWithPriority = stream::cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32);
    cudaStreamSynchronize = stream::cuStreamSynchronize(stream: Handle);
    cudaStreamQuery = stream::cuStreamQuery(stream: Handle);
    cudaStreamGetFlags = stream::cuStreamGetFlags(stream: Handle, flags: Out<u32>);
    cudaStreamGetPriority = stream::cuStreamGetPriority(stream: Handle, priority: Out<i32>);
    cudaStreamGetDevice = stream::cuStreamGetDevice(stream: Handle, device: Out<i32>);
    cudaStreamGetId = stream::cuStreamGetId(stream: Handle, id: Out<usize>);
    cudaStreamGetAttribute = stream::cuStreamGetAttribute(stream: Handle, attribute: u32, value: Out<AttributeValue>);
    cudaStreamSetAttribute = stream::cuStreamSetAttribute(stream: Handle, attribute: u32, value: In<AttributeValue>);
    cudaStreamCopyAttributes = stream::cuStreamCopyAttributes(to: Handle, from: Handle);
    cudaStreamWaitEvent = event::cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cudaStreamAddCallback = stream::cuStreamAddCallback(stream: Handle, callback: Option<Callback>, data: usize, flags: u32);
    cudaLaunchHostFunc = stream::cuLaunchHostFunc(stream: Handle, function: Option<HostFunction>, data: usize);

    cudaEventCreateWithFlags = event::cuEventCreate(event: Out<Handle>, flags: u32);
    cudaEventRecord = event::cuEventRecord(event: Handle, stream: Handle);
    cudaEventRecordWithFlags = event::cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32);
    cudaEventQuery = event::cuEventQuery(event: Handle);
    cudaEventSynchronize = event::cuEventSynchronize(event: Handle);
    cudaEventElapsedTime = event::cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle);
}

runtime_functions!(
    fn cudaStreamCreate(stream: Out<Handle>) -> Result {
        stream::cuStreamCreate(stream, 0)
    }

    fn cudaStreamDestroy(stream: Handle) -> Result {
        super::check_for_fault().and_then(|()| stream::cuStreamDestroy_v2(stream))
    }

    fn cudaEventDestroy(event: Handle) -> Result {
        super::check_for_fault().and_then(|()| event::cuEventDestroy_v2(event))
    }

    fn cudaEventCreate(event: Out<Handle>) -> Result {
        event::cuEventCreate(event, 0)
    }
);
