//! Runs the lesson and its library on the emulator.

use cudarc::driver::CudaContext;
use half::bf16;
use lesson::testing::{self, Finished};
use tensor_cores::matmul_transposed;

const BINARY: &str = env!("CARGO_BIN_EXE_tensor_cores");

lesson::standard_tests!(BINARY);

#[test]
fn swizzling_removes_every_bank_conflict() {
    let wavefronts = |rung| {
        let report = testing::run(BINARY, &["--only", rung, "--size", "64", "--json"]).report();
        report.results[0].counts.as_ref().unwrap().shared.transactions
    };
    // 256 rows arrive once, and each of 8 warps reads 96 of them.
    assert_eq!([wavefronts("mma_sync"), wavefronts("unswizzled")], [256 + 8 * 96, 256 + 8 * 96 * 8]);
}

#[test]
fn a_single_buffer_with_one_barrier_is_a_race() {
    let bug = lesson::edited_kernel!("2_double_buffered.cu", "now ^= 1", "now = 0");
    let reason = testing::caught(BINARY, &["--only", "double_buffered", "--size", "64"], &bug);
    assert!(reason.contains("race"), "{reason}");
}

/// The standard tests compile the Hopper rungs in this same way, which is all that can be done without the hardware.
fn compile_for_hopper(from: &str, to: &str) -> Finished {
    let file = lesson::edited_kernel!("4_wgmma.cu", from, to);
    let arguments = ["--only", "wgmma", "--size", "8", "--kernel", &file];
    Finished::of(testing::command(BINARY).args(arguments).env("CUDA_KERNELS_DENY_WARNINGS", "1"))
}

#[test]
fn a_serialised_wgmma_fails_the_hopper_build() {
    compile_for_hopper("wait_for_products(sums);", "sums[0] *= 2; wait_for_products(sums);")
        .assert_prints(1, &["warpgroup.wait is injected"]);
    compile_for_hopper("wait_for_products(sums);", r#"printf("a call"); wait_for_products(sums);"#)
        .assert_prints(1, &["wgmma.mma_async instructions are serialized"]);
}

#[test]
fn a_spill_fails_the_hopper_build() {
    let hoard = "float kept[64]; for (int i = 0; i < 64; i++) kept[i] = ((volatile float*)c)[i];";
    let source = include_str!("../kernels/4_wgmma.cu");
    let body = &source[source.find("float sums").unwrap()..source.find("store_sums").unwrap()];
    compile_for_hopper(body, &format!("{hoard}{body} for (int i = 0; i < 64; i++) sums[i] += kept[i];"))
        .assert_prints(1, &["spill"]);
}

#[test]
fn the_function_takes_any_view_and_refuses_a_wrong_length() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let values = stream.clone_htod(&(0..25_u8).map(bf16::from).collect::<Vec<_>>())?;
        let mut memory = stream.clone_htod(&[bf16::NEG_ONE; 4])?;
        let (a, b) = (values.slice(9..17), values.slice(1..17));

        matmul_transposed(&stream, &a, &b, &mut memory.slice_mut(1..3), [1, 2, 8])?;
        let product = [-1.0, 492.0, 1292.0, -1.0].map(bf16::from_f32);
        assert_eq!(stream.clone_dtoh(&memory)?, product);

        let error = matmul_transposed(&stream, &a, &b, &mut memory, [1, 2, 8]).unwrap_err();
        assert_eq!(error.to_string(), "c has 4 elements, and must have 1x2");
        let error = matmul_transposed(&stream, &a, &b, &mut memory, [1, 2, usize::MAX]).unwrap_err();
        assert!(error.to_string().contains("no size may be over"));
        assert_eq!(stream.clone_dtoh(&memory)?, product);

        let nothing = values.slice(0..0);
        matmul_transposed(&stream, &nothing, &nothing, &mut memory, [2, 2, 0])?;
        assert_eq!(stream.clone_dtoh(&memory)?, [bf16::ZERO; 4]);
        Ok(())
    });
}
