//! Launches the kernels of LayerNorm and RMSNorm.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use lesson::rows::{Operands, RowLayout};
use lesson::{Float, Kernel, Result, Rung, grid, rung};

use crate::job::{Job, THREADS, scratch, with_headers};

const ON_CHIP: Rung = with_headers(rung!("4_on_chip.cu"));
const SEPARATE: Rung = with_headers(rung!("5_separate.cu"));
pub const FUSED: Rung = with_headers(rung!("6_fused.cu"));

/// The columns that a block of `sum_columns` takes, and one of `add_parts`.
const SUMMED_COLUMNS: usize = 32;
const ADDED_COLUMNS: usize = 8;
/// A part costs two rows of floats, written and read again, so it should stand for several rows of the matrix.
const LEAST_ROWS_IN_PART: usize = 4;
/// `fused` needs 128 registers, which no larger block can have.
const LARGEST_FUSED_BLOCK: u32 = 512;

/// A matrix whose rows are normalized: by LayerNorm if `centered`, and else by RMSNorm.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub rows: usize,
    pub cols: usize,
    pub centered: bool,
}

impl Rows {
    pub fn variant<T: Float>(&self, rung: Rung) -> Rung {
        rung.of_type::<T>().define("CENTERED", self.centered.into())
    }

    /// The variant of `on_chip` for `job`'s addresses, and its grid.
    pub fn on_chip<T: Float>(&self, context: &CudaContext, job: &Job) -> Result<(Rung, LaunchConfig)> {
        let operands = Operands { held: 1, matrices: &[job.x, job.y], vectors: &[job.weight, job.bias] };
        let layout = RowLayout::new::<T>(context, self.cols, operands)?;
        Ok((self.variant::<T>(layout.specialize(ON_CHIP)), layout.config(self.rows)?))
    }

    /// # Safety
    /// `kernel` must be a forward rung's, `config` its grid, and `job`'s arrays of this shape and of the kernel's type.
    pub unsafe fn forward(&self, stream: &CudaStream, kernel: &Kernel, config: LaunchConfig, job: &Job) -> Result<()> {
        let [cols] = grid::as_ints([self.cols])?;
        let mut launch = stream.launch_builder(kernel);
        launch.arg(&job.x).arg(&job.y).arg(&job.weight).arg(&job.bias).arg(&job.statistics);
        // SAFETY: every forward rung has these parameters, and the caller vouches for the rest.
        unsafe { launch.arg(&self.rows).arg(&cols).arg(&job.epsilon).launch(config) }?;
        Ok(())
    }

    /// The variant of `separate` for `job`'s addresses, and that of `fused` if it can take such rows.
    pub fn backward<T: Float>(&self, context: &CudaContext, job: &Job) -> Result<(Plan, Option<Plan>)> {
        let operands = Operands { held: 2, matrices: &[job.x, job.dy, job.dx], vectors: &[job.weight] };
        let plan = |rung, layout: RowLayout| Plan {
            rung: self.variant::<T>(layout.specialize(rung)),
            fused: rung == FUSED,
            layout,
            shape: *self,
        };
        let separate = plan(SEPARATE, RowLayout::new::<T>(context, self.cols, operands)?);
        let layout = RowLayout::for_many_rows::<T>(context, self.cols, operands)?;
        let can_fuse = layout.keeps_columns() && layout.config(1)?.block_dim.0 <= LARGEST_FUSED_BLOCK;
        Ok((separate, can_fuse.then(|| plan(FUSED, layout))))
    }
}

/// A backward rung, yet to be compiled.
#[derive(Clone, Copy)]
pub struct Plan {
    pub rung: Rung,
    fused: bool,
    layout: RowLayout,
    shape: Rows,
}

/// A backward rung, with room for its partial sums.
pub struct Backward {
    plan: Plan,
    kernel: Kernel,
    config: LaunchConfig,
    sum_columns: Option<CudaFunction>,
    add_parts: CudaFunction,
    parts: usize,
    partial: CudaSlice<f32>,
}

impl Backward {
    /// `kernel` is what `plan.rung` compiled to.
    pub fn new(stream: &Arc<CudaStream>, plan: Plan, kernel: Kernel) -> Result<Self> {
        let Rows { rows, cols, .. } = plan.shape;
        let sum_columns = (!plan.fused).then(|| kernel.function("sum_columns")).transpose()?;
        let (parts, config) = if let Some(sum_columns) = &sum_columns {
            let rows_at_once = THREADS as usize / SUMMED_COLUMNS;
            let blocks = grid::resident_blocks(stream.context(), sum_columns, THREADS)?;
            let parts =
                (blocks / cols.div_ceil(SUMMED_COLUMNS)).clamp(1, rows.div_ceil(rows_at_once * LEAST_ROWS_IN_PART));
            (parts, plan.layout.config(rows)?)
        } else {
            let teams = plan.layout.resident_teams(stream, &kernel, rows.div_ceil(LEAST_ROWS_IN_PART))?;
            (teams.min(rows), plan.layout.config(teams)?)
        };
        let (add_parts, partial) = (kernel.function("add_parts")?, scratch(stream, 2 * parts * cols)?);
        Ok(Self { plan, kernel, config, sum_columns, add_parts, parts, partial })
    }

    /// # Safety
    /// `job`'s arrays must have the shape, type and alignment that the plan was made for.
    pub unsafe fn launch(&mut self, job: &Job) -> Result<()> {
        let (stream, Rows { rows, cols, .. }) = (self.partial.stream().clone(), self.plan.shape);
        let blocks_of = |columns| grid::blocks(cols.div_ceil(columns), THREADS);
        let (mut summing, adding, [cols]) =
            (blocks_of(SUMMED_COLUMNS)?, blocks_of(ADDED_COLUMNS)?, grid::as_ints([cols])?);

        let mut launch = stream.launch_builder(&self.kernel);
        launch.arg(&job.x).arg(&job.dy).arg(&job.weight).arg(&job.statistics).arg(&job.dx);
        launch.arg(&rows).arg(&cols).arg(&job.epsilon).arg(&job.accumulate);
        if self.plan.fused {
            launch.arg(&mut self.partial).arg(&self.parts);
        }
        // SAFETY: these are the rung's parameters, and `partial` has a part for each team that has a row.
        unsafe { launch.launch(self.config) }?;
        if !job.wants_parameter_gradients() {
            return Ok(());
        }

        if let Some(sum_columns) = &self.sum_columns {
            summing.grid_dim.1 = self.parts as u32;
            let mut launch = stream.launch_builder(sum_columns);
            launch.arg(&job.x).arg(&job.dy).arg(&job.statistics).arg(&mut self.partial);
            // SAFETY: these are its parameters, and `partial` has a part for each row of the grid.
            unsafe { launch.arg(&rows).arg(&cols).arg(&job.epsilon).launch(summing) }?;
        }
        let mut launch = stream.launch_builder(&self.add_parts);
        launch.arg(&self.partial).arg(&self.parts).arg(&job.dweight).arg(&job.dbias);
        // SAFETY: these are its parameters, and every part has been written.
        unsafe { launch.arg(&cols).arg(&job.accumulate).launch(adding) }?;
        Ok(())
    }
}
