//! Puts a matrix on the device in each rung's format, and launches the rung on it.

use std::sync::Arc;

use cuda_kernels::internals::spmv::{MERGE_PATH, THREADS, TILE};
use cudarc::driver::{CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use cusparse_spmv::{DeviceCsr, WARP_PER_ROW};
use formats::Csr;
use lesson::{Kernel, Result, Rung, grid};

use crate::layouts;

const COO: Rung = lesson::rung!("1_coo.cu");
pub const ELL: Rung = lesson::rung!("3_ell.cu");

type Vector = CudaSlice<f32>;

/// Computes y from x, and how many bytes its matrix takes.
pub type Product = (Box<dyn FnMut(&Vector, &mut Vector) -> Result<()>>, usize);
type Prepare = fn(Arc<CudaStream>, Kernel, &Csr) -> Result<Product>;

pub const RUNGS: [(Rung, Prepare); 7] = [
    (COO, coo),
    (lesson::rung!("2_csr_thread.cu"), csr_thread),
    (WARP_PER_ROW.named("csr_warp"), csr_warp),
    (ELL, |stream, kernel, matrix| ell(stream, kernel, matrix, layouts::longest_row(matrix))),
    (ELL.named("hybrid"), hybrid),
    (lesson::rung!("4_jds.cu"), jds),
    (Rung::of(MERGE_PATH), merge_path),
];

fn thread_each(count: usize) -> Result<LaunchConfig> {
    grid::blocks(count.div_ceil(256).max(1), 256)
}

/// Adds the entries past the first `skipped` of each row to y.
fn add_coo(stream: Arc<CudaStream>, kernel: Kernel, matrix: &Csr, skipped: usize) -> Result<Product> {
    let (rows, columns, values) = layouts::coo(matrix, skipped);
    let (rows, columns, values) =
        (stream.clone_htod(&rows)?, stream.clone_htod(&columns)?, stream.clone_htod(&values)?);
    let (entries, bytes) = (values.len(), 3 * values.num_bytes());
    let launch = move |x: &Vector, y: &mut Vector| {
        let mut launch = stream.launch_builder(&kernel);
        launch.arg(&rows).arg(&columns).arg(&values).arg(x).arg(y).arg(&entries);
        // SAFETY: here and below, the arguments match the kernel's, and the caller's x and y fit the matrix.
        Ok(unsafe { launch.launch(thread_each(entries)?) }.map(drop)?)
    };
    Ok((Box::new(launch), bytes))
}

fn coo(stream: Arc<CudaStream>, kernel: Kernel, matrix: &Csr) -> Result<Product> {
    let (mut add, bytes) = add_coo(stream.clone(), kernel, matrix, 0)?;
    let launch = move |x: &Vector, y: &mut Vector| {
        stream.memset_zeros(y)?;
        add(x, y)
    };
    Ok((Box::new(launch), bytes))
}

fn csr_thread(stream: Arc<CudaStream>, kernel: Kernel, matrix: &Csr) -> Result<Product> {
    let (a, rows) = (DeviceCsr::upload(&stream, matrix)?, matrix.shape[0]);
    let bytes = a.num_bytes();
    let launch = move |x: &Vector, y: &mut Vector| {
        let ((offsets, columns, values), mut launch) = (a.arrays(), stream.launch_builder(&kernel));
        launch.arg(offsets).arg(columns).arg(values).arg(x).arg(y).arg(&rows);
        // SAFETY: as in `add_coo`.
        Ok(unsafe { launch.launch(thread_each(rows)?) }.map(drop)?)
    };
    Ok((Box::new(launch), bytes))
}

fn csr_warp(stream: Arc<CudaStream>, kernel: Kernel, matrix: &Csr) -> Result<Product> {
    let a = DeviceCsr::upload(&stream, matrix)?;
    let bytes = a.num_bytes();
    // SAFETY: the kernel is that rung's, or the user's file with the same parameters.
    Ok((Box::new(move |x, y| unsafe { a.times_by_warps(&kernel, x, y) }), bytes))
}

fn ell(stream: Arc<CudaStream>, kernel: Kernel, matrix: &Csr, width: usize) -> Result<Product> {
    let (columns, values) = layouts::ell(matrix, width);
    let (columns, values) = (stream.clone_htod(&columns)?, stream.clone_htod(&values)?);
    let (rows, width, bytes) = (matrix.shape[0], width as u32, 2 * values.num_bytes());
    let launch = move |x: &Vector, y: &mut Vector| {
        let mut launch = stream.launch_builder(&kernel);
        launch.arg(&columns).arg(&values).arg(x).arg(y).arg(&rows).arg(&width);
        // SAFETY: as in `add_coo`.
        Ok(unsafe { launch.launch(thread_each(rows)?) }.map(drop)?)
    };
    Ok((Box::new(launch), bytes))
}

/// ELL for as much as a typical row has, and COO for what the long rows have beyond that.
fn hybrid(stream: Arc<CudaStream>, kernel: Kernel, matrix: &Csr) -> Result<Product> {
    let width = layouts::median_row(matrix);
    let (mut add_rest, rest_bytes) = add_coo(stream.clone(), COO.load(stream.context())?, matrix, width)?;
    let (mut regular, regular_bytes) = ell(stream, kernel, matrix, width)?;
    Ok((Box::new(move |x, y| regular(x, y).and_then(|()| add_rest(x, y))), regular_bytes + rest_bytes))
}

fn jds(stream: Arc<CudaStream>, kernel: Kernel, matrix: &Csr) -> Result<Product> {
    let host = layouts::jds(matrix);
    let (order, starts) = (stream.clone_htod(&host.order)?, stream.clone_htod(&host.starts)?);
    let (columns, values) = (stream.clone_htod(&host.columns)?, stream.clone_htod(&host.values)?);
    let (rows, bytes) = (order.len(), order.num_bytes() + starts.num_bytes() + 2 * values.num_bytes());
    let launch = move |x: &Vector, y: &mut Vector| {
        let mut launch = stream.launch_builder(&kernel);
        launch.arg(&order).arg(&starts).arg(&columns).arg(&values).arg(x).arg(y).arg(&rows);
        // SAFETY: as in `add_coo`.
        Ok(unsafe { launch.launch(thread_each(rows)?) }.map(drop)?)
    };
    Ok((Box::new(launch), bytes))
}

fn merge_path(stream: Arc<CudaStream>, kernel: Kernel, matrix: &Csr) -> Result<Product> {
    // Each is below 2³¹, so their sum fits.
    let (a, rows, entries) = (DeviceCsr::upload(&stream, matrix)?, matrix.shape[0] as u32, matrix.values.len() as u32);
    let (tiles, find_tiles) = ((rows + entries).div_ceil(TILE as u32), kernel.function("find_tiles")?);
    let mut first_rows = stream.alloc_zeros::<u32>(tiles as usize + 1)?;
    let bytes = a.num_bytes() + first_rows.num_bytes();
    let launch = move |x: &Vector, y: &mut Vector| {
        let ((offsets, columns, values), config) = (a.arrays(), thread_each(rows as usize + 1)?);
        // SAFETY: as in `add_coo`.
        unsafe {
            stream
                .launch_builder(&find_tiles)
                .arg(offsets)
                .arg(&mut first_rows)
                .arg(&mut *y)
                .arg(&rows)
                .arg(&tiles)
                .launch(config)?;
            let mut launch = stream.launch_builder(&kernel);
            launch.arg(offsets).arg(columns).arg(values).arg(x).arg(y).arg(&first_rows).arg(&rows).arg(&entries);
            Ok(launch.launch(grid::blocks(tiles as usize, THREADS)?).map(drop)?)
        }
    };
    Ok((Box::new(launch), bytes))
}
