//! Where a kernel will run, and which compilers suit that place.

use crate::{Error, Result};

/// A CUDA release or a compute capability: major, minor.
pub(crate) type Version = (u32, u32);

/// Where a kernel will run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The PTX emulator, which presents compute capability 8.0.
    Emulator,
    /// The PTX emulator, as another card.
    EmulatorAs {
        /// `(7, 5)` for a T4.
        compute_capability: (u32, u32),
    },
    /// A GPU. Compiling for it does not need it to be present.
    Gpu {
        /// `(9, 0)` for an H100.
        compute_capability: (u32, u32),
        /// As `cuDriverGetVersion` gives it: 12080 for CUDA 12.8.
        driver_version: u32,
    },
}

/// The code to ask a compiler for.
#[derive(Debug, PartialEq)]
pub(crate) struct Architecture {
    /// `80`, `90a`: what follows `sm_` or `compute_`.
    pub name: String,
    /// Whether the GPU's own machine code can be made. If not, PTX is.
    pub native: bool,
}

impl Target {
    /// The name that the emulator gives as its device's.
    pub const EMULATOR_NAME: &str = "cuda_emu PTX emulator";

    /// The emulator, with this compute capability.
    pub fn emulating(compute_capability: (u32, u32)) -> Self {
        if compute_capability == (8, 0) { Self::Emulator } else { Self::EmulatorAs { compute_capability } }
    }

    pub(crate) fn is_emulator(self) -> bool {
        !matches!(self, Self::Gpu { .. })
    }

    fn compute_capability(self) -> Version {
        match self {
            Self::Emulator => (8, 0),
            Self::EmulatorAs { compute_capability } | Self::Gpu { compute_capability, .. } => compute_capability,
        }
    }

    /// The architecture that has all the instructions of an emulated card: `75`, `90a`.
    pub(crate) fn emulated_architecture(self) -> String {
        let (major, minor) = self.compute_capability();
        format!("{major}{minor}{}", if major == 9 { "a" } else { "" })
    }

    /// The newest major release of CUDA that can compile for this target. Releases from 12 up to it all can.
    pub(crate) fn newest_cuda(self) -> Result<u32> {
        let (major, minor) = self.compute_capability();
        let driver_version = if let Self::Gpu { driver_version, .. } = self { driver_version } else { 13000 };
        if driver_version < 12000 {
            return Err(Error::Unsupported(format!(
                "the NVIDIA driver is too old: it supports CUDA {}.{}, and 12.0 is needed. \
                 Install driver 525 or later, or use the emulator",
                driver_version / 1000,
                driver_version % 1000 / 10
            )));
        }
        if major < 5 {
            return Err(Error::Unsupported(format!(
                "the GPU is too old: its compute capability is {major}.{minor}, and 5.0 is needed. Use the emulator"
            )));
        }
        // A driver runs machine code from any release of its own major version. CUDA 13 dropped GPUs before Turing.
        Ok(if driver_version < 13000 || (major, minor) < (7, 5) { 12 } else { 13 })
    }

    /// Chooses among the architectures that a compiler knows (`[75, 80, ...]`). A GPU that is newer than the compiler
    /// gets PTX for the newest architecture before it, which the driver translates.
    pub(crate) fn architecture(self, known: &[u32], arch_specific: bool) -> Result<Architecture> {
        let (major, minor) = self.compute_capability();
        let wanted = major * 10 + minor;
        let best = known.iter().copied().filter(|&arch| arch <= wanted).max();
        let unsupported = |why| Err(Error::Unsupported(format!("compute capability {major}.{minor} {why}")));
        match best {
            _ if arch_specific && major < 9 => unsupported("lacks this kernel's instructions, which need 9.0"),
            Some(best) if arch_specific && best == wanted => {
                Ok(Architecture { name: format!("{best}a"), native: !self.is_emulator() })
            }
            Some(best) if !arch_specific => {
                Ok(Architecture { name: best.to_string(), native: best == wanted && !self.is_emulator() })
            }
            _ => unsupported("is unknown to this CUDA toolkit: point CUDA_HOME at one that supports it"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(compute_capability: Version, driver_version: u32) -> Target {
        Target::Gpu { compute_capability, driver_version }
    }

    #[test]
    fn the_release_suits_the_driver_and_the_gpu() {
        assert_eq!(Target::Emulator.newest_cuda().unwrap(), 13);
        assert_eq!(Target::emulating((6, 1)).newest_cuda().unwrap(), 12);
        assert_eq!(gpu((7, 5), 13000).newest_cuda().unwrap(), 13);
        assert_eq!(gpu((9, 0), 14000).newest_cuda().unwrap(), 13);
        assert_eq!(gpu((9, 0), 12040).newest_cuda().unwrap(), 12);
        assert_eq!(gpu((7, 0), 13000).newest_cuda().unwrap(), 12);
    }

    #[test]
    fn old_drivers_and_gpus_are_named() {
        let driver = gpu((8, 0), 11080).newest_cuda().unwrap_err();
        assert!(driver.to_string().contains("driver is too old: it supports CUDA 11.8") && !driver.is_bad_input());
        assert!(gpu((3, 5), 12000).newest_cuda().unwrap_err().to_string().contains("capability is 3.5"));
    }

    #[test]
    fn a_gpu_newer_than_the_compiler_gets_ptx() {
        let choose =
            |target: Target, specific| target.architecture(&[75, 80, 90], specific).map(|a| (a.name, a.native));
        assert_eq!(choose(gpu((9, 0), 13000), false).unwrap(), ("90".into(), true));
        assert_eq!(choose(gpu((9, 0), 13000), true).unwrap(), ("90a".into(), true));
        assert_eq!(choose(gpu((12, 0), 13000), false).unwrap(), ("90".into(), false));
        assert_eq!(choose(Target::Emulator, false).unwrap(), ("80".into(), false));
        assert_eq!(choose(Target::emulating((9, 0)), true).unwrap(), ("90a".into(), false));
        assert!(choose(gpu((12, 0), 13000), true).is_err());
        assert!(choose(Target::Emulator, true).is_err());
    }
}
