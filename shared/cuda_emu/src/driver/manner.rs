//! A launch's attributes: how it runs, beyond its shape.

use super::launch::Shape;
use super::stream::AttributeValue;
use super::{Handle, In, Result, Status};

// Values of `CUlaunchAttributeID`.
pub(super) const COOPERATIVE: u32 = 2;
pub(super) const CLUSTER: u32 = 4;
const DEPENDENT: u32 = 6;

/// What the attributes that change a launch's meaning say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Manner {
    pub cooperative: bool,
    pub cluster: Option<[u32; 3]>,
    /// Whether it may start before the last kernel of its stream has ended.
    pub dependent: bool,
}

impl Manner {
    pub fn with(self, attribute: u32, value: AttributeValue) -> Result<Self> {
        let value = value.map(i32::cast_unsigned);
        Ok(match attribute {
            COOPERATIVE => Self { cooperative: value[0] != 0, ..self },
            CLUSTER => Self { cluster: Some([value[0], value[1], value[2]]).filter(|&sides| sides != [0; 3]), ..self },
            DEPENDENT => Self { dependent: value[0] != 0, ..self },
            0 | 1 | 3 | 5 | 8..=11 | 14 | 16 => self, // Hints on caching and scheduling.
            _ => return Err(Status::NOT_SUPPORTED.because(format!("the emulator has no launch attribute {attribute}"))),
        })
    }
}

/// A `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Config {
    pub shape: Shape,
    pub stream: Handle,
    pub attributes: Attributes,
}

/// The last two fields of a `CUlaunchConfig` or a `cudaLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Attributes {
    first: In<Attribute>,
    count: u32,
}

/// A `CUlaunchAttribute`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Attribute {
    id: u32,
    _padding: u32,
    value: AttributeValue,
}

impl Attributes {
    pub fn read(self) -> Result<Manner> {
        (0..self.count as usize).try_fold(Manner::default(), |manner, index| {
            // SAFETY: the caller gave the array's length with it.
            let Attribute { id, value, .. } = unsafe { self.first.at(index) }?;
            manner.with(id, value)
        })
    }
}
