//! Stochastic gradient descent.

use cudarc::driver::{LaunchArgs, PushKernelArg};

use super::{Arguments, Optimizer, must_lie_in};
use crate::{Error, Float, Gpu, Result, Scalar, View, ViewMut};

/// A step of PyTorch's `SGD`, without dampening:
///
/// ```text
/// g = gradient + weight_decay·w
/// v = momentum·v + g
/// w = w − learning_rate·v         or with Nesterov's momentum, w − learning_rate·(g + momentum·v)
/// ```
pub fn sgd<'a, T: Float>(
    gradients: impl Into<View<'a, T>>,
    learning_rate: impl Into<Scalar<'a, f32>>,
) -> Optimizer<'a, Sgd<'a>> {
    let rule = Sgd { velocity: None, settings: Settings { momentum: 0.0, is_nesterov: false } };
    Optimizer::new(rule, gradients.into(), learning_rate.into(), 0.0)
}

/// The rule of [`sgd`].
pub struct Sgd<'a> {
    velocity: Option<ViewMut<'a, f32>>,
    settings: Settings,
}

struct Settings {
    momentum: f32,
    is_nesterov: bool,
}

impl Arguments for Settings {
    fn push<'l>(&'l self, launch: &mut LaunchArgs<'l>) {
        launch.arg(&self.momentum).arg(&self.is_nesterov);
    }
}

impl<'a> Optimizer<'a, Sgd<'a>> {
    /// Uses momentum. `velocity` starts as zeros, and is kept from step to step.
    pub fn momentum(mut self, momentum: f32, velocity: impl Into<ViewMut<'a, f32>>) -> Self {
        (self.rule.settings.momentum, self.rule.velocity) = (momentum, Some(velocity.into()));
        self
    }

    /// Makes the [`momentum`](Self::momentum) Nesterov's.
    pub fn nesterov(mut self) -> Self {
        self.rule.settings.is_nesterov = true;
        self
    }

    /// Queues it.
    pub fn run(self, gpu: &'a Gpu, weights: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        let (Sgd { velocity, settings }, mut call) = (self.rule, gpu.call()?);
        must_lie_in("the momentum", settings.momentum, 0.0..f32::INFINITY)?;
        if settings.is_nesterov && velocity.is_none() {
            return Err(Error::argument("nesterov needs a momentum"));
        }
        let velocity = call.write_some("velocity", velocity)?;
        let program = program!("sgd.cu").define("MOMENTUM", velocity.is_some().into());
        // SAFETY: the settings are that kernel's, and it uses a velocity only if there is one.
        unsafe { self.common.queue(call, program, &settings, weights.into(), [velocity, None]) }
    }
}
