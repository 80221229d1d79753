//! What a caller says of a convolution beside its arrays, and the plan that follows.

use super::layer::{IMAGES, Layer, Sliding, extents};
use super::plan::{Method, Pass, Plan};
use crate::handle::Operand;
use crate::{Error, Gpu, Result};

const FILTERS: &str = "filters x channels x height x width";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub allows_winograd: bool,
    /// `None` for the fastest.
    pub method: Option<Method>,
}

impl Options {
    pub const DEFAULT: Self = Self { stride: [1, 1], padding: [0, 0], allows_winograd: true, method: None };

    pub fn layer(&self, input: [usize; 4], filters: usize, window: [usize; 2]) -> Result<Layer> {
        Sliding { padding: self.padding, ..Sliding::new(window, self.stride) }.convolving(input, filters)
    }

    /// The layer whose x and w, or their gradients, have these names and shapes.
    pub(super) fn layer_of(&self, (x_name, x): (&str, &[usize]), (w_name, w): (&str, &[usize])) -> Result<Layer> {
        let (input, [filters, channels, rows, cols]) = (extents(x_name, x, IMAGES)?, extents(w_name, w, FILTERS)?);
        if channels != input[1] {
            return Err(Error::shape(format!("{x_name} has {} channels, and {w_name} has {channels}", input[1])));
        }
        self.layer(input, filters, [rows, cols])
    }

    /// Checks the arrays of any pass: x, w and y, or their gradients.
    pub(super) fn plan(&self, gpu: &Gpu, pass: Pass, [x, w, y]: [Operand; 3]) -> Result<Plan> {
        let layer = self.layer_of((x.name, x.shape()), (w.name, w.shape()))?;
        y.must_be(layer.y_shape())?;
        let fastest = Method::on_tensor_cores(gpu, &layer, y.element).filter(|_| pass == Pass::Forward);
        let method = self.method.or(fastest).unwrap_or(Method::in_fp32(pass, &layer, self.allows_winograd));
        let plan = Plan { pass, method, layer, element: y.element };
        plan.obstacle().map_or(Ok(plan), |obstacle| Err(Error::argument(obstacle).about(format!("{method:?}"))))
    }
}
