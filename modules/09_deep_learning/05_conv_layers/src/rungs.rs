//! The rungs that the library has no use for, and how its own are started.

use conv_layers::{Layer, Pass, Workspace};
use cuda_kernels::Gpu;
use cuda_kernels::internals::convolution::{HEADERS, Plan, THREADS, launch, products, thread_each};
use cudarc::driver::CudaSlice;
use lesson::{InUse, Output, Result, Run, Rung, Step, grid, rung};

/// Whichever rung the library picks for the layer.
pub const LIBRARY: Step = Step::new("library");

/// Starts the row of a rung that lives in the library. `false` means that it is not to run.
pub fn start(run: &mut Run, gpu: &Gpu, rung: Rung) -> Result<bool> {
    // SAFETY: the kernel is the library's own, or the user's file with the same parameters.
    Ok(run.rung(rung)?.map(|kernel| unsafe { gpu.substitute(kernel.loaded()) }).is_some())
}

/// The same for a convolution, which is skipped if its method cannot do the layer.
pub fn start_plan(run: &mut Run, gpu: &Gpu, plan: Plan) -> Result<bool> {
    let rung = Rung::of(plan.program()).named(plan.program().entry_name());
    match plan.obstacle() {
        Some(obstacle) => run.skip_rung(rung, obstacle).map(|()| false),
        None => start(run, gpu, rung),
    }
}

/// Runs the rung `direct` of any pass.
pub fn direct(
    run: &mut Run,
    pass: Pass,
    layer: &Layer,
    (a, b): (&CudaSlice<f32>, &CudaSlice<f32>),
    bias: Option<&CudaSlice<f32>>,
    result: &mut Output<f32>,
) -> Result<()> {
    let [of_a, of_b, (name, shape)] = pass.arrays(layer);
    let (count, sharing) = (shape.iter().product(), layer.pixels().min(THREADS as usize).next_multiple_of(32));
    let (rung, config) = match pass {
        Pass::Forward => (rung!("1_direct.cu"), thread_each(count)?),
        Pass::InputGradient => (rung!("dx_1_direct.cu"), thread_each(count)?),
        Pass::WeightGradient => (rung!("dw_1_direct.cu"), grid::blocks(count, sharing as u32)?),
    };
    let Some(kernel) = run.rung(rung.named("direct").entry("direct").headers(&HEADERS))? else { return Ok(()) };
    let (stream, mut workspace) = (run.stream(), Workspace::new());
    let gpu = workspace.gpu(&stream)?;
    run.check_and_time(result, |result| -> Result<()> {
        let mut in_use = InUse::new(&stream);
        let mut arrays = vec![in_use.read(of_a.0, a, of_a.1)?, in_use.read(of_b.0, b, of_b.1)?];
        if pass == Pass::Forward {
            arrays.push(bias.map_or(Ok(0), |bias| in_use.read("bias", bias, [layer.filters]))?);
        }
        arrays.push(in_use.write(name, result, shape)?);
        // SAFETY: these are the arguments of the rung's kernel, or of the user's, and have the layer's shapes.
        Ok(unsafe { launch(gpu, &kernel, config, &layer.for_kernels(), &arrays, &[]) }?)
    })
}

/// Runs the forward rung `im2col`.
pub fn im2col(
    run: &mut Run,
    layer: &Layer,
    (x, w): (&CudaSlice<f32>, &CudaSlice<f32>),
    has_bias: bool,
    y: &mut Output<f32>,
) -> Result<()> {
    let rung = rung!("2_im2col.cu").headers(&HEADERS);
    if has_bias {
        return run.skip_rung(rung, "only for a layer without a bias");
    }
    let Some(kernel) = run.rung(rung)? else { return Ok(()) };
    let (stream, mut workspace) = (run.stream(), Workspace::new());
    let (gpu, config) = (workspace.gpu(&stream)?, thread_each(layer.channels * layer.pixels())?);
    let size = [layer.filters, layer.output[0] * layer.output[1], layer.taps()];
    run.check_and_time(y, |y| -> Result<()> {
        let (mut in_use, mut call) = (InUse::new(&stream), gpu.call()?);
        let (x, w) = (in_use.read("x", x, layer.x_shape())?, in_use.read("w", w, layer.w_shape())?);
        let y = in_use.write("y", y, layer.y_shape())?;
        let columns = call.scratch(layer.taps() * layer.pixels() * size_of::<f32>())?;
        // SAFETY: as in `direct`, and `columns` has a matrix for each image.
        unsafe {
            launch(gpu, &kernel, config, &layer.for_kernels(), &[x, columns], &[])?;
            Ok(products(gpu, [w, columns, y], layer.images, size, 0)?)
        }
    })
}
