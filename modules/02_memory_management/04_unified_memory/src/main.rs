//! Unified memory: one round trip, from an array that the CPU wrote to a result that the CPU reads, made in several ways.

use std::hint::black_box;
use std::process::ExitCode;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY,
};
use cudarc::driver::sys::{CUmemLocation, CUmemLocationType};
use cudarc::driver::{CudaStream, DevicePtr, PushKernelArg, UnifiedSlice, result};
use lesson::report::DeviceKind;
use lesson::{Error, Expected, Operation, Result, Run, Rung, Work, grid, parallel};

const HALVE: Rung = lesson::rung!("1_halve.cu");
const THREADS: u32 = 256;
/// 64 MiB: page faults are slow, and every rung runs many times.
const MOST_FLOATS: usize = 1 << 24;
const FLOATS_PER_PAGE: usize = 4096 / size_of::<f32>();

/// How the pages of a managed array get to where they are wanted.
#[derive(Clone, Copy, PartialEq)]
enum Paging {
    /// Each moves when it is first touched.
    OnDemand,
    /// They all move at once, beforehand.
    Prefetched,
    /// They are on the GPU already, and stay there: this is no round trip.
    Resident,
}

fn main() -> ExitCode {
    let operation = Operation::new("N", round_trip).input::<f32>("x", "N");
    // Less than a page, a page less and plus one, and several.
    lesson::run!(operation.on_gpu([[1 << 23]]).on_emulator([[1 << 16]]).edges([[1], [1023], [1025], [10007]]))
}

fn round_trip(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    if n > MOST_FLOATS {
        return Err(Error::input("N may be 2^24 at most, which is 64 MiB of managed memory"));
    }
    let input = run.input::<f32>("x", [n])?;
    let expected = Expected::exact(parallel::map(n, |i| (f64::from(input[i]) / 2.0) as f32));
    if run.device().kind == DeviceKind::Emulator {
        run.note(
            "The emulator has one memory, so no page moves. It checks each way, and only a GPU can tell them apart.",
        );
    }

    run.work(Work::bytes(2 * n * size_of::<f32>()));
    explicit(run, &input, &expected)?;
    managed(run, HALVE.named("on_demand"), Paging::OnDemand, &input, &expected)?;
    managed(run, HALVE.named("prefetched"), Paging::Prefetched, &input, &expected)?;
    managed(run, HALVE.named("resident"), Paging::Resident, &input, &expected)
}

/// Two arrays, one on each side, and a copy each way.
fn explicit(run: &mut Run, input: &[f32], expected: &Expected<f32>) -> Result<()> {
    let Some(kernel) = run.rung(HALVE.named("explicit").baseline())? else { return Ok(()) };
    let (stream, n) = (run.stream(), input.len());
    let config = grid::blocks(n.div_ceil(THREADS as usize), THREADS)?;
    let mut on_device = stream.alloc_zeros::<f32>(n)?;

    let reset = |on_host: &mut Vec<f32>| {
        on_host.copy_from_slice(input);
        Ok(())
    };
    let trip = |on_host: &mut Vec<f32>| {
        stream.memcpy_htod(on_host, &mut on_device)?;
        // SAFETY: the arguments match the kernel's, and the array holds n floats.
        unsafe { stream.launch_builder(&kernel).arg(&mut on_device).arg(&n).launch(config) }?;
        stream.memcpy_dtoh(&on_device, on_host)?;
        stream.synchronize()?;
        touch_each_page(on_host);
        Ok(())
    };
    run.check_and_time_by(&mut input.to_vec(), reset, trip, |on_host| expected.check("x", &[n], on_host))
}

/// One array that both sides use.
fn managed(run: &mut Run, rung: Rung, paging: Paging, input: &[f32], expected: &Expected<f32>) -> Result<()> {
    let Some(kernel) = run.rung(rung)? else { return Ok(()) };
    require_support(run, paging)?;
    let (stream, n) = (run.stream(), input.len());
    let config = grid::blocks(n.div_ceil(THREADS as usize), THREADS)?;
    // SAFETY: any bits are a valid f32, and `reset` fills the array before it is read.
    let mut x = unsafe { stream.context().alloc_unified::<f32>(n, true) }?;

    let reset = |x: &mut UnifiedSlice<f32>| {
        // To the CPU it is a plain slice. Writing it brings every page to the host.
        x.as_mut_slice()?.copy_from_slice(input);
        if paging == Paging::Resident {
            x.prefetch()?;
        }
        Ok(stream.synchronize()?)
    };
    let trip = |x: &mut UnifiedSlice<f32>| {
        if paging == Paging::Prefetched {
            x.prefetch()?;
        }
        // SAFETY: the arguments match the kernel's, and the array holds n floats.
        unsafe { stream.launch_builder(&kernel).arg(&mut *x).arg(&n).launch(config) }?;
        if paging == Paging::Prefetched {
            prefetch_to_host(&stream, x)?;
        }
        if paging != Paging::Resident {
            // There is no copy back to wait for the kernel, so the CPU must wait before it reads.
            stream.synchronize()?;
            touch_each_page(x.as_slice()?);
        }
        Ok(())
    };
    run.check_and_time_by(&mut x, reset, trip, |x| expected.check("x", &[n], x.as_slice()?))
}

/// cudarc's own `prefetch` moves this kind of array only towards the GPU.
fn prefetch_to_host(stream: &CudaStream, x: &UnifiedSlice<f32>) -> Result<()> {
    let host = CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST, id: 0 };
    let (address, _in_use) = x.device_ptr(stream);
    // SAFETY: the range is one whole managed allocation, which outlives the call.
    Ok(unsafe { result::mem_prefetch_async(address, x.num_bytes(), host, stream.cu_stream()) }?)
}

/// The trip is not over until the CPU can read the result. A managed page comes back only when it is asked for.
fn touch_each_page(values: &[f32]) {
    black_box(values.iter().step_by(FLOATS_PER_PAGE).sum::<f32>());
}

/// An error of this kind makes the row skipped, and not failed.
fn require_support(run: &Run, paging: Paging) -> Result<()> {
    let has = |feature| run.stream().context().attribute(feature).map(|answer| answer != 0);
    let prefetches = paging != Paging::OnDemand;
    if !has(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)? {
        Err(Error::unavailable("needs managed memory, which this device lacks"))
    } else if prefetches && !has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? {
        Err(Error::unavailable("needs a device and a system that can move managed pages one by one"))
    } else if prefetches && matches!(run.device().driver.as_str(), "12.0" | "12.1") {
        Err(Error::unavailable("needs a driver for CUDA 12.2 or later"))
    } else {
        Ok(())
    }
}
