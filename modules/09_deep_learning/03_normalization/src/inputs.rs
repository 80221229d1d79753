//! The arrays that every operation starts from, on the host and on the device.

use cudarc::driver::CudaSlice;
use lesson::{Error, Expected, Float, Output, Result, Run, SolveInput, parallel};

use crate::reference::{Bounded, Kind, Norm};

/// PyTorch's defaults for LayerNorm and BatchNorm, and so the library's.
pub const EPSILON: f32 = 1e-5;
pub const MOMENTUM: f32 = 0.1;
/// In words, for `--help`.
pub const STATISTICS: &str = "all the means, and then all the variances";

lesson::data_kinds!(pub Data {
    /// The mean is 1700 standard deviations from 0.
    LargeMean = "large_mean",
    Special = "special",
    Ends = "ends",
});

pub struct Inputs<T> {
    kind: Kind,
    groups: [usize; 3],
    pub epsilon: f32,
    pub x: Vec<T>,
    pub weight: Vec<T>,
    /// Empty for RMSNorm.
    pub bias: Vec<T>,
    pub on_device: OnDevice<T>,
}

pub struct OnDevice<T> {
    pub x: CudaSlice<T>,
    pub weight: CudaSlice<T>,
    pub bias: Option<CudaSlice<T>>,
}

/// The further inputs of a backward pass, and its outputs: dx, dweight and dbias.
pub struct Backward<T> {
    pub statistics: CudaSlice<f32>,
    pub dy: CudaSlice<T>,
    pub outputs: (Output<T>, Output<T>, Output<T>),
}

impl<T: Float + Into<f64>> Inputs<T> {
    /// `groups` is `shape` as the reference sees it, and `parameters` is the shape of the weight.
    pub fn new(run: &Run, kind: Kind, shape: &[usize], groups: [usize; 3], parameters: &[usize]) -> Result<Self> {
        let (mut x, [_, count, inner]) = (run.input::<T>("x", shape)?, groups);
        if let Some(data) = run.kind()? {
            x = parallel::map(x.len(), |i| {
                let (group, place, noise) = (i / inner % count, i % inner, x[i].to_f64());
                T::from_f64(match (data, group % 4) {
                    (Data::LargeMean, _) => 100.0 + 0.1 * noise,
                    (Data::Special, 0) if i < inner && place == inner / 2 => f64::NAN,
                    (Data::Special, 1) if place + 1 == inner => f64::INFINITY,
                    (Data::Special, 2) => 1e4 * noise,
                    // In a long row, an element lost at either end would otherwise be lost in rounding too.
                    (Data::Ends, _) if place < 8 || place + 8 >= inner => 100.0 + noise,
                    _ => noise,
                })
            });
        }
        if run.file("x").is_some() && kind != Kind::Frozen {
            check_squares(&x, groups)?;
        }
        let bias = if kind == Kind::Rms { Vec::new() } else { run.input("bias", parameters)? };
        let epsilon = if kind == Kind::Rms { f32::EPSILON } else { EPSILON };
        let (stream, weight) = (run.stream(), run.input("weight", parameters)?);
        let on_device = OnDevice {
            x: stream.clone_htod(&x)?,
            weight: stream.clone_htod(&weight)?,
            bias: (kind != Kind::Rms).then(|| stream.clone_htod(&bias)).transpose()?,
        };
        Ok(Self { kind, groups, epsilon, x, weight, bias, on_device })
    }

    /// Whether every method must find the same means. With an infinity, a sum gives that, and Welford's method NaN.
    pub fn has_plain_means(&self) -> bool {
        self.kind == Kind::Rms || self.x.iter().all(|x| !x.to_f64().is_infinite())
    }

    /// What a user's `solve` is given: these, and then `more`.
    pub fn for_solve<'a>(
        &'a self,
        is_forward: bool,
        more: &[(&'a str, &'a dyn SolveInput)],
    ) -> Vec<(&'a str, &'a dyn SolveInput)> {
        let own: [(&str, &dyn SolveInput); 4] =
            [("epsilon", &self.epsilon), ("x", &self.x), ("weight", &self.weight), ("bias", &self.bias)];
        [&own[..if is_forward && self.kind != Kind::Rms { 4 } else { 3 }], more].concat()
    }

    pub fn reference(&self) -> Norm<'_, T> {
        Norm { kind: self.kind, shape: self.groups, epsilon: self.epsilon.into(), x: &self.x, weight: &self.weight }
    }

    /// The output of a forward pass with these statistics.
    pub fn forward(&self, run: &Run, shape: &[usize], statistics: &Bounded) -> Result<Output<T>> {
        run.output("y", shape, Expected::each(self.x.len(), self.reference().forward(statistics, &self.bias)))
    }

    /// The statistics are `frozen`, or else those that the forward pass would have saved.
    pub fn backward(&self, run: &Run, shape: &[usize], frozen: Option<Vec<f32>>) -> Result<Backward<T>> {
        let (stream, reference) = (run.stream(), self.reference());
        let saved = || reference.statistics().values.iter().map(|&value| value as f32).collect();
        let (statistics, dy) = (frozen.unwrap_or_else(saved), run.input::<T>("dy", shape)?);
        let given = Bounded::given(&statistics);
        let (dx, [dweight, dbias]) = reference.backward(&given, &dy);
        let for_parameter = |name, expected| run.output(name, [self.weight.len()], expected);
        let (dweight, dbias) =
            (for_parameter("dweight", dweight.expected())?, for_parameter("dbias", dbias.expected())?);
        let outputs = (run.output("dx", shape, Expected::each(dy.len(), dx))?, dweight, dbias);
        Ok(Backward { statistics: stream.clone_htod(&statistics)?, dy: stream.clone_htod(&dy)?, outputs })
    }
}

/// Refuses finite data whose squares overflow the kernels' sums, which would otherwise be blamed on them.
fn check_squares<T: Float>(x: &[T], [_, count, inner]: [usize; 3]) -> Result<()> {
    let mut squares = vec![0.0; count];
    for (i, x) in x.iter().map(|x| x.to_f64()).enumerate().filter(|(_, x)| x.is_finite()) {
        // No distance between two elements is more than twice the larger.
        squares[i / inner % count] += (2.0 * x).powi(2);
    }
    match squares.iter().position(|&sum| sum > f32::MAX.into()) {
        Some(group) => Err(Error::input(format!("x is too large: the squares of its group {group} overflow FP32"))),
        None => Ok(()),
    }
}
