//! The activation functions and their settings.

use cuda_kernels_runtime::SourceFile;

use crate::{Error, Result};

/// What a kernel needs to `#include "functions.cuh"`.
pub(crate) const HEADERS: &[SourceFile] = &[source!("functions.cuh"), source!("special_unit.cuh")];

/// A function that is applied to each element. The definitions are PyTorch's, at zero, infinity and NaN too.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// x, for a fused operation that needs only its other steps.
    Identity,
    /// max(x, 0).
    Relu,
    /// x if it is positive, and else `slope` · x.
    LeakyRelu {
        /// PyTorch's `negative_slope`.
        slope: f32,
    },
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
    /// tanh x.
    Tanh,
    /// x · Φ(x), where Φ is the normal distribution: PyTorch's default GELU.
    Gelu,
    /// PyTorch's GELU with `approximate="tanh"`, which GPT-2 uses.
    GeluTanh,
    /// x · sigmoid(x), which PyTorch calls SiLU.
    Swish,
    /// ln(1 + e^(`beta` · x)) / `beta`.
    Softplus {
        /// The sharpness of the bend. It must be finite, and not zero.
        beta: f32,
        /// Where `beta` · x is greater than this, the result is x.
        threshold: f32,
    },
}

impl Activation {
    /// Leaky ReLU with PyTorch's default slope.
    pub const LEAKY_RELU: Self = Self::LeakyRelu { slope: 0.01 };
    /// Softplus with PyTorch's default settings.
    pub const SOFTPLUS: Self = Self::Softplus { beta: 1.0, threshold: 20.0 };

    /// Names its struct in functions.cuh to the compiler.
    pub(crate) fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Identity => &["-DFUNCTION=Identity"],
            Self::Relu => &["-DFUNCTION=Relu"],
            Self::LeakyRelu { .. } => &["-DFUNCTION=LeakyRelu"],
            Self::Sigmoid => &["-DFUNCTION=Sigmoid"],
            Self::Tanh => &["-DFUNCTION=Tanh"],
            Self::Gelu => &["-DFUNCTION=Gelu"],
            Self::GeluTanh => &["-DFUNCTION=GeluTanh"],
            Self::Swish => &["-DFUNCTION=Swish"],
            Self::Softplus { .. } => &["-DFUNCTION=Softplus"],
        }
    }

    /// That struct's members.
    pub(crate) fn settings(self) -> Result<[f32; 3]> {
        match self {
            Self::LeakyRelu { slope } => Ok([slope, 0.0, 0.0]),
            Self::Softplus { beta, threshold } if beta.is_normal() => Ok([beta, beta.recip(), threshold]),
            Self::Softplus { beta, .. } => {
                Err(Error::argument(format!("softplus divides by beta, which cannot be {beta:?}")))
            }
            _ => Ok([0.0; 3]),
        }
    }
}
