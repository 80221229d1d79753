//! The operations together: a GPT-2 of one layer, whose gradient must be the slope of its loss.

use cuda_kernels::{Activation::GeluTanh, *};

use crate::support::*;

const BATCH: usize = 2;
const TOKENS: usize = 5;
const ROWS: usize = BATCH * TOKENS;
const HEADS: usize = 2;
const HEAD: usize = 8;
const WIDTH: usize = HEADS * HEAD;
const HIDDEN: usize = 24;
const WORDS: usize = 11;
const PADDED_WORDS: usize = 16;

/// The embeddings of words and of positions; the norm, QKV with its bias, and the projection; and the same of the MLP.
const SHAPES: [&[usize]; 10] = [
    &[WORDS, WIDTH],
    &[TOKENS, WIDTH],
    &[WIDTH],
    &[3 * WIDTH, WIDTH],
    &[3 * WIDTH],
    &[WIDTH, WIDTH],
    &[WIDTH],
    &[HIDDEN, WIDTH],
    &[HIDDEN],
    &[WIDTH, HIDDEN],
];

fn parameters<Access>(mut flat: ViewOf<'_, f32, Access>) -> [ViewOf<'_, f32, Access>; 10] {
    SHAPES.map(|shape| flat.take(shape).unwrap())
}

/// Rows of whole heads, as attention takes them.
fn heads<Access>(rows: ViewOf<'_, f32, Access>) -> ViewOf<'_, f32, Access> {
    rows.reshape([BATCH, TOKENS, HEADS, HEAD]).unwrap().permute([0, 2, 1, 3]).unwrap()
}

fn loss_and_gradient(gpu: &Gpu, weights: &[f32]) -> Result<(f32, Vec<f32>)> {
    let tokens = gpu.upload(&[3, 1, 4, 1, 5, 9, 2, 6, 5, 3], [BATCH, TOKENS])?;
    let labels = gpu.upload(&[1, 4, 1, 5, 10, 2, 6, 5, 3, 0], [ROWS])?;
    let (flat, mut gradient) = (gpu.upload(weights, [weights.len()])?, gpu.zeros::<f32>([weights.len()])?);
    let rows = |width| gpu.zeros::<f32>([ROWS, width]).unwrap();
    let [mut x, mut n1, mut mixed, mut branch, mut sum, mut n2, mut out, mut dx, mut d] = [WIDTH; 9].map(rows);
    let [mut qkv, mut dqkv, mut before, mut hidden, mut padded] =
        [3 * WIDTH, 3 * WIDTH, HIDDEN, HIDDEN, PADDED_WORDS].map(rows);
    let (mut s1, mut s2) = (gpu.zeros([2, ROWS])?, gpu.zeros([2, ROWS])?);
    let (mut lse, mut loss) = (gpu.zeros([BATCH, HEADS, TOKENS])?, gpu.zeros([1])?);

    run_then_replay(gpu, || {
        let [words, places, g1, w_qkv, b_qkv, w_out, g2, w_up, b_up, w_down] = parameters(flat.view());
        embedding(words, &tokens).positions(places).run(gpu, x.view_mut().reshape([BATCH, TOKENS, WIDTH])?)?;
        layer_norm(&x).weight(g1).statistics(&mut s1).run(gpu, &mut n1)?;
        matmul(&n1, w_qkv.t()).bias(b_qkv).run(gpu, &mut qkv)?;
        let [q, k, v] = qkv.view().split(1, [WIDTH; 3])?.map(heads);
        attention(q, k, v).causal().log_sum_exp(&mut lse).run(gpu, heads(mixed.view_mut()))?;
        matmul(&mixed, w_out.t()).run(gpu, &mut branch)?;
        layer_norm(&branch).residual(&x, &mut sum).weight(g2).statistics(&mut s2).run(gpu, &mut n2)?;
        matmul(&n2, w_up.t()).bias(b_up).activation(GeluTanh).keep_before(&mut before).run(gpu, &mut hidden)?;
        matmul(&hidden, w_down.t()).plus(&sum).run(gpu, &mut out)?;
        let mut logits = padded.view_mut().slice(1, 0..WORDS)?;
        matmul(&out, words.t()).run(gpu, &mut logits)?;
        cross_entropy_in_place(&mut logits, &labels).run(gpu, &mut loss)?;

        fill(0.0).run(gpu, &mut gradient)?;
        let [mut dwords, dplaces, dg1, dw_qkv, db_qkv, dw_out, dg2, dw_up, db_up, dw_down] =
            parameters(gradient.view_mut());
        matmul(logits.view().t(), &out).run(gpu, &mut dwords)?;
        matmul(&logits, words).run(gpu, &mut dx)?;
        matmul(dx.t(), &hidden).run(gpu, dw_down)?;
        matmul(&dx, w_down).activation_gradient(GeluTanh, &before).run(gpu, &mut hidden)?;
        matmul(hidden.t(), &n2).run(gpu, dw_up)?;
        sum_rows(&hidden).run(gpu, db_up)?;
        matmul(&hidden, w_up).run(gpu, &mut d)?;
        layer_norm_backward(&sum, &s2, &d).weight(g2).dweight(dg2).accumulate_dx().run(gpu, &mut dx)?;
        matmul(dx.t(), &mixed).run(gpu, dw_out)?;
        matmul(&dx, w_out).run(gpu, &mut d)?;
        let [dq, dk, dv] = dqkv.view_mut().split(1, [WIDTH; 3])?.map(heads);
        attention_backward(heads(d.view()), q, k, v, heads(mixed.view()), &lse).causal().run(gpu, dq, dk, dv)?;
        matmul(dqkv.t(), &n1).run(gpu, dw_qkv)?;
        sum_rows(&dqkv).run(gpu, db_qkv)?;
        matmul(&dqkv, w_qkv).run(gpu, &mut d)?;
        layer_norm_backward(&x, &s1, &d).weight(g1).dweight(dg1).accumulate_dx().run(gpu, &mut dx)?;
        let dx = dx.view().reshape([BATCH, TOKENS, WIDTH])?;
        embedding_backward(dx, &tokens).positions(dplaces).accumulate().run(gpu, dwords)
    })?;
    Ok((gpu.download(&loss)?[0], gpu.download(&gradient)?))
}

#[test]
fn each_parameters_gradient_is_the_slope_of_the_loss() {
    const STEP: f32 = 0.01;
    on_device(|gpu| {
        let lengths = SHAPES.map(|shape| shape.iter().product::<usize>());
        let weights: Vec<f32> = Rng(1).noise::<f32>(lengths.iter().sum()).iter().map(|x| 0.5 * x).collect();
        let (_, gradient) = loss_and_gradient(gpu, &weights)?;
        let mut start = 0;
        for (number, length) in lengths.into_iter().enumerate() {
            // Along a parameter's own gradient, the loss climbs by that gradient's length.
            let own = start..start + length;
            let norm = gradient[own.clone()].iter().map(|x| x * x).sum::<f32>().sqrt();
            let loss_at = |distance: f32| {
                let mut moved = weights.clone();
                own.clone().for_each(|i| moved[i] += distance * gradient[i] / norm);
                loss_and_gradient(gpu, &moved).map(|(loss, _)| loss)
            };
            let slope = (loss_at(STEP)? - loss_at(-STEP)?) / (2.0 * STEP);
            assert!((slope / norm - 1.0).abs() < 0.005, "parameter {number}: the slope is {slope}, not {norm}");
            start += length;
        }
        Ok(())
    });
}
