//! The launches that give each body its acceleration.

use cuda_kernels::{Array, Gpu, ViewMut, fill, sort_pairs, sum};
use cudarc::driver::LaunchConfig;
use lesson::{Kernel, Result, Rung, SourceFile, grid, launch, rung, source};

use crate::bodies::{self, Body};

const HEADERS: [SourceFile; 1] = [source!("gravity.cuh")];
pub const LEAPFROG: Rung = rung!("6_leapfrog.cu").headers(&HEADERS).define("POTENTIAL", 1);
/// As in `3_several_bodies.cu`, `4_pairs_once.cu` and `5_tree.cu`.
const TILE: usize = 128;
const BODIES: usize = 4;
const GROUP: usize = 256;
const LEAF: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Naive,
    Tiled,
    SeveralBodies,
    /// Gives no potential.
    PairsOnce,
    Tree {
        opening: f32,
    },
}

impl Method {
    pub fn rung(self, has_potential: bool) -> Rung {
        let rung = match self {
            Self::Naive => rung!("1_naive.cu").baseline(),
            Self::Tiled => rung!("2_tiled.cu"),
            Self::SeveralBodies => rung!("3_several_bodies.cu"),
            Self::PairsOnce => rung!("4_pairs_once.cu"),
            Self::Tree { .. } => rung!("5_tree.cu"),
        };
        rung.headers(&HEADERS).define("POTENTIAL", has_potential.into())
    }
}

pub struct Gravity {
    file: Kernel,
    softening: f32,
    scratch: Scratch,
}

enum Scratch {
    None,
    /// The fields themselves, which start as zeros.
    Fields,
    Parts(Array<f32>),
    Tree(Box<Tree>),
}

struct Tree {
    opening: f32,
    /// Where the curve's cells are finest, and within what distance. That changes only the speed.
    focus: [f32; 4],
    /// As they come, and in order.
    keys: [Array<u32>; 2],
    names: [Array<i32>; 2],
    sorted: Array<f32>,
    nodes: Array<f32>,
}

impl Gravity {
    /// `file` is the method's rung, whose fields have `width` floats.
    pub fn new(gpu: &Gpu, start: &[Body], softening: f32, method: Method, file: &Kernel, width: usize) -> Result<Self> {
        let count = start.len();
        let scratch = match method {
            Method::Naive | Method::Tiled => Scratch::None,
            Method::PairsOnce => Scratch::Fields,
            Method::SeveralBodies => {
                // With so many blocks for each SM, it hardly matters that some get one more.
                let rows = (64 * gpu.multiprocessors()).div_ceil(count.div_ceil(TILE * BODIES));
                Scratch::Parts(gpu.zeros([rows.min(count.div_ceil(TILE)), count, width])?)
            }
            Method::Tree { opening } => {
                let leaves = 4_usize.pow(count.div_ceil(LEAF).next_power_of_two().ilog2().div_ceil(2).max(1));
                Scratch::Tree(Box::new(Tree {
                    opening,
                    focus: [0.0; 4],
                    keys: [gpu.zeros([count])?, gpu.zeros([count])?],
                    names: [gpu.zeros([count])?, gpu.zeros([count])?],
                    sorted: gpu.zeros([leaves, LEAF, 4])?,
                    nodes: gpu.zeros([leaves / 3 + leaves, 8])?,
                }))
            }
        };
        let mut gravity = Self { file: file.clone(), softening: softening * softening, scratch };
        gravity.follow(start);
        Ok(gravity)
    }

    /// Tells the tree where the bodies now are.
    pub fn follow(&mut self, bodies: &[Body]) {
        if let Scratch::Tree(tree) = &mut self.scratch {
            let ([x, y, z], size) = bodies::middle_and_size(bodies);
            tree.focus = [x, y, z, size].map(|value| value as f32);
        }
    }

    /// Both arrays are dense, with a row for each of the bodies that it was made for.
    pub fn run(&mut self, gpu: &Gpu, bodies: &Array<f32>, mut fields: ViewMut<f32>) -> Result<()> {
        let (file, softening, len, bodies) = (&self.file, self.softening, bodies.shape()[0], bodies.address());
        let (each_body, count) = (grid::thread_for_each(len)?, len as i32);
        // SAFETY: the arguments match the kernels', and the arrays were made for this many bodies.
        unsafe {
            match &mut self.scratch {
                Scratch::None => launch!(gpu, *file, each_body, bodies, fields.address(), count, softening)?,
                Scratch::Fields => {
                    let groups = len.div_ceil(GROUP) as u32;
                    let config = LaunchConfig { grid_dim: (groups, groups / 2 + 1, 1), ..grid::blocks(1, 32)? };
                    fill(0.0).run(gpu, &mut fields)?;
                    launch!(gpu, *file, config, bodies, fields.address(), count, softening)?;
                }
                Scratch::Parts(parts) => {
                    let grid_dim = (len.div_ceil(TILE * BODIES) as u32, parts.shape()[0] as u32, 1);
                    let config = LaunchConfig { grid_dim, ..grid::blocks(1, TILE as u32)? };
                    launch!(gpu, *file, config, bodies, parts.address(), count, softening)?;
                    sum(&*parts).along(0).run(gpu, fields)?;
                }
                Scratch::Tree(tree) => {
                    let Tree {
                        opening,
                        focus: [x, y, z, size],
                        keys: [keys, in_order],
                        names: [names, order],
                        sorted,
                        nodes,
                    } = &mut **tree;
                    let place = file.function("place_on_curve")?;
                    launch!(gpu, place, each_body, bodies, count, *x, *y, *z, *size, keys.address(), names.address())?;
                    sort_pairs(&*keys, &*names).run(gpu, in_order, &mut *order)?;

                    let (first_leaf, each_leaf) =
                        (sorted.shape()[0] / 3, grid::blocks(sorted.shape()[0] / 4, 4 * LEAF as u32)?);
                    let leaves = nodes.view().select(0, first_leaf)?.address();
                    let [order, sorted, nodes] = [order.address(), sorted.address(), nodes.address()];
                    launch!(gpu, file.function("make_leaves")?, each_leaf, bodies, order, count, sorted, leaves)?;
                    let mut first = first_leaf;
                    while first > 0 {
                        first /= 4;
                        launch!(
                            gpu,
                            file.function("make_parents")?,
                            grid::thread_for_each(3 * first + 1)?,
                            nodes,
                            first as i32
                        )?;
                    }
                    let (fields, first_leaf) = (fields.address(), first_leaf as i32);
                    launch!(
                        gpu, *file, each_leaf, sorted, nodes, order, fields, count, first_leaf, *opening, softening
                    )?;
                }
            }
        }
        Ok(())
    }
}
