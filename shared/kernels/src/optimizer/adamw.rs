//! Adam with decoupled weight decay.

use cudarc::driver::{DeviceRepr, LaunchArgs, PushKernelArg};

use super::{Arguments, Optimizer, must_lie_in};
use crate::{Error, Float, Gpu, Result, Scalar, View, ViewMut};

/// Step number `step` of PyTorch's `AdamW`, counted from 1. A count of 0 on the device is taken as 1.
///
/// ```text
/// m = β₁·m + (1 − β₁)·g
/// v = β₂·v + (1 − β₂)·g²
/// w = w·(1 − learning_rate·weight_decay) − learning_rate·(m / (1 − β₁^step)) / (√(v / (1 − β₂^step)) + ε)
/// ```
pub fn adamw<'a, T: Float>(
    gradients: impl Into<View<'a, T>>,
    learning_rate: impl Into<Scalar<'a, f32>>,
    step: impl Into<Scalar<'a, u64>>,
) -> Optimizer<'a, AdamW<'a>> {
    let rule = AdamW { step: step.into(), betas: [0.9, 0.999], epsilon: 1e-8 };
    Optimizer::new(rule, gradients.into(), learning_rate.into(), 0.01)
}

/// The rule of [`adamw`].
pub struct AdamW<'a> {
    step: Scalar<'a, u64>,
    betas: [f32; 2],
    epsilon: f32,
}

/// `Averaging` in `adamw.cu`.
#[repr(C)]
struct Averaging {
    beta: f32,
    log_beta: f32,
}

// SAFETY: it has the layout of the kernel's struct.
unsafe impl DeviceRepr for Averaging {}

struct Settings<Count> {
    step: Count,
    averagings: [Averaging; 2],
    epsilon: f32,
}

impl<Count: DeviceRepr> Arguments for Settings<Count> {
    fn push<'l>(&'l self, launch: &mut LaunchArgs<'l>) {
        launch.arg(&self.step).arg(&self.averagings[0]).arg(&self.averagings[1]).arg(&self.epsilon);
    }
}

impl<'a> Optimizer<'a, AdamW<'a>> {
    /// Sets β₁ and β₂, which are otherwise 0.9 and 0.999.
    pub fn betas(mut self, first: f32, second: f32) -> Self {
        self.rule.betas = [first, second];
        self
    }

    /// Sets ε, which is otherwise 10⁻⁸.
    pub fn epsilon(mut self, epsilon: f32) -> Self {
        self.rule.epsilon = epsilon;
        self
    }

    /// Queues it. The moments, m and v, start as zeros and are kept from step to step.
    pub fn run(
        self,
        gpu: &'a Gpu,
        weights: impl Into<ViewMut<'a, f32>>,
        first_moment: impl Into<ViewMut<'a, f32>>,
        second_moment: impl Into<ViewMut<'a, f32>>,
    ) -> Result<()> {
        let (AdamW { step, betas, epsilon }, mut call) = (self.rule, gpu.call()?);
        betas.into_iter().try_for_each(|beta| must_lie_in("a beta", beta, 0.0..1.0))?;
        must_lie_in("epsilon", epsilon, 0.0..f32::INFINITY)?;
        if matches!(step, Scalar::Host(0)) {
            return Err(Error::argument("the step is 0, and steps count from 1"));
        }
        let averagings = betas.map(|beta| Averaging { beta, log_beta: f64::from(beta).ln() as f32 });
        let settings = Settings { step: call.scalar("step", step)?, averagings, epsilon };
        let moments =
            [call.write("first_moment", first_moment.into())?, call.write("second_moment", second_moment.into())?];
        // SAFETY: the settings are that kernel's, and it has both of its states.
        unsafe { self.common.queue(call, program!("adamw.cu"), &settings, weights.into(), moments.map(Some)) }
    }
}
