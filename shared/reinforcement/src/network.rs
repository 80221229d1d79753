//! A small network on the library, forward and backward: perhaps a convolution, and then dense layers.

use cuda_kernels::*;
use lesson::{Kernel, Random, Result, grid, launch, rung};
use tensors::Layout;

use crate::Environment;

pub(crate) const WINDOW: usize = 3;
const FILTERS: usize = 16;

/// A network's shape.
#[derive(Clone)]
pub struct Design {
    /// The planes and the side of the input, if the first layer is a convolution.
    pub(crate) picture: Option<[usize; 2]>,
    /// Of the input, and of each layer's output.
    pub(crate) widths: Vec<usize>,
    /// Follows every layer but the last: `Tanh` or `Swish`.
    pub(crate) activation: Activation,
    /// Where its parameters lie.
    pub layout: Layout,
}

impl Design {
    /// Two hidden layers, of which the first is a convolution if the environment is seen as a picture.
    pub fn new(name: &'static str, seen: &Environment, hidden: usize, outputs: usize, activation: Activation) -> Self {
        let (layout, first) = match seen.picture {
            Some([planes, side]) => (
                Layout::new(name).layer("first", &[FILTERS, planes, WINDOW, WINDOW], FILTERS),
                FILTERS * (side + 1 - WINDOW).pow(2),
            ),
            None => (Layout::new(name).layer("first", &[seen.observed, hidden], hidden), hidden),
        };
        let layout = layout.layer("second", &[first, hidden], hidden).layer("last", &[hidden, outputs], outputs);
        Self { picture: seen.picture, widths: vec![seen.observed, first, hidden, outputs], activation, layout }
    }

    /// The length of a row of its result.
    pub fn outputs(&self) -> usize {
        self.widths[3]
    }

    /// The memory that it needs for so many rows.
    pub fn bytes(&self, rows: usize) -> f64 {
        16.0 * rows as f64 * self.widths.iter().sum::<usize>() as f64 + 32.0 * self.layout.count() as f64
    }

    /// Weights to start from. The last layer's are small, so that at first no action is preferred.
    pub fn first_weights(&self, seed: u64) -> Vec<f32> {
        let mut weights = self.layout.random(Random::new(seed, "weights"), 0.0);
        weights[self.layout.ranges(2)[0].clone()].iter_mut().for_each(|weight| *weight *= 0.01);
        weights
    }
}

/// A hidden layer's sums, their activations, and the gradient of the sums.
struct Hidden<T> {
    before: Array<T>,
    after: Array<T>,
    gradient: Array<T>,
}

/// The activations of a fixed number of rows, in `T`.
pub struct Network<T> {
    design: Design,
    /// `play.cu`, and the length of the episodes that it was compiled for.
    pub(crate) file: Kernel,
    words: usize,
    seen: Array<T>,
    hidden: [Hidden<T>; 2],
    /// In FP32 whatever `T` is: BF16 could not tell a value of 100 from 100.4.
    pub outputs: Array<f32>,
    /// The loss must write the gradient of `outputs` here.
    pub d_outputs: Array<T>,
}

impl<T: Float> Network<T> {
    /// For the environment that the design was made for.
    pub fn new(gpu: &Gpu, environment: &Environment, design: &Design, rows: usize) -> Result<Self> {
        let of = |layer: usize| gpu.zeros([rows, design.widths[layer]]);
        let hidden = |layer| Ok::<_, Error>(Hidden { before: of(layer)?, after: of(layer)?, gradient: of(layer)? });
        Ok(Self {
            design: design.clone(),
            file: environment.compiles(rung!("play.cu").headers(&crate::HEADERS)).of_type::<T>().load(gpu.context())?,
            words: environment.words(),
            seen: of(0)?,
            hidden: [hidden(1)?, hidden(2)?],
            outputs: gpu.zeros([rows, design.outputs()])?,
            d_outputs: of(3)?,
        })
    }

    /// Queues the forward pass on what is seen of `episodes`, which has an episode's words in each row.
    pub fn forward(&mut self, gpu: &Gpu, weights: View<T>, episodes: View<i32>) -> Result<()> {
        let (Design { layout, activation: f, picture, .. }, [first, second]) = (&self.design, &mut self.hidden);
        let ([rows, stride], [w, bias]) =
            (grid::as_ints([self.seen.shape()[0], episodes.strides()[0]])?, layout.views(weights, 0)?);
        let (observe, config) = (self.file.function("observe")?, grid::thread_for_each(self.seen.len())?);
        assert!(episodes.shape() == [self.seen.shape()[0], self.words], "the episodes do not fit the network");
        // SAFETY: the arguments match the kernel's, and there is an episode for each row of `seen`.
        unsafe { launch!(gpu, observe, config, episodes.address(), stride, rows, self.seen.address()) }?;

        if let Some([_, side]) = *picture {
            let sums = as_planes(first.before.view_mut(), side + 1 - WINDOW)?;
            conv2d(as_planes(self.seen.view(), side)?, w).bias(bias).run(gpu, sums)?;
            activation(*f, &first.before).run(gpu, &mut first.after)?;
        } else {
            matmul(&self.seen, w)
                .bias(bias)
                .activation(*f)
                .keep_before(&mut first.before)
                .run(gpu, &mut first.after)?;
        }
        let [w, bias] = layout.views(weights, 1)?;
        matmul(&first.after, w)
            .bias(bias)
            .activation(*f)
            .keep_before(&mut second.before)
            .run(gpu, &mut second.after)?;
        let [w, bias] = layout.views(weights, 2)?;
        Ok(matmul(&second.after, w).bias(bias).run(gpu, &mut self.outputs)?)
    }

    /// Queues the backward pass, from `d_outputs` to the gradient of every parameter.
    pub fn backward(&mut self, gpu: &Gpu, weights: View<T>, gradients: &mut Array<f32>) -> Result<()> {
        let (Design { layout, activation: f, picture, .. }, mut dy) = (&self.design, &self.d_outputs);
        for (layer, Hidden { before, after, gradient }) in (1..3).zip(&mut self.hidden).rev() {
            let ([w, _], [dw, dbias]) = (layout.views(weights, layer)?, layout.views(gradients.view_mut(), layer)?);
            sum_rows(dy).run(gpu, dbias)?;
            matmul(after.t(), dy).run(gpu, dw)?;
            matmul(dy, w.t()).activation_gradient(*f, &*before).run(gpu, &mut *gradient)?;
            dy = gradient;
        }
        let [dw, dbias] = layout.views(gradients.view_mut(), 0)?;
        let Some([_, side]) = *picture else {
            sum_rows(dy).run(gpu, dbias)?;
            return Ok(matmul(self.seen.t(), dy).run(gpu, dw)?);
        };
        let dy = as_planes(dy.view(), side + 1 - WINDOW)?;
        sum_channels(dy).run(gpu, dbias)?;
        Ok(conv2d_backward_weights(dy, as_planes(self.seen.view(), side)?).run(gpu, dw)?)
    }
}

/// Rows as pictures of this side.
fn as_planes<T: Float, A>(rows: ViewOf<'_, T, A>, side: usize) -> Result<ViewOf<'_, T, A>> {
    let shape = [rows.shape()[0], rows.shape()[1] / (side * side), side, side];
    Ok(rows.reshape(shape)?)
}
