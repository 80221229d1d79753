//! A sparse matrix on the device, and its product with rows of features.

use cuda_kernels::{Array, Gpu, View, ViewMut, fill};
use cudarc::driver::{CudaFunction, LaunchConfig};
use formats::Csr;
use lesson::{Error, Kernel, Result, Rung, grid, launch, rung};

/// The most edges of a segment.
const SEGMENT: u32 = 64;
const THREADS: usize = 256;
/// With more, a row would take more blocks than a grid has rows.
const MOST_FEATURES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    EdgeAtomics,
    CsrRows,
    Balanced,
}

impl Method {
    pub const ALL: [Self; 3] = [Self::EdgeAtomics, Self::CsrRows, Self::Balanced];

    pub fn rung(self) -> Rung {
        match self {
            Self::EdgeAtomics => rung!("1_edge_atomics.cu"),
            Self::CsrRows => rung!("2_csr_rows.cu"),
            Self::Balanced => rung!("3_balanced.cu"),
        }
    }
}

/// One launch's edges.
struct Level {
    /// By the method: each edge's target, each row's first edge, or `Segment`s.
    guide: Array<u32>,
    sources: Array<u32>,
    weights: Array<f32>,
    /// What the next level reads.
    partials: Array<f32>,
}

pub struct Sparse {
    shape: [usize; 2],
    most_features: usize,
    method: Method,
    file: Kernel,
    levels: Vec<Level>,
}

impl Sparse {
    /// `file` is the method's rung.
    pub fn new(gpu: &Gpu, matrix: &Csr, most_features: usize, method: Method, file: &Kernel) -> Result<Self> {
        if most_features > MOST_FEATURES || matrix.values.len().max(matrix.shape[0]) > 1 << 30 {
            return Err(Error::input("there may be 2^20 features at most, and 2^30 nodes or edges"));
        }
        let level = |guide: &[u32], sources: &[u32], weights: &[f32], partials: usize| -> Result<Level> {
            Ok(Level {
                guide: gpu.upload(guide, [guide.len()])?,
                sources: gpu.upload(sources, [sources.len()])?,
                weights: gpu.upload(weights, [weights.len()])?,
                partials: gpu.zeros([partials, most_features])?,
            })
        };
        let mut rows = Vec::from_iter((0..).zip(matrix.offsets.windows(2)).map(|(row, ends)| [ends[0], ends[1], row]));
        let mut levels = Vec::new();
        match method {
            Method::EdgeAtomics => {
                let targets = Vec::from_iter(rows.iter().flat_map(|&[first, end, row]| (first..end).map(move |_| row)));
                levels.push(level(&targets, &matrix.columns, &matrix.values, 0)?);
            }
            Method::CsrRows => levels.push(level(&matrix.offsets, &matrix.columns, &matrix.values, 0)?),
            Method::Balanced => {
                let (mut sources, mut weights) = (matrix.columns.clone(), matrix.values.clone());
                while !rows.is_empty() {
                    let (segments, hubs) = cut(&rows);
                    let partials = hubs.last().map_or(0, |&[_, end, _]| end);
                    levels.push(level(segments.as_flattened(), &sources, &weights, partials as usize)?);
                    (rows, sources, weights) = (hubs, (0..partials).collect(), vec![1.0; partials as usize]);
                }
            }
        }
        Ok(Self { shape: matrix.shape, most_features, method, file: file.clone(), levels })
    }

    /// The matrix's values, in the order of its CSR.
    pub fn values(&mut self) -> &mut Array<f32> {
        &mut self.levels[0].weights
    }

    /// y = matrix · x. Both are whole, dense arrays.
    pub fn times(&self, gpu: &Gpu, x: View<f32>, mut y: ViewMut<f32>) -> Result<()> {
        let ([nodes, columns], features) = (self.shape, y.shape()[1]);
        assert!(x.shape() == [columns, features] && y.shape()[0] == nodes && features <= self.most_features);
        if self.method == Method::EdgeAtomics {
            fill(0.0).run(gpu, y.view_mut())?;
        }
        let (mut x, y) = (x.address(), y.address());
        for Level { guide, sources, weights, partials } in &self.levels {
            let (edges, segments) = (sources.len(), guide.len() / 4);
            let [guide, sources, weights, partials] =
                [guide.address(), sources.address(), weights.address(), partials.address()];
            if self.method == Method::Balanced {
                let (kernel, vectors) = match features % 4 {
                    0 => (CudaFunction::clone(&self.file), features / 4),
                    _ => (self.file.function("any_width")?, features),
                };
                let (config, count, vectors) = (across_and_along(vectors, segments), segments as i32, vectors as i32);
                // SAFETY: the arguments match the kernel's, and the segments name only edges and rows that exist.
                unsafe { launch!(gpu, kernel, config, guide, sources, weights, x, y, partials, count, vectors) }?;
                x = partials;
            } else {
                let count = if self.method == Method::EdgeAtomics { edges } else { nodes };
                let config = grid::thread_for_each(count * features)?;
                // SAFETY: the arguments match both kernels', and the shapes were checked above.
                unsafe {
                    launch!(gpu, self.file, config, guide, sources, weights, x, y, count as i32, features as i32)
                }?;
            }
        }
        Ok(())
    }
}

fn across_and_along(vectors: usize, segments: usize) -> LaunchConfig {
    let across = vectors.div_ceil(vectors.div_ceil(64));
    let along = THREADS / across;
    let grid_dim = (segments.div_ceil(along) as u32, vectors.div_ceil(across) as u32, 1);
    LaunchConfig { grid_dim, block_dim: (across as u32, along as u32, 1), shared_mem_bytes: 0 }
}

/// Each row is its first edge, its end and its number. Returns the segments, the longest first, and the rows that were
/// cut, whose edges are now their partial sums.
fn cut(rows: &[[u32; 3]]) -> (Vec<[u32; 4]>, Vec<[u32; 3]>) {
    let (mut segments, mut hubs, mut partials) = (Vec::new(), Vec::new(), 0);
    for &[first, end, row] in rows {
        if end - first <= SEGMENT {
            segments.push([first, end, row, 0]);
            continue;
        }
        let starts = (first..end).step_by(SEGMENT as usize);
        hubs.push([partials, partials + starts.len() as u32, row]);
        for start in starts {
            segments.push([start, end.min(start + SEGMENT), partials, 1]);
            partials += 1;
        }
    }
    segments.sort_by_key(|&[first, end, ..]| std::cmp::Reverse(end - first));
    (segments, hubs)
}
