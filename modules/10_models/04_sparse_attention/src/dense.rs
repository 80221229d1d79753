//! The baseline: the library's dense causal attention, on the same queries and the selected branch's keys and values.

use cuda_kernels::{Array, View, attention, attention_backward, attention_decode, copy, fill};
use cudarc::driver::CudaSlice;
use half::bf16;
use lesson::report::DeviceKind;
use lesson::{Result, Run, Step};

use crate::case::Case;
use crate::checks::compare;
use crate::layer::Layer;
use crate::reference::widen;
use crate::shape::{Branch, Token, row_at};
use crate::softmax::{Near, Upstream, dot};

const DENSE: Step = Step::new("dense_attention").baseline();

pub fn baseline(run: &mut Run, case: &Case, layer: &Layer, d_out: Option<&CudaSlice<bf16>>) -> Result<()> {
    if !run.step(DENSE)? {
        return Ok(());
    } else if run.device().kind != DeviceKind::Gpu {
        run.skip("needs a GPU: this baseline is only there to be timed");
        return Ok(());
    }
    // It gets its own best layout, batch × heads × tokens × size, and the copies are not timed.
    let (gpu, shape) = (layer.gpu, layer.shape);
    let by_head = |by_token: View<bf16>| -> Result<Array<bf16>> {
        let by_head = by_token.permute([0, 2, 1, 3])?;
        let mut array = gpu.zeros(by_head.shape())?;
        copy(by_head).run(gpu, &mut array)?;
        Ok(array)
    };
    let of_branch = |all| by_head(View::new(all, shape.of_k())?.select(0, Branch::Selected as usize)?);
    let (q, k, v) = (by_head(View::new(&layer.q, shape.of_q())?)?, of_branch(&layer.k)?, of_branch(&layer.v)?);
    let (mut out, mut log_sum_exp) = (gpu.zeros(q.shape())?, gpu.zeros(&q.shape()[..3])?);
    let wipe = |array: &mut Array<bf16>| Ok(fill(bf16::NAN).run(gpu, array)?);

    // The attention lesson checks it in full. Here the last token's last head shows that it did the whole job.
    let (token, head) = (case.checked[case.checked.len() - 1], shape.heads - 1);
    let row_of = |array: &Array<bf16>| -> Result<Vec<bf16>> {
        Ok(gpu.download(array.view().select(0, token.sequence)?.select(0, head)?.select(0, token.query)?)?)
    };
    let check =
        |array: &Array<bf16>, expected: &[Near]| compare("its last row", &[shape.size], &row_of(array)?, expected);
    let Token { sequence, query, position } = token;
    let keys = case.inputs.gather(Branch::Selected, token, shape.groups - 1, &Vec::from_iter(0..=position));
    let last_q = case.inputs.query(token, head);

    let mut forward = |out: &mut Array<bf16>| match &layer.positions {
        Some(positions) => {
            Ok(attention_decode(&q, &k, &v).position(View::new(positions, [shape.batch])?).run(gpu, out)?)
        }
        None => Ok(attention(&q, &k, &v).causal().log_sum_exp(&mut log_sum_exp).run(gpu, out)?),
    };
    let Some(d_out) = d_out else {
        return run.check_and_time_by(&mut out, wipe, forward, |out| check(out, &keys.attend(&last_q)));
    };

    forward(&mut out)?;
    let last_d_out = widen(&case.d_out[row_at(&shape.of_q(), [sequence, query, head])]);
    let d_gate = dot(&last_d_out, &widen(&row_of(&out)?));
    let expected = keys.backward(&[Upstream { q: last_q, d_out: last_d_out, gate: 1.0, d_gate }], |_, _| {});
    let d_out = by_head(View::new(d_out, shape.of_q())?)?;
    let (mut dq, mut dk, mut dv) = (gpu.zeros(q.shape())?, gpu.zeros(k.shape())?, gpu.zeros(v.shape())?);
    let backward = |dq: &mut Array<bf16>| {
        Ok(attention_backward(&d_out, &q, &k, &v, &out, &log_sum_exp).causal().run(gpu, dq, &mut dk, &mut dv)?)
    };
    run.check_and_time_by(&mut dq, wipe, backward, |dq| check(dq, &expected))
}
