//! One case of pooling, or of its gradient.

use conv_layers::calls::{self, Pooling};
use conv_layers::{Pool, Workspace};
use cuda_kernels::internals::convolution::{Planes, PoolKind as Kind};
use cuda_kernels_runtime::ElementType;
use lesson::{Expected, Result, Run, Rung, SolveInput, Work};

use crate::reference::pooling as reference;
use crate::reference::widen;
use crate::rungs;

lesson::data_kinds!(pub Data { Hard = "hard", Ceil = "ceil", CeilWithoutPadding = "ceil, padding left out" });

pub fn run(run: &mut Run, kind: Kind, [n, c, h, w, r, u]: [usize; 6]) -> Result<()> {
    let data = run.kind::<Data>()?;
    let counts_padding = data != Some(Data::CeilWithoutPadding);
    let pool = if matches!(data, Some(Data::Ceil | Data::CeilWithoutPadding)) {
        Pool::new([n, c, h, w], [r, r + 1]).stride([u, u + 1]).padding([r / 2; 2]).ceil_mode(true)
    } else {
        Pool::new([n, c, h, w], [r; 2]).stride([u; 2]).padding([(r - 1) / 2; 2])
    };
    let pool = pool.count_include_pad(counts_padding);
    let layer = pool.layer()?;
    let (x_shape, y_shape) = (layer.x_shape(), layer.y_shape());
    let (mut x, dy) = (run.input::<f32>("x", x_shape)?, run.input::<f32>("dy", y_shape)?);
    if data == Some(Data::Hard) {
        make_hard(&mut x, h * w);
    }

    let stream = run.stream();
    let from = stream.clone_htod(if kind.is_backward() { &dy } else { &x })?;
    run.work(Work::bytes(size_of::<f32>() * (x.len() + dy.len() * if kind.is_max() { 2 } else { 1 })));
    let winners = if kind.is_max() { reference::winners(&layer, &widen(&x)) } else { Vec::new() };
    let expected = match kind {
        Kind::Max => Expected::exact(reference::max(&layer, &x, &winners)),
        Kind::MaxBackward => reference::max_backward(&layer, &widen(&dy), &winners).expected(),
        Kind::Average => reference::average(&layer, &widen(&x), counts_padding).expected(),
        Kind::AverageBackward => reference::average_backward(&layer, &widen(&dy), counts_padding).expected(),
    };
    let (name, shape) = if kind.is_backward() { ("dx", x_shape) } else { ("y", y_shape) };
    let mut to = run.output(name, shape, expected)?;

    let is_usual = !matches!(data, Some(Data::Ceil | Data::CeilWithoutPadding));
    let padding: (&str, &dyn SolveInput) = ("padding", &"(R - 1) / 2 on each side; the stride is U");
    match kind {
        Kind::Average if is_usual => run.solve(&[("x", &x), padding], &mut to)?,
        Kind::AverageBackward if is_usual => run.solve(&[("dy", &dy), padding], &mut to)?,
        Kind::MaxBackward if is_usual => run.solve(&[("x", &x), ("dy", &dy), padding], &mut to)?,
        _ => {}
    }
    let mut workspace = Workspace::new();
    let gpu = workspace.gpu(&stream)?;
    let ladder = [("one_plane", Planes::One), ("many_planes", Planes::Many)].map(|(name, planes)| {
        (Rung::of(kind.program(ElementType::F32, planes as usize, false)).named(name), Some(planes))
    });
    let fixed = kind.fixed_window(ElementType::F32, &layer, counts_padding);
    let ladder = ladder.into_iter().chain(fixed.map(|(program, _)| (Rung::of(program).named("fixed_window"), None)));
    if kind == Kind::Max {
        let mut outputs = (to, run.output("indices", y_shape, Expected::exact(winners))?);
        if is_usual {
            run.solve(&[("x", &x), padding, ("indices", &"row * W + column")], &mut outputs)?;
        }
        for (rung, planes) in ladder {
            if rungs::start(run, gpu, rung)? {
                run.check_and_time(&mut outputs, |(y, indices)| {
                    calls::pool(gpu, pool, planes, Pooling::Max(Some(indices)), &from, y)
                })?;
            }
        }
    } else {
        let winners = kind.is_max().then(|| stream.clone_htod(&winners)).transpose()?;
        let pooling = || match &winners {
            Some(winners) => Pooling::MaxBackward(winners),
            None if kind.is_backward() => Pooling::AverageBackward,
            None => Pooling::Average,
        };
        for (rung, planes) in ladder {
            if rungs::start(run, gpu, rung)? {
                run.check_and_time(&mut to, |to| calls::pool(gpu, pool, planes, pooling(), &from, to))?;
            }
        }
    }
    run.copy_baseline()
}

/// Ties in every window, zeros of both signs, NaNs side by side, and a first plane of nothing but minus infinity.
fn make_hard(x: &mut [f32], plane: usize) {
    for (index, value) in x.iter_mut().enumerate() {
        *value = match index % 37 {
            _ if index < plane => f32::NEG_INFINITY,
            0 | 1 => f32::NAN,
            20 => f32::INFINITY,
            _ => (1.2 * *value).trunc(),
        };
    }
}
