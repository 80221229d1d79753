//! From compute capability 9.0 on, a cluster of blocks holds a long row. Here that code is compiled with every
//! option. On a GPU, or as an `h100`, the long rows of the other tests run it.

use cuda_kernels::bf16;
use cuda_kernels::internals::rows::{LOSS_HEADERS, NORM_HEADERS};
use cuda_kernels_runtime::{Program, SourceFile};
use toolkit::{Target, Toolkit};

use crate::support::Outcome;

macro_rules! library_file {
    ($folder:literal, $file:literal) => {
        Program::new(SourceFile::new($file, include_str!(concat!("../../kernels/src/", $folder, "/", $file))))
    };
}

/// `Fit` in rows.cuh.
const WHOLE_PACKS: i64 = 1;
const RAGGED: i64 = 2;

#[test]
fn rows_with_a_pitch_compile_for_clusters_without_spills() -> Outcome {
    let toolkit = Toolkit::for_target(Target::Gpu { compute_capability: (9, 0), driver_version: 13_000 })?;
    let norm = |program: Program, option| program.headers(&NORM_HEADERS).define("CENTERED", 1).define(option, 1);
    let other = |program: Program, option| program.headers(LOSS_HEADERS).define(option, 1);
    for (program, packs, fit) in [
        (other(library_file!("softmax", "softmax.cu"), "LOGARITHM"), 7, RAGGED),
        (other(library_file!("softmax", "softmax_backward.cu"), "LOGARITHM"), 4, RAGGED),
        (other(library_file!("loss", "cross_entropy.cu"), "DLOSS_BY_VALUE"), 7, RAGGED),
        (other(library_file!("loss", "triplet.cu"), "DLOSS_BY_VALUE"), 2, WHOLE_PACKS),
        (norm(library_file!("norm", "row_norm.cu"), "HAS_RESIDUAL"), 4, RAGGED),
        (norm(library_file!("norm", "separate.cu"), "HAS_ADDEND"), 2, RAGGED),
        (norm(library_file!("norm", "fused.cu"), "HAS_ADDEND"), 2, WHOLE_PACKS),
    ] {
        let team = &["-DPITCHED=1", "-DROW_WIDTH=8", "-DROW_THREADS=256", "-DROW_BLOCKS=4", "-DBLOCK_ROWS=1"];
        let program = program.of_type::<bf16>().flags(team).define("ROW_PACKS", packs).define("ROW_FIT", fit);
        let log = toolkit.compile(&program.source(None).flag("-Xptxas=--warn-on-spills"))?.log;
        assert_eq!(log, "", "{}", program.file().name);
    }
    Ok(())
}
