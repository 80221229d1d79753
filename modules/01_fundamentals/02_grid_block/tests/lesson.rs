//! The pictures show what the kernels wrote.

use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_grid_block");

lesson::standard_tests!(BINARY);

#[test]
fn each_dimension_is_drawn() {
    let rows = [
        "B6 B7  C0 C1 C2 C3\n",
        "B6 B7  A0 A1 A2 A3\n",
        "D4 D5 D6 D7  E4 E5 E6 E7  F4 F5\n",
        "A2 A3  B2 B3  |  A6 A7  B6 B7  |  E2 E3  F2 F3\n",
    ];
    testing::run(BINARY, &["--seed", "1"]).assert_prints(0, &rows);
}

#[test]
fn a_wrong_kernel_is_drawn_as_it_ran() {
    let file = edited_kernel!("3_tiles.cu", "column >= width", "column >= width - 1");
    testing::run(BINARY, &["--only", "tiles", "--kernel", &file]).assert_prints(1, &["B2 B3  C0 ??\n"]);
}

#[test]
fn an_array_too_tall_for_a_grid_is_refused() {
    testing::run(BINARY, &["--only", "tiles", "--size", "600000x1"]).assert_error(2, &["75000 blocks along y"]);
}
