//! Triton: you say what a block does to whole tiles, and the compiler decides what each thread does.

mod decisions;
mod triton;

use std::process::ExitCode;

use lesson::{Result, Run, Step, grid, source};
use triton::{Argument, Choice};
use walkthrough::{Add, Attention, Matmul, Softmax, tool};

const ADD: Step = Step::new("triton").written_in(source!("1_add.py"));
const SOFTMAX: Step = Step::new("triton").written_in(source!("2_softmax.py"));
const MATMUL: Step = Step::new("triton").written_in(source!("3_matmul.py"));
const TENSOR_COPIES: Step = Step::new("tensor_copies").written_in(source!("4_tensor_copies.py"));
const ATTENTION: Step = Step::new("triton").written_in(source!("5_attention.py"));

/// What the registers of 32 warps hold.
const LONGEST_ROW: usize = 32768;

fn main() -> ExitCode {
    lesson::run!(
        walkthrough::add(add),
        walkthrough::softmax(softmax),
        walkthrough::matmul(matmul),
        walkthrough::attention(attention),
    )
}

fn add(run: &mut Run, Add { inputs: [a, b], c, .. }: &mut Add) -> Result<()> {
    let n = a.len();
    if !run.step(ADD)? {
        return Ok(());
    }
    let arguments =
        [Argument::array("a", a)?, Argument::array("b", b)?, Argument::output("c", c)?, Argument::int("n", n)?];
    let choices = [512, 1024, 2048].map(|block| Choice::new([("BLOCK", block)], 4, 1, n.div_ceil(block)));
    triton::run(run, "add", &arguments, &choices, c)
}

fn softmax(run: &mut Run, Softmax { shape: [rows, columns], x, y }: &mut Softmax) -> Result<()> {
    if !run.step(SOFTMAX)? {
        return Ok(());
    } else if *columns > LONGEST_ROW {
        run.skip(format!("it keeps a row in registers, which hold {LONGEST_ROW} columns"));
        return Ok(());
    }
    let arguments = [Argument::array("x", x)?, Argument::output("y", y)?, Argument::int("columns", *columns)?];
    let block = columns.next_power_of_two();
    let choice =
        |for_each_thread: usize| Choice::new([("BLOCK", block)], (block / 32 / for_each_thread).clamp(1, 32), 1, *rows);
    triton::run(run, "softmax", &arguments, &[8, 16, 32].map(choice), y)
}

fn matmul(run: &mut Run, Matmul { size, inputs: [a, b], c }: &mut Matmul) -> Result<()> {
    let [m, n, k] = *size;
    let arguments = [
        Argument::array("a", a)?,
        Argument::array("b", b)?,
        Argument::output("c", c)?,
        Argument::int("m", m)?,
        Argument::int("n", n)?,
        Argument::int("k", k)?,
    ];
    // The tile, the warps, and the stages of the pipeline.
    let settings = [([64, 64, 32], 4, 3), ([128, 128, 64], 8, 3), ([128, 256, 64], 8, 3), ([128, 256, 64], 8, 4)];
    let choices = |most_blocks: usize| {
        settings.map(|([rows, columns, depth], warps, stages)| {
            let tile = [("TILE_M", rows), ("TILE_N", columns), ("TILE_K", depth)];
            Choice::new(tile, warps, stages, most_blocks.min(m.div_ceil(rows) * n.div_ceil(columns)))
        })
    };
    if run.step(MATMUL)? {
        triton::run(run, "matmul", &arguments, &choices(usize::MAX), c)?;
    }
    if !run.step(TENSOR_COPIES)? {
        Ok(())
    } else if tool::capability(run)? < 90 {
        run.skip("needs compute capability 9.0 or later; --card h100 emulates it");
        Ok(())
    } else if n % 8 + k % 8 > 0 {
        run.skip("a tensor copy takes only rows of a multiple of 16 bytes");
        Ok(())
    } else {
        triton::run(run, "tensor_copies", &arguments, &choices(grid::multiprocessors(run.stream().context())?), c)
    }
}

fn attention(run: &mut Run, Attention { shape, inputs: [q, k, v], out, .. }: &mut Attention) -> Result<()> {
    let [batch, heads, tokens, size] = *shape;
    if !run.step(ATTENTION)? {
        return Ok(());
    }
    let arguments = [
        Argument::array("q", q)?,
        Argument::array("k", k)?,
        Argument::array("v", v)?,
        Argument::output("out", out)?,
        Argument::int("tokens", tokens)?,
    ];
    let choices =
        [(64, 32, 4, 2), (64, 64, 4, 3), (128, 64, 8, 3), (128, 128, 8, 3)].map(|(queries, keys, warps, stages)| {
            let tile =
                [("SIZE", size), ("PADDED", size.next_power_of_two().max(16)), ("QUERIES", queries), ("KEYS", keys)];
            Choice::new(tile, warps, stages, batch * heads * tokens.div_ceil(queries))
        });
    triton::run(run, "attention", &arguments, &choices, out)
}
