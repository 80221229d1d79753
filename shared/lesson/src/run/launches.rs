//! Says how a rung was launched. The lesson chooses that, so the author of a `--kernel` file may not know it.

use cuda_emu::LaunchRecord;
use cudarc::driver::sys;

use crate::report::Grid;
use crate::signature;

/// A rung of many passes would bury its failure.
const SHOWN: usize = 4;

/// A launch, without its outcome.
#[derive(Clone, PartialEq)]
pub(crate) struct Launch {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: usize,
    arguments: Vec<Vec<u8>>,
}

impl From<&LaunchRecord> for Launch {
    fn from(record: &LaunchRecord) -> Self {
        let LaunchRecord { grid, block, dynamic_shared_bytes, arguments, .. } = record;
        let (kernel, arguments) = (record.name(), arguments.clone());
        Self { kernel, grid: *grid, block: *block, dynamic_shared_bytes: *dynamic_shared_bytes, arguments }
    }
}

impl Launch {
    /// As a [`Grid`] has it.
    pub(super) fn bare_name(&self) -> &str {
        bare_name(&self.kernel)
    }

    /// The declaration in `source` of each parameter, such as `const float* x`, if they can be told apart.
    fn parameters(&self, source: &str) -> Option<Vec<String>> {
        parameters(&self.kernel, source).filter(|parameters| parameters.len() == self.arguments.len())
    }

    /// What the kernel calls the argument that points into `bytes` bytes at `address`, if it has one.
    pub fn name_of_buffer(&self, address: u64, bytes: usize, source: &str) -> Option<String> {
        let points_there = |argument: &Vec<u8>| {
            argument[..].try_into().is_ok_and(|word| u64::from_ne_bytes(word).wrapping_sub(address) < bytes as u64)
        };
        let index = self.arguments.iter().position(points_there)?;
        Some(match self.parameters(source) {
            Some(parameters) => format!("`{}` of `{}`", parameters[index], self.kernel),
            None => format!("argument {} of `{}`", index + 1, self.kernel),
        })
    }

    fn describe(&self, source: &str, with_sizes: bool) -> String {
        let parameters = self.parameters(source);
        let argument = |(index, bytes): (usize, &Vec<u8>)| match &parameters {
            Some(parameters) => {
                format!("\n    {} = {}", parameters[index], value(bytes, &parameters[index], with_sizes))
            }
            None => format!("\n    argument {} = {}", index + 1, value(bytes, "", with_sizes)),
        };
        format!(
            "`{}` was launched with a grid of {}, blocks of {} threads and {} bytes of dynamic shared memory{}",
            self.kernel,
            extents(self.grid),
            extents(self.block),
            self.dynamic_shared_bytes,
            self.arguments.iter().enumerate().map(argument).collect::<String>()
        )
    }
}

/// The declaration in `source` of each parameter of `kernel`.
pub(super) fn parameters(kernel: &str, source: &str) -> Option<Vec<String>> {
    signature::parameters(source, bare_name(kernel))
}

fn bare_name(kernel: &str) -> &str {
    kernel.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or_default()
}

/// In the order of their kernels' first launches.
pub(crate) fn grids(records: &[LaunchRecord]) -> Vec<Grid> {
    let mut grids = Vec::<Grid>::new();
    for record in records.iter().filter(|record| record.launches > 0) {
        let kernel = bare_name(&record.name()).to_owned();
        let at = grids.iter().position(|grid| grid.kernel == kernel).unwrap_or_else(|| {
            grids.push(Grid { kernel, ..Grid::default() });
            grids.len() - 1
        });
        let [blocks, threads] = [record.grid, record.block].map(|size| size.map(u64::from).iter().product::<u64>());
        grids[at].launches += record.launches;
        grids[at].blocks += record.launches * blocks;
        grids[at].threads += record.launches * blocks * threads;
    }
    grids
}

/// A few lines for each different launch. `source` gives the arguments their names and types. An array's size is
/// that of its allocation, which misleads on a GPU, where an output has guards around it.
pub(crate) fn describe(launches: &[Launch], source: &str, with_sizes: bool) -> String {
    let mut texts: Vec<String> = Vec::new();
    for text in launches.iter().map(|launch| launch.describe(source, with_sizes)) {
        if texts.len() == SHOWN && !texts.contains(&text) {
            texts.push(format!("These are the first of {} launches", launches.len()));
            break;
        }
        texts.extend((!texts.contains(&text)).then_some(text));
    }
    texts.join("\n")
}

/// "32 × 32", without the ones at the end.
fn extents(size: [u32; 3]) -> String {
    let used = size.iter().rposition(|&extent| extent > 1).unwrap_or(0);
    size[..=used].iter().map(u32::to_string).collect::<Vec<_>>().join(" × ")
}

fn value(bytes: &[u8], declaration: &str, with_sizes: bool) -> String {
    let is = |kind: &str| declaration.split(' ').any(|word| word.starts_with(kind)) && !declaration.contains('*');
    let is_unsigned = is("unsigned") || is("uint") || is("size_t");
    if let Ok(word) = <[u8; 4]>::try_from(bytes) {
        match () {
            () if is("float") => format!("{:?}", f32::from_ne_bytes(word)),
            () if is_unsigned => u32::from_ne_bytes(word).to_string(),
            () => i32::from_ne_bytes(word).to_string(),
        }
    } else if let Ok(word) = <[u8; 8]>::try_from(bytes) {
        match bytes_from(u64::from_ne_bytes(word)) {
            _ if is("double") => format!("{:?}", f64::from_ne_bytes(word)),
            Some(bytes) if with_sizes => format!("the address of {bytes} bytes"),
            Some(_) => "an address".to_owned(),
            None if declaration.contains('*') => if word == [0; 8] { "null" } else { "an address" }.to_owned(),
            None if is_unsigned => u64::from_ne_bytes(word).to_string(),
            None => i64::from_ne_bytes(word).to_string(),
        }
    } else if let [byte] = bytes {
        byte.to_string()
    } else {
        format!("{} bytes", bytes.len())
    }
}

/// How far it is from `address` to the end of its allocation, if it lies in one.
fn bytes_from(address: u64) -> Option<u64> {
    let (mut start, mut bytes) = (0, 0);
    // SAFETY: the pointers are to live integers, and the address is only looked up.
    unsafe { sys::cuMemGetAddressRange_v2(&mut start, &mut bytes, address) }.result().ok()?;
    (start + bytes as u64).checked_sub(address)
}
