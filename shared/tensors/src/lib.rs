//! Named tensors in safetensors files.

mod layout;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use cuda_kernels_runtime::Float;
use cuda_kernels_runtime::element::{ElementType, as_bytes, as_bytes_mut};
use half::{bf16, f16};
pub use layout::Layout;
use lesson::{Error, Result, parallel};
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};
use safetensors::{Dtype, SafeTensorError, SafeTensors};

/// The tensors of one or more files. Each is read from the disk when it is asked for.
pub struct Weights {
    files: Vec<Shard>,
}

/// The floats that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// IEEE 754's single precision.
    Fp32,
    /// Its half precision.
    Fp16,
    /// The top half of an FP32.
    Bf16,
}

struct Shard {
    path: PathBuf,
    bytes: Mmap,
    data_start: usize,
    header: Metadata,
}

impl Weights {
    /// Fails unless each file is whole.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        Ok(Self { files: paths.iter().map(|path| Shard::open(path)).collect::<Result<_>>()? })
    }

    /// Whether there is a tensor of this name.
    pub fn has(&self, name: &str) -> bool {
        self.files.iter().any(|file| file.header.info(name).is_some())
    }

    /// A text that was saved beside the tensors.
    pub fn note(&self, key: &str) -> Option<&str> {
        self.files.iter().find_map(|file| file.header.metadata().as_ref()?.get(key)).map(String::as_str)
    }

    /// The float that a tensor is stored as.
    pub fn precision(&self, name: &str) -> Result<Precision> {
        Ok(self.find(name)?.2)
    }

    /// A tensor of this shape, rounded to `T` if it is stored as another float.
    pub fn floats<T: Float>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>> {
        let (file, info, precision) = self.find(name)?;
        if info.shape != shape {
            let (path, found) = (file.path.display(), &info.shape);
            return Err(Error::input(format!(
                "{name} in {path} has the shape {found:?}, and the model needs {shape:?}"
            )));
        }
        // Opening the file checked these offsets against its length, and against the shape.
        let bytes = &file.bytes[file.data_start..][info.data_offsets.0..info.data_offsets.1];
        Ok(match (precision, T::TYPE) {
            (Precision::Fp32, ElementType::F32)
            | (Precision::Fp16, ElementType::F16)
            | (Precision::Bf16, ElementType::BF16) => {
                let mut values = vec![T::default(); bytes.len() / size_of::<T>()];
                as_bytes_mut(&mut values).copy_from_slice(bytes);
                values
            }
            (Precision::Fp32, _) => convert(bytes, |x| f32::from_le_bytes(x).into()),
            (Precision::Fp16, _) => convert(bytes, |x| f16::from_le_bytes(x).into()),
            (Precision::Bf16, _) => convert(bytes, |x| bf16::from_le_bytes(x).into()),
        })
    }

    fn find(&self, name: &str) -> Result<(&Shard, &TensorInfo, Precision)> {
        let found = self.files.iter().find_map(|file| Some((file, file.header.info(name)?)));
        let (file, info) = found.ok_or_else(|| Error::input(format!("the model's weights have no tensor {name}")))?;
        match info.dtype {
            Dtype::F32 => Ok((file, info, Precision::Fp32)),
            Dtype::F16 => Ok((file, info, Precision::Fp16)),
            Dtype::BF16 => Ok((file, info, Precision::Bf16)),
            other => {
                let path = file.path.display();
                Err(Error::input(format!("{name} in {path} is {other}; only F32, F16 and BF16 can be read")))
            }
        }
    }
}

fn convert<T: Float, const BYTES: usize>(bytes: &[u8], widen: impl Fn([u8; BYTES]) -> f64 + Sync) -> Vec<T> {
    let stored = bytes.as_chunks().0;
    parallel::map(stored.len(), |index| T::from_f64(widen(stored[index])))
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        // SAFETY: sound while nobody rewrites the file in place. We and the hub's cache replace files by renaming.
        let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let bytes = bytes.map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())))?;
        let (header_bytes, header) = SafeTensors::read_metadata(&bytes).map_err(|cause| {
            let problem = match cause {
                _ if bytes.starts_with(b"version https://git-lfs") => "is only a pointer; run `git lfs pull`".into(),
                SafeTensorError::HeaderTooSmall
                | SafeTensorError::InvalidHeaderLength
                | SafeTensorError::MetadataIncompleteBuffer => {
                    format!("is truncated: its {} bytes are not what its header says. Fetch it again", bytes.len())
                }
                cause => format!("is not a safetensors file ({cause})"),
            };
            Error::input(format!("{} {problem}", path.display()))
        })?;
        Ok(Self { path: path.into(), bytes, data_start: size_of::<u64>() + header_bytes, header })
    }
}

/// A tensor to save: its name, its shape and its values.
pub type Tensor<'a> = (String, Vec<usize>, &'a [f32]);

/// The contents of a file that `transformers` can load, with `notes` beside the tensors.
pub fn encode(tensors: &[Tensor], notes: &[(&str, String)]) -> Result<Vec<u8>> {
    let mut notes: HashMap<String, String> = notes.iter().map(|(key, text)| (key.to_string(), text.clone())).collect();
    notes.insert("format".into(), "pt".into());
    let views = tensors.iter().map(|(name, shape, values)| {
        TensorView::new(Dtype::F32, shape.clone(), as_bytes(values)).map(|view| (name.as_str(), view))
    });
    let encoded = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, Some(notes)));
    encoded.map_err(|cause| Error::failure(format!("cannot encode the tensors: {cause}")))
}
