//! A stencil: each point of a 3D grid is updated from its six neighbours, and should still be fetched only once.

use std::process::ExitCode;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use lesson::{Error, Expected, Operation, Result, Run, Rung, SourceFile, Work, grid, parallel, rung};

/// Each rung, with the threads of its block and the points of a thread, along x, y and z.
const RUNGS: [(Rung, [u32; 3], [usize; 3]); 5] = [
    (rung!("1_naive.cu"), [32, 4, 4], [1, 1, 1]),
    (rung!("2_tiled.cu"), [32, 4, 4], [1, 1, 1]),
    (rung!("3_coarsened.cu"), [32, 8, 1], [1, 1, 16]),
    (rung!("4_register_tiled.cu"), [32, 8, 1], [1, 1, 16]),
    (rung!("5_vectorized.cu"), [32, 8, 1], [4, 1, 4]),
];
const HEADERS: &[SourceFile] = &[lesson::source!("heat.cuh")];

/// Diffusivity × time step / spacing². Above 1/6, repeated steps would blow up.
const RATE: f32 = 0.125;
/// The kernels count along each axis in `int`, and offsets in 64 bits.
const MAX_EXTENT: usize = 1 << 30;

lesson::data_kinds!(Values { NonFinite = "non-finite" });

fn main() -> ExitCode {
    let operation = Operation::new("ZxYxX", heat_step)
        .input::<f32>("u", "ZxYxX")
        .output::<f32>("next", "ZxYxX")
        .on_gpu([[512; 3]])
        .on_emulator([[32, 16, 128]])
        // No interior, or one point of it; thin along each axis; just past a tile, with rows aligned and not.
        .edges([[1, 1, 1], [2, 2, 2], [3, 3, 3], [1, 9, 36], [35, 3, 4], [3, 35, 5], [17, 9, 132], [5, 10, 131]])
        .edges([([5, 6, 12], Values::NonFinite)])
        // RATE is a power of two, so these too are exact.
        .exact_at([[18, 10, 36]]);
    lesson::run!(operation)
}

fn heat_step(run: &mut Run, size @ [nz, ny, nx]: [usize; 3]) -> Result<()> {
    if nx.max(ny).max(nz) > MAX_EXTENT {
        return Err(Error::input(format!("each dimension may be {MAX_EXTENT} at most")));
    }
    let mut u = run.input::<f32>("u", size)?;
    if run.kind()? == Some(Values::NonFinite) {
        u.iter_mut().step_by(101).zip([f32::NAN, f32::INFINITY, f32::NEG_INFINITY]).for_each(|(u, odd)| *u = odd);
    }
    let expected = step_on_cpu(&u, size);

    let stream = run.stream();
    let u = stream.clone_htod(&u)?;
    let mut next = run.output("next", size, expected)?;

    run.work(Work::bytes(2 * u.num_bytes()));
    run.solve(&[("u", &u), ("rate", &RATE)], &mut next)?;
    for (rung, block, points) in RUNGS {
        let rung = rung
            .headers(HEADERS)
            .define("BLOCK_X", block[0].into())
            .define("BLOCK_Y", block[1].into())
            .define("BLOCK_Z", block[2].into())
            .define("PLANES", points[2] as i64);
        let Some(kernel) = run.rung(rung)? else { continue };
        let tiles = (0..3).map(|axis| [nx, ny, nz][axis].div_ceil(block[axis] as usize * points[axis])).product();
        let config = LaunchConfig { block_dim: block.into(), ..grid::blocks(tiles, 1)? };
        let [nz, ny, nx] = size.map(|extent| extent as i32);
        // SAFETY: the arguments match the kernel's. Both grids hold nx * ny * nz floats, and are aligned.
        run.check_and_time(&mut next, |next| unsafe {
            stream.launch_builder(&kernel).arg(&u).arg(next).arg(&nx).arg(&ny).arg(&nz).arg(&RATE).launch(config)
        })?;
    }
    run.copy_baseline()
}

fn step_on_cpu(u: &[f32], [nz, ny, nx]: [usize; 3]) -> Expected<f32> {
    let rate = f64::from(RATE);
    let weighted_sums = |of: fn(f32) -> f32, on_a_face: f64| {
        let mut sums = vec![0.0; u.len()];
        parallel::for_chunks(&mut sums, nx, |row, sums| {
            let at = |i: usize| f64::from(of(u[i]));
            let row_is_interior = (1..ny - 1).contains(&(row % ny)) && (1..nz - 1).contains(&(row / ny));
            for (x, sum) in sums.iter_mut().enumerate() {
                let i = row * nx + x;
                *sum = if row_is_interior && x > 0 && x < nx - 1 {
                    let pair = |stride| at(i - stride) + at(i + stride);
                    (1.0 - 6.0 * rate) * at(i) + rate * (pair(1) + pair(nx) + pair(nx * ny))
                } else {
                    on_a_face * at(i)
                };
            }
        });
        sums
    };
    // The faces are copied, so they get no tolerance.
    Expected::sums(weighted_sums(|value| value, 1.0), weighted_sums(f32::abs, 0.0), 7)
}
