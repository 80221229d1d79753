//! The emulator in this process, driven by unmodified cudarc. The tests run on parallel threads, as a user's do.

use std::ffi::c_void;
use std::panic::catch_unwind;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cuda_emu::{FindingKind, Options, observe, test};
use cudarc::driver::sys::{self, CUresult, CUresult::*};
use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

const KERNELS: &str = include_str!("kernels.ptx");

fn shape(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

fn kernel(name: &str) -> (Arc<CudaStream>, CudaFunction) {
    cuda_emu::register_source("kernels.cu", "data[threadIdx.x] += amount;\n*data += threadIdx.x + 1;\nwhile (true) {}");
    let context = CudaContext::new(0).unwrap();
    (context.default_stream(), context.load_module(Ptx::from_src(KERNELS)).unwrap().load_function(name).unwrap())
}

/// Launches a kernel of kernels.ptx. Each takes as many of these two arguments as it needs.
fn launch(
    stream: &CudaStream,
    kernel: &CudaFunction,
    data: &mut CudaSlice<u32>,
    shape: LaunchConfig,
) -> Result<(), DriverError> {
    // SAFETY: the arguments match, and the emulator checks the accesses.
    unsafe { stream.launch_builder(kernel).arg(data).arg(&5u32).launch(shape) }.map(drop)
}

/// Runs a kernel on `words` zeros, and returns them.
fn run(name: &str, words: usize, shape: LaunchConfig) -> Result<Vec<u32>, DriverError> {
    let (stream, kernel) = kernel(name);
    let mut data = stream.alloc_zeros(words)?;
    launch(&stream, &kernel, &mut data, shape)?;
    stream.clone_dtoh(&data)
}

fn message_of_failing(body: impl FnOnce() -> Result<Vec<u32>, DriverError> + std::panic::UnwindSafe) -> String {
    *catch_unwind(|| test(|| Ok(body()?))).unwrap_err().downcast().unwrap()
}

#[test]
fn a_test_gets_its_value_and_only_its_own_counters() {
    std::thread::scope(|scope| {
        for warps in 1..=8 {
            scope.spawn(move || {
                let seen = test(|| Ok(run("add", 32 * warps, shape(1, 32 * warps as u32))?));
                assert_eq!(seen.value, vec![5; 32 * warps]);
                assert_eq!((seen.launches.len(), seen.launches[0].kernel.as_str()), (1, "add"));
                let loads = seen.counters().global_load;
                assert_eq!((loads.requests, loads.transactions), (warps as u64, 4 * warps as u64));
            });
        }
    });
}

#[test]
fn a_test_fails_with_the_report_or_the_refusal() {
    let race = message_of_failing(|| run("race", 1, shape(2, 1)));
    assert!(race.contains("race") && race.contains("kernels.cu:2") && race.contains("*data += threadIdx.x"), "{race}");
    let overrun = message_of_failing(|| run("add", 31, shape(1, 32)));
    assert!(overrun.contains("out of bounds") && overrun.contains("thread (31, 0, 0)"), "{overrun}");
    let refused = message_of_failing(|| run("add", 1, shape(1, 1025)));
    assert!(refused.contains("CUDA_ERROR_INVALID_VALUE") && refused.contains("block of 1025x1x1"), "{refused}");
}

#[test]
fn a_fault_surfaces_at_the_next_wait_and_lasts_until_recovery() {
    let seen = observe(Options::default(), || {
        let (stream, add) = kernel("add");
        let [mut short, mut kept] = [1, 32].map(|words| stream.alloc_zeros(words).unwrap());
        assert_eq!(launch(&stream, &add, &mut short, shape(1, 32)), Ok(()));
        assert_eq!(launch(&stream, &add, &mut kept, shape(1, 32)), Ok(()), "it is accepted, and dropped");
        assert_eq!(stream.synchronize(), Err(DriverError(CUDA_ERROR_ILLEGAL_ADDRESS)));
        assert_eq!(launch(&stream, &add, &mut kept, shape(1, 32)), Err(DriverError(CUDA_ERROR_ILLEGAL_ADDRESS)));

        assert!(cuda_emu::recover() && !cuda_emu::recover());
        stream.context().check_err().ok();
        launch(&stream, &add, &mut kept, shape(1, 32)).unwrap();
        stream.clone_dtoh(&kept).unwrap()
    });
    assert_eq!(seen.value, [5; 32]);
    assert_eq!(seen.findings().map(|finding| finding.kind).collect::<Vec<_>>(), [FindingKind::OutOfBounds]);
}

#[test]
fn options_take_effect() {
    let mut options = Options::default();
    (options.checks, options.budget, options.capture_printf) = (false, 1000, true);
    let unchecked = observe(options.clone(), || run("race", 1, shape(2, 1)).unwrap());
    assert_eq!(unchecked.findings().count(), 0);
    let endless = observe(options.clone(), || run("forever", 1, shape(1, 1)));
    assert_eq!(endless.value, Err(DriverError(CUDA_ERROR_LAUNCH_TIMEOUT)));
    assert_eq!(observe(options, || run("greet", 1, shape(2, 1)).unwrap()).launches[0].outcome.printed, "hi\nhi\n");
}

#[test]
fn the_number_of_multiprocessors_bounds_a_cooperative_launch() {
    let mut options = Options::default();
    options.multiprocessors = 2;
    observe(options, || {
        let (stream, nothing) = kernel("nothing");
        assert_eq!(
            stream.context().attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            Ok(2)
        );
        // SAFETY: the kernel has no arguments.
        let launch =
            |blocks| unsafe { stream.launch_builder(&nothing).launch_cooperative(shape(blocks, 1024)) }.map(drop);
        assert_eq!([launch(4), launch(5)], [Ok(()), Err(DriverError(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE))]);
    });
}

#[test]
fn progress_reaches_the_last_block() {
    static FURTHEST: AtomicU64 = AtomicU64::new(0);
    cuda_emu::on_progress(|progress| {
        if (progress.kernel, progress.blocks) == ("nothing", 77) {
            FURTHEST.fetch_max(progress.blocks_done, Ordering::Relaxed);
        }
    });
    test(|| Ok(run("nothing", 1, shape(77, 1))?));
    assert_eq!(FURTHEST.load(Ordering::Relaxed), 77);
}

#[test]
fn records_stay_bounded_and_lose_no_count_or_finding() {
    let seen = observe(Options::default(), || {
        let ((stream, add), (_, race)) = (kernel("add"), kernel("race"));
        let mut data = stream.alloc_zeros(1).unwrap();
        (0..1500).for_each(|_| launch(&stream, &add, &mut data, shape(1, 1)).unwrap());
        [1, 2, 2].into_iter().for_each(|blocks| launch(&stream, &race, &mut data, shape(blocks, 1)).unwrap());
    });
    assert_eq!((seen.launches.len(), seen.launches.iter().map(|record| record.launches).sum()), (1025, 1503u64));
    assert_eq!(seen.counters().global_store.requests, 1505);
    assert!(seen.findings().any(|finding| finding.kind == FindingKind::Race));
}

#[test]
fn memory_allocated_in_a_capture_serves_every_replay_and_is_then_freed() {
    test(|| {
        let (stream, add) = kernel("add");
        let context = stream.context();
        // SAFETY: there is one stream, so no events are needed to order its work.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        let mut result = stream.alloc_zeros(32)?;
        let free_before = context.mem_get_info()?.0;

        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        let mut scratch = stream.clone_dtod(&result)?;
        launch(&stream, &add, &mut scratch, shape(1, 32))?;
        stream.memcpy_dtod(&scratch, &mut result)?;
        drop(scratch);
        let graph = stream.end_capture(sys::CUgraphInstantiate_flags(0))?.unwrap();
        (0..3).try_for_each(|_| graph.launch())?;
        assert_eq!(stream.clone_dtoh(&result)?, [15; 32]);

        assert!(context.mem_get_info()?.0 < free_before);
        drop(graph);
        assert_eq!(context.mem_get_info()?.0, free_before);
        Ok(())
    });
}

#[test]
fn a_context_gives_back_what_it_owns() {
    test(|| {
        let primary = CudaContext::new(0)?;
        let (free_before, other) = (primary.mem_get_info()?.0, CudaContext::new_non_primary(0, 0)?);
        other.default_stream().alloc_zeros::<u8>(1 << 20)?.leak();
        assert!(primary.mem_get_info()?.0 < free_before);
        drop(other);
        assert_eq!(primary.mem_get_info()?.0, free_before);
        Ok(())
    });
}

#[test]
fn two_streams_race_only_once_cudarc_stops_ordering_them() {
    let add_in_two_streams = |is_tracked: bool| {
        let (first, add) = kernel("add");
        let (context, second) = (first.context(), first.fork().unwrap());
        if !is_tracked {
            // SAFETY: the emulator runs the launches one after the other.
            unsafe { context.disable_event_tracking() };
        }
        let mut data = first.alloc_zeros(32).unwrap();
        context.synchronize().unwrap();
        [&first, &second].into_iter().try_for_each(|stream| launch(stream, &add, &mut data, shape(1, 32))).unwrap();
        context.synchronize().unwrap();
    };
    assert_eq!(observe(Options::default(), || add_in_two_streams(true)).findings().count(), 0);

    let seen = observe(Options::default(), || add_in_two_streams(false));
    let reports: Vec<_> = seen.findings().map(cuda_emu::render).collect();
    let has_both_sides = |report: &str| {
        report.contains("kernels.cu:1: `add` in the default stream") && report.contains("`add` in non-blocking stream")
    };
    assert!(matches!(&reports[..], [report] if has_both_sides(report)), "{reports:?}");

    let mut unchecked = Options::default();
    unchecked.checks = false;
    assert_eq!(observe(unchecked, || add_in_two_streams(false)).findings().count(), 0);
}

#[test]
fn pinned_memory_that_is_read_before_its_copy_is_waited_for_races() {
    let seen = observe(Options::default(), || {
        let stream = CudaContext::new(0).unwrap().default_stream();
        let (data, mut pinned) = (stream.clone_htod(&[7u32; 8]).unwrap().leak(), null_mut());
        // SAFETY: both allocations have 32 bytes, and the emulator has done the copy when its call returns.
        unsafe {
            sys::cuMemHostAlloc(&mut pinned, 32, 0).result().unwrap();
            sys::cuMemcpyDtoHAsync_v2(pinned, data, 32, null_mut()).result().unwrap();
            pinned.cast::<u32>().add(3).read_volatile()
        }
    });
    let messages: Vec<_> = seen.findings().map(|finding| finding.message.as_str()).collect();
    let expected =
        "nothing orders a copy or fill and the host at offset 12 of an allocation in pinned memory (32 bytes)";
    assert_eq!((seen.value, messages), (7, vec![expected]));
}

#[test]
fn a_graph_is_built_and_updated_node_by_node() {
    let seen = test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let (data, image) = (stream.alloc_zeros::<u32>(1)?.leak(), std::ffi::CString::new(KERNELS)?);
        let (mut module, mut graph, mut executable, mut nodes) = (null_mut(), null_mut(), null_mut(), [null_mut(); 2]);
        let (amounts, mut result) = ([3u32, 40], 0u32);
        let mut arguments =
            amounts.each_ref().map(|amount| [(&raw const data).cast(), std::ptr::from_ref(amount).cast()]);
        let [three, forty] = arguments.each_mut().map(|list: &mut [*const c_void; 2]| list.as_mut_ptr().cast());
        // SAFETY: all zeros is a valid set of parameters, and every pointer is to a live value of the type in cuda.h.
        unsafe {
            let mut add: sys::CUDA_KERNEL_NODE_PARAMS = std::mem::zeroed();
            sys::cuModuleLoadData(&mut module, image.as_ptr().cast()).result()?;
            sys::cuModuleGetFunction(&mut add.func, module, c"add".as_ptr()).result()?;
            [add.gridDimX, add.gridDimY, add.gridDimZ, add.blockDimX, add.blockDimY, add.blockDimZ] = [1; 6];
            add.kernelParams = three;
            sys::cuGraphCreate(&mut graph, 0).result()?;
            sys::cuGraphAddKernelNode_v2(&mut nodes[0], graph, null_mut(), 0, &add).result()?;
            sys::cuGraphAddKernelNode_v2(&mut nodes[1], graph, &nodes[0], 1, &add).result()?;
            sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?;
            sys::cuGraphLaunch(executable, null_mut()).result()?;
            add.kernelParams = forty;
            sys::cuGraphExecKernelNodeSetParams_v2(executable, nodes[1], &add).result()?;
            sys::cuGraphLaunch(executable, null_mut()).result()?;
            sys::cuMemcpyDtoH_v2((&raw mut result).cast(), data, 4).result()?;
        }
        Ok(result)
    });
    assert_eq!(seen.value, 3 + 3 + 3 + 40);
}

#[test]
fn bad_handles_and_pointers_are_errors() {
    test(|| {
        let context = CudaContext::new(0)?;
        let (stale, other_kind) = (context.new_stream()?.cu_stream(), context.new_event(None)?);
        let freed = context.default_stream().alloc_zeros::<u8>(8)?.leak();
        context.synchronize()?;
        // SAFETY: the emulator looks handles up and checks addresses, which is what this tests.
        unsafe {
            assert_eq!(sys::cuMemFree_v2(freed), CUDA_SUCCESS);
            assert_eq!(sys::cuMemcpy(freed, freed, 8), CUDA_ERROR_INVALID_VALUE);
            assert_eq!(sys::cuMemsetD8_v2(u64::MAX, 0, usize::MAX), CUDA_ERROR_INVALID_VALUE);
            assert_eq!(sys::cuMemAlloc_v2(&mut 0, usize::MAX), CUDA_ERROR_OUT_OF_MEMORY);
            assert_eq!(sys::cuStreamCreate(null_mut(), 0), CUDA_ERROR_INVALID_VALUE);
            for bad in [stale.cast::<c_void>(), other_kind.cu_event().cast(), usize::MAX as _, 7 as _] {
                let launch = sys::cuLaunchKernel(bad.cast(), 1, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut());
                let function = sys::cuModuleGetFunction(&mut null_mut(), bad.cast(), c"add".as_ptr());
                let others = [sys::cuStreamSynchronize(bad.cast()), sys::cuLinkDestroy(bad.cast())];
                assert_eq!(
                    ([launch, function], others),
                    ([CUDA_ERROR_INVALID_HANDLE; 2], [CUDA_ERROR_INVALID_HANDLE; 2])
                );
                assert_eq!(sys::cuCtxSetCurrent(bad.cast()), CUDA_ERROR_INVALID_CONTEXT);
                assert_eq!(sys::cuGraphLaunch(bad.cast(), null_mut()), CUDA_ERROR_INVALID_VALUE);
            }
        }
        Ok(())
    });
}

#[test]
fn what_the_emulator_cannot_do_is_refused_by_name() {
    let refused = |status: CUresult, expected: CUresult, words: &str| {
        let reason = cuda_emu::take_refusal().unwrap();
        assert!(status == expected && reason.contains(words), "{status:?}: {reason}");
    };
    test(|| {
        let context = CudaContext::new(0)?;
        let load = |ptx| context.load_module(ptx).unwrap_err().0;
        refused(load(Ptx::from_binary(b"\x7fELF\x02\x01\x01\0".to_vec())), CUDA_ERROR_NO_BINARY_FOR_GPU, "only PTX");
        refused(load(Ptx::from_src(KERNELS.replace("trap;", "frobnicate;"))), CUDA_ERROR_INVALID_PTX, "frobnicate");
        refused(load(Ptx::from_src(KERNELS.replace("sm_80", "sm_90"))), CUDA_ERROR_INVALID_PTX, "sm_90");
        let too_new = KERNELS.replace(".version 8.0", ".version 9.9");
        refused(load(Ptx::from_src(too_new)), CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "9.9");
        let missing = context.load_module(Ptx::from_src(KERNELS))?.load_function("sub").unwrap_err();
        refused(missing.0, CUDA_ERROR_NOT_FOUND, "`add`");
        // SAFETY: an unsupported function reads no argument.
        refused(unsafe { sys::cuTexObjectDestroy(0) }, CUDA_ERROR_NOT_SUPPORTED, "cuTexObjectDestroy");
        Ok(())
    });
}

#[test]
fn a_host_function_that_calls_cuda_is_refused_and_does_not_hang() {
    unsafe extern "C" fn synchronize(status: *mut c_void) {
        // SAFETY: the test passes a `CUresult` that outlives this call.
        unsafe { *status.cast() = sys::cuCtxSynchronize() };
    }
    test(|| {
        let (context, mut status) = (CudaContext::new(0)?, CUDA_SUCCESS);
        // SAFETY: as above, since the test waits for the function.
        unsafe { sys::cuLaunchHostFunc(null_mut(), Some(synchronize), (&raw mut status).cast()) }.result()?;
        context.synchronize()?;
        assert_eq!(status, CUDA_ERROR_NOT_PERMITTED);
        Ok(())
    });
}
