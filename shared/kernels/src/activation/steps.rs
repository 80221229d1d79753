//! A chain's bias and dropout, and the form in which its kernel takes them.

use crate::handle::{Call, Operand};
use crate::pitch::Members;
use crate::pitch::divisor::Divisor;
use crate::{Error, Float, Result, Scalar, View};

/// The kernel counts the elements of one image in 31 bits.
const LARGEST_IMAGE: usize = 1 << 31;

#[derive(Clone, Copy)]
pub(super) struct Bias<'a, T> {
    pub vector: View<'a, T>,
    /// Whether it runs along the second dimension, and not the last.
    pub is_for_channels: bool,
}

/// `Bias` in bias.cuh.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct BiasOnDevice {
    address: u64,
    channels: Divisor,
    plane: Divisor,
}

impl<'a, T: Float> Bias<'a, T> {
    pub fn on_device(bias: Option<Self>, call: &mut Call<'a>, x: Operand) -> Result<BiasOnDevice> {
        let Some(Self { vector, is_for_channels }) = bias else { return Ok(BiasOnDevice::default()) };
        let (channels, plane) = match (x.shape(), is_for_channels) {
            (&[.., channels], false) => (channels, 1),
            (&[_, channels, ref plane @ ..], true) => (channels, plane.iter().product()),
            (_, false) => return Err(x.misfit("rows, to take a bias")),
            (_, true) => return Err(x.misfit("batch x channels x ..., to take a bias for each channel")),
        };
        let vector = call.read("bias", vector)?;
        vector.must_be([channels])?;
        if x.is_empty() {
            return Ok(BiasOnDevice::default());
        } else if channels * plane > LARGEST_IMAGE {
            let span = format!("{channels}x{plane}");
            return Err(Error::shape(format!("a bias may span 2^31 elements at most, and this spans {span}")));
        }
        let [channels, plane] = [channels, plane].map(|extent| Divisor::new(extent as u32));
        Ok(BiasOnDevice { address: call.dense(vector)?.address, channels, plane })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Dropout<'a> {
    pub probability: f32,
    pub seed: Scalar<'a, u64>,
}

impl<'a> Dropout<'a> {
    /// Whether the kernel needs `HAS_OFFSET`. Without it, Philox's keys are constants.
    pub fn needs(&self, offset: Scalar<u64>) -> bool {
        !matches!((self.seed, offset), (Scalar::Host(_), Scalar::Host(0)))
    }

    /// Appends `Dropout` of dropout.cuh.
    pub fn append(dropout: Option<Self>, offset: Scalar<'a, u64>, call: &mut Call<'a>, to: Members) -> Result<Members> {
        let Some(dropout @ Self { probability, seed }) = dropout else { return Ok(to.with([0_u64; 2])) };
        let to = match seed {
            Scalar::Host(seed) if !dropout.needs(offset) => to.with(seed),
            _ => to.with(call.scalar("seed", seed)?).with(call.scalar("offset", offset)?),
        };
        let threshold = u32::from((probability * 65536.0).round() as u16) << 16;
        let scale = if probability < 1.0 { (1.0 / (1.0 - f64::from(probability))) as f32 } else { 0.0 };
        Ok(to.with(threshold).with(scale))
    }

    pub fn check(&self) -> Result<()> {
        if (0.0..=1.0).contains(&self.probability) {
            return Ok(());
        }
        Err(Error::argument(format!("the probability of dropout is {}, and must be from 0 to 1", self.probability)))
    }
}
