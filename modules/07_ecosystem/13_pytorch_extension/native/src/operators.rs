//! Each operator is one call of the library. Its tensors come in the order that Python passes them, outputs last.

use cuda_kernels::*;
use cuda_kernels_runtime::ElementType;

use crate::cube::cube;
use crate::tensor::Argument;

/// The first tensor says which float the operator works in.
pub fn run(name: &str, gpu: &Gpu, tensors: &mut [Argument], settings: [f64; 2]) -> Result<()> {
    match tensors.first().and_then(Argument::element) {
        Some(ElementType::F32) => run_in::<f32>(name, gpu, tensors, settings),
        Some(ElementType::F16) => run_in::<f16>(name, gpu, tensors, settings),
        Some(ElementType::BF16) => run_in::<bf16>(name, gpu, tensors, settings),
        _ => Err(Error::argument(format!("{name} takes floats"))),
    }
}

fn run_in<T: Float>(name: &str, gpu: &Gpu, tensors: &mut [Argument], settings: [f64; 2]) -> Result<()> {
    // Attention's are its scale and whether it is causal; a norm's its epsilon and whether it subtracts the mean.
    let (number, is_set) = (settings[0] as f32, settings[1] != 0.0);
    match (name, tensors) {
        ("cube", [x, y]) => cube(gpu, x.read()?, y.write()?),
        ("softmax", [x, y]) => softmax(x.read::<T>()?).run(gpu, y.write()?),
        ("softmax_backward", [y, dy, dx]) => softmax_backward(y.read::<T>()?, dy.read()?).run(gpu, dx.write()?),
        ("matmul", [a, b, c]) => matmul(a.read::<T>()?, b.read()?).run(gpu, c.write::<T>()?),

        ("attention", [q, k, v, out, log_sum_exp]) => {
            let call = attention(q.read::<T>()?, k.read()?, v.read()?).scale(number).log_sum_exp(log_sum_exp.write()?);
            if is_set { call.causal() } else { call }.run(gpu, out.write()?)
        }
        ("attention_backward", [d_out, q, k, v, out, log_sum_exp, dq, dk, dv]) => {
            let (d_out, out, log_sum_exp) = (d_out.read::<T>()?, out.read()?, log_sum_exp.read()?);
            let call = attention_backward(d_out, q.read()?, k.read()?, v.read()?, out, log_sum_exp).scale(number);
            if is_set { call.causal() } else { call }.run(gpu, dq.write()?, dk.write()?, dv.write()?)
        }

        ("norm", [x, weight, bias, y, statistics]) => {
            let mut call = if is_set { layer_norm(x.read::<T>()?) } else { rms_norm(x.read()?) };
            if weight.element().is_some() {
                call = call.weight(weight.read()?);
            }
            if bias.element().is_some() {
                call = call.bias(bias.read()?);
            }
            call.epsilon(number).statistics(statistics.write()?).run(gpu, y.write()?)
        }
        ("norm_backward", [dy, x, weight, statistics, dx, dweight, dbias]) => {
            let (x, saved, dy) = (x.read::<T>()?, statistics.read()?, dy.read()?);
            let mut call = if is_set { layer_norm_backward(x, saved, dy) } else { rms_norm_backward(x, saved, dy) };
            if weight.element().is_some() {
                call = call.weight(weight.read()?).dweight(dweight.write()?);
            }
            if dbias.element().is_some() {
                call = call.dbias(dbias.write()?);
            }
            call.epsilon(number).run(gpu, dx.write()?)
        }

        // With a `dloss` it is the backward pass, which works the loss out again.
        ("cross_entropy", [logits, labels, dloss, loss, dlogits]) => {
            let [ignored, reduction] = settings.map(|setting| setting as i32);
            let reduction = [Reduction::None, Reduction::Sum, Reduction::Mean][reduction.clamp(0, 2) as usize];
            let mut call =
                cross_entropy(logits.read::<T>()?, labels.read()?).ignore_index(ignored).reduction(reduction);
            if dloss.element().is_some() {
                call = call.dloss(dloss.read()?).gradient(dlogits.write()?);
            }
            call.run(gpu, loss.write()?)
        }
        (_, tensors) => Err(Error::argument(format!("there is no operator `{name}` of {} tensors", tensors.len()))),
    }
}
