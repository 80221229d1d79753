//! What a lesson declares before it runs: its operations, their arrays and their cases.

use std::path::Path;

use crate::element::{Element, ElementType};
use crate::{DataKind, Result, Run, Sum, npy};

/// A size, and perhaps the [`DataKind`] to run it on: `[64, 64]`, or `([1000], Keys::Sorted)`. A plain name such as
/// `"sorted"` serves too, but nothing then notices if it is mistyped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case<const N: usize> {
    size: [usize; N],
    data: &'static str,
}

impl<const N: usize> From<[usize; N]> for Case<N> {
    fn from(size: [usize; N]) -> Self {
        Self { size, data: "" }
    }
}

impl<const N: usize> From<([usize; N], &'static str)> for Case<N> {
    fn from((size, data): ([usize; N], &'static str)) -> Self {
        Self { size, data }
    }
}

impl<const N: usize, Kind: DataKind> From<([usize; N], Kind)> for Case<N> {
    fn from((size, kind): ([usize; N], Kind)) -> Self {
        Self { size, data: kind.name() }
    }
}

/// One job that a lesson's rungs do, at sizes of `N` dimensions. The methods that take cases add to those given before.
#[must_use]
pub struct Operation<const N: usize>(Declaration);

/// Reads the shape of a user's file, without its data.
pub type ShapeOf = fn(&Path) -> Result<Vec<usize>>;

/// Turns an output (its elements' bytes, its shape and the file's name) into the file's contents.
pub type Encode = fn(&[u8], &[usize], &Path) -> Result<Vec<u8>>;

type Body = dyn Fn(&mut Run, &[usize]) -> Result<()>;
type Workspace = dyn Fn(&[usize]) -> f64;

/// An [`Operation`] of any number of dimensions.
#[doc(hidden)]
pub struct Declaration {
    pub(crate) name: &'static str,
    pub(crate) dimensions: Vec<&'static str>,
    pub(crate) body: Box<Body>,
    pub(crate) inputs: Vec<(Array, ShapeOf)>,
    pub(crate) outputs: Vec<(Array, Option<Encode>)>,
    pub(crate) file_ending: Option<&'static str>,
    pub(crate) workspace: Option<Box<Workspace>>,
    pub(crate) gpu: Vec<AnyCase>,
    pub(crate) emulator: Vec<AnyCase>,
    pub(crate) edges: Vec<AnyCase>,
    pub(crate) sweep: Vec<AnyCase>,
    /// The rungs and baselines that the sweep runs.
    pub(crate) swept: &'static [&'static str],
}

/// A [`Case`] of any number of dimensions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AnyCase {
    pub size: Vec<usize>,
    pub data: &'static str,
}

/// An input or output, with its shape in terms of the operation's dimensions.
pub(crate) struct Array {
    pub name: &'static str,
    pub shape: &'static str,
    pub element: ElementType,
    /// Whether every element of its shape takes memory.
    pub is_dense: bool,
}

impl<const N: usize> Operation<N> {
    /// `dimensions` names the parts of a size, as in "MxNxK". `body` runs once for each case: it makes the inputs,
    /// computes the reference, and runs the rungs.
    pub fn new(dimensions: &'static str, body: impl Fn(&mut Run, [usize; N]) -> Result<()> + 'static) -> Self {
        Self(Declaration::new(dimensions, Box::new(move |run, size| body(run, std::array::from_fn(|i| size[i])))))
    }

    /// Names it, in a lesson that has several.
    pub fn named(mut self, name: &'static str) -> Self {
        self.0.name = name;
        self
    }

    /// An input that `--input NAME=FILE.npy` can replace. `shape`, such as "MxK", is how a file gives the size. A part
    /// of it may also be a number, or `_` for an extent that the lesson works out.
    pub fn input<T: Element>(self, name: &'static str, shape: &'static str) -> Self {
        self.input_in_format::<T>(name, shape, npy::shape)
    }

    /// An input in another format than `.npy`, which the lesson reads itself from [`Run::file`].
    pub fn input_in_format<T: Element>(mut self, name: &'static str, shape: &'static str, shape_of: ShapeOf) -> Self {
        self.0.inputs.push((Array { name, shape, element: T::TYPE, is_dense: true }, shape_of));
        self
    }

    /// As [`input_in_format`](Self::input_in_format), for a sparse matrix or a graph. Its shape says nothing of its
    /// size, so count its memory in [`workspace`](Self::workspace).
    pub fn sparse_input(mut self, name: &'static str, shape: &'static str, shape_of: ShapeOf) -> Self {
        self.0.inputs.push((Array { name, shape, element: ElementType::F32, is_dense: false }, shape_of));
        self
    }

    /// An output that `--output` can save as `.npy`. A plain `--output FILE` saves the first.
    pub fn output<T: Element>(mut self, name: &'static str, shape: &'static str) -> Self {
        self.0.outputs.push((Array { name, shape, element: T::TYPE, is_dense: true }, None));
        self
    }

    /// An output that is saved through `encode`, unless the file's name ends in `.npy`.
    pub fn output_in_format<T: Element>(mut self, name: &'static str, shape: &'static str, encode: Encode) -> Self {
        self.0.outputs.push((Array { name, shape, element: T::TYPE, is_dense: true }, Some(encode)));
        self
    }

    /// What the names of files in that format end in, such as "png". Any other name is then refused before the run.
    pub fn file_ending(mut self, ending: &'static str) -> Self {
        self.0.file_ending = Some(ending);
        self
    }

    /// The bytes of device memory that it needs beyond its inputs and outputs. Floats keep a huge size from wrapping.
    pub fn workspace(mut self, bytes: fn([f64; N]) -> f64) -> Self {
        self.0.workspace = Some(Box::new(move |size| bytes(std::array::from_fn(|i| size[i] as f64))));
        self
    }

    /// Its default cases on a GPU: large enough to be worth timing.
    pub fn on_gpu(mut self, cases: impl IntoIterator<Item = impl Into<Case<N>>>) -> Self {
        add(&mut self.0.gpu, cases);
        self
    }

    /// Its default cases on the emulator: small enough to end in a few seconds.
    pub fn on_emulator(mut self, cases: impl IntoIterator<Item = impl Into<Case<N>>>) -> Self {
        add(&mut self.0.emulator, cases);
        self
    }

    /// Its cases for `--edges`, on either device.
    pub fn edges(mut self, cases: impl IntoIterator<Item = impl Into<Case<N>>>) -> Self {
        add(&mut self.0.edges, cases);
        self
    }

    /// Its cases for `--sweep`: a wide range of sizes and shapes, odd ones among them. Only these `rows` run there. At each
    /// size, the last of their rungs that takes it is set against the fastest of their baselines.
    pub fn sweep(mut self, rows: &'static [&'static str], cases: impl IntoIterator<Item = impl Into<Case<N>>>) -> Self {
        self.0.swept = rows;
        add(&mut self.0.sweep, cases);
        self
    }

    /// Adds edge cases whose float inputs are ±1 and ±2. Sums of their products are exact in any order and format, so
    /// [`Expected::sums`](crate::Expected::sums) allows no error there, and one dropped term shows however long the
    /// sum. A `--kernel` gets this data at its `--size` too. Use it only where every term is a product of inputs.
    pub fn exact_at(self, sizes: impl IntoIterator<Item = [usize; N]>) -> Self {
        self.edges(sizes.into_iter().map(|size| (size, Sum::INTEGERS)))
    }
}

fn add<const N: usize>(list: &mut Vec<AnyCase>, cases: impl IntoIterator<Item = impl Into<Case<N>>>) {
    for case in cases {
        let Case { size, data } = case.into();
        list.push(AnyCase { size: size.to_vec(), data });
    }
}

impl<const N: usize> From<Operation<N>> for Declaration {
    fn from(operation: Operation<N>) -> Self {
        operation.0
    }
}

impl Declaration {
    fn new(dimensions: &'static str, body: Box<Body>) -> Self {
        Self {
            name: "",
            dimensions: dimensions.split('x').collect(),
            body,
            inputs: Vec::new(),
            outputs: Vec::new(),
            file_ending: None,
            workspace: None,
            gpu: Vec::new(),
            emulator: Vec::new(),
            edges: Vec::new(),
            sweep: Vec::new(),
            swept: &[],
        }
    }

    pub(crate) fn dimension(&self, name: &str) -> Option<usize> {
        self.dimensions.iter().position(|dimension| *dimension == name)
    }

    /// The elements of `array` at this size. An extent that the lesson works out counts as 1.
    pub(crate) fn elements(&self, array: &Array, size: &[usize]) -> f64 {
        let extent = |part: &str| self.dimension(part).map_or_else(|| part.parse().unwrap_or(1.0), |i| size[i] as f64);
        array.shape.split('x').map(extent).product()
    }

    /// The lesson author's mistake, if there is one.
    pub(crate) fn mistake(&self) -> Option<String> {
        let known = |part: &str| part == "_" || part.parse::<usize>().is_ok() || self.dimension(part).is_some();
        let mut arrays = self.inputs.iter().map(|input| &input.0).chain(self.outputs.iter().map(|output| &output.0));
        if [&self.gpu, &self.emulator, &self.edges].iter().any(|cases| cases.is_empty()) {
            Some("it needs cases for the GPU, for the emulator and for --edges".into())
        } else if self.gpu[0].size.len() != self.dimensions.len() {
            Some(format!("its sizes do not have the dimensions {}", self.dimensions.join("x")))
        } else {
            let array = arrays.find(|array| !array.shape.split('x').all(known))?;
            Some(format!("the shape of {}, {}, names an unknown dimension", array.name, array.shape))
        }
    }
}
