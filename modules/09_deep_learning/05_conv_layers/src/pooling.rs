//! The pooling rungs and their launches.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{InUse, Kernel, Result, Rung, rung};

use crate::Pool;
use crate::launch::{HEADERS, launch, thread_each};

/// Which kind of pooling, and which way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// y and the winners' indices from x.
    Max,
    /// dx from dy and the indices.
    MaxBackward,
    /// y from x.
    Average,
    /// dx from dy.
    AverageBackward,
}

impl Kind {
    /// Whether it computes dx.
    pub fn is_backward(self) -> bool {
        matches!(self, Self::MaxBackward | Self::AverageBackward)
    }

    /// Whether it is max pooling, either way.
    pub fn is_max(self) -> bool {
        matches!(self, Self::Max | Self::MaxBackward)
    }

    /// Its rungs, slowest first.
    pub fn ladder(self) -> [Step; 2] {
        let file = if self.is_max() { rung!("max_pool.cu") } else { rung!("average_pool.cu") };
        let file = file.headers(HEADERS).entry(if self.is_backward() { "backward" } else { "forward" });
        [("one_plane", 1), ("many_planes", 16)].map(|(name, planes)| Step {
            rung: file.named(name).define("PLANES", planes as i64),
            kind: self,
            planes,
        })
    }
}

/// Max pooling's indices.
pub enum Indices<'a> {
    /// For the average, or a maximum that has no backward pass.
    None,
    /// Going forwards.
    Write(&'a mut dyn DevicePtrMut<u32>),
    /// Going backwards.
    Read(&'a dyn DevicePtr<u32>),
}

/// A pooling rung.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The kernel file.
    pub rung: Rung,
    kind: Kind,
    planes: usize,
}

impl Step {
    /// Checks the buffers, and queues the kernel on `stream`.
    ///
    /// # Safety
    /// `kernel` must be this step's rung, or take the same arguments and touch the same memory. `indices` must be
    /// `Read` for [`Kind::MaxBackward`], and for no other kind.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        stream: &Arc<CudaStream>,
        from: &impl DevicePtr<f32>,
        to: &mut impl DevicePtrMut<f32>,
        indices: Indices,
        pool: Pool,
    ) -> Result<()> {
        let layer = pool.layer()?;
        let (x, y) = (layer.x_shape(), layer.y_shape());
        let [source, target] = if self.kind.is_backward() { [("dy", y), ("dx", x)] } else { [("x", x), ("y", y)] };
        let mut in_use = InUse::new(stream);
        let (from, to) = (in_use.read(source.0, from, source.1)?, in_use.write(target.0, to, target.1)?);
        let indices = match indices {
            Indices::None => 0,
            Indices::Write(indices) => in_use.write("indices", indices, y)?,
            Indices::Read(indices) => in_use.read("indices", indices, y)?,
        };

        let [images, channels, rows, cols] = target.1;
        let config = thread_each((images * channels).div_ceil(self.planes) * rows * cols)?;
        let layer = layer.for_kernels();
        // SAFETY: these are the kernels' arguments, and the arrays have the layer's shapes.
        unsafe {
            if self.kind.is_max() {
                launch(stream, kernel, config, &layer, &[from, to, indices], &[])
            } else {
                launch(stream, kernel, config, &layer, &[from, to], &[pool.counts_padding.into()])
            }
        }
    }
}
