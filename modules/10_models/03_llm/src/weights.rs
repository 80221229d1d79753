//! The weights on the device, and how they get there.

use cuda_kernels::{Array, Element, Float, Gpu, View, bf16, f16};
use lesson::{Result, parallel};

use crate::config::Config;

/// Tensors under the names that `transformers` gives them.
pub trait Source: Sync {
    fn floats<T: Float>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>>;
}

impl Source for models::Weights {
    fn floats<T: Float>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>> {
        self.floats(name, shape)
    }
}

/// What a matrix is kept in: a float, or `u8` for INT8.
pub trait Weight: Element {
    /// What it is made from.
    type Given: Float;
    const IS_INT8: bool = false;
    const ZERO: Self;

    /// What a row's stored values are multiplied by.
    fn scale(_row: &[Self::Given]) -> f32 {
        1.0
    }
    fn store(value: Self::Given, scale: f32) -> Self;
}

macro_rules! floats_stay_as_they_are {
    ($($float:ty = $zero:expr),*) => {$(
        impl Weight for $float {
            type Given = Self;
            const ZERO: Self = $zero;

            fn store(value: Self, _scale: f32) -> Self {
                value
            }
        }
    )*};
}
floats_stay_as_they_are!(f32 = 0.0, f16 = f16::ZERO, bf16 = bf16::ZERO);

/// Symmetric quantization: the row's largest magnitude becomes 127.
impl Weight for u8 {
    type Given = f32;
    const IS_INT8: bool = true;
    const ZERO: Self = 128;

    fn scale(row: &[f32]) -> f32 {
        // The bits of magnitudes are in their order, with NaN above all, so a NaN is not lost.
        f32::from_bits(row.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0)) / 127.0
    }

    fn store(value: f32, scale: f32) -> Self {
        (value / scale + 128.5) as u8
    }
}

/// As in `project.cuh`.
pub fn padded(columns: usize) -> usize {
    columns.next_multiple_of(8)
}

pub struct Matrix<W> {
    /// A row for each output, [`padded`] with zeros.
    pub values: Array<W>,
    columns: usize,
    pub scales: Option<Array<f32>>,
    pub biases: Option<Array<f32>>,
}

impl<W: Weight> Matrix<W> {
    /// The matrices of these names and numbers of rows, one below the other, so that one launch does them all.
    fn load(
        gpu: &Gpu,
        config: &Config,
        source: &impl Source,
        parts: &[(String, usize)],
        columns: usize,
    ) -> Result<Self> {
        let (pitch, all_rows) = (padded(columns), parts.iter().map(|(_, rows)| rows).sum());
        let (mut values, mut scales, mut biases) = (gpu.zeros([all_rows, pitch])?, Vec::new(), None);
        for (name, rows) in parts {
            let (given, place) = (source.floats(&format!("{name}.weight"), &[*rows, columns])?, scales.len());
            let row = |index: usize| &given[index * columns..][..columns];
            scales.extend(parallel::map(*rows, |index| W::scale(row(index))));
            let mut stored = vec![W::ZERO; rows * pitch];
            parallel::for_chunks(&mut stored, pitch, |index, stored| {
                let scale = scales[place + index];
                stored.iter_mut().zip(row(index)).for_each(|(stored, &value)| *stored = W::store(value, scale));
            });
            gpu.write(&stored, values.view_mut().slice(0, place..place + rows)?)?;
            if config.has_bias(name) {
                let biases: &mut Vec<f32> = biases.get_or_insert_with(|| vec![0.0; all_rows]);
                biases[place..place + rows].copy_from_slice(&source.floats(&format!("{name}.bias"), &[*rows])?);
            }
        }
        let upload = |values: Option<Vec<f32>>| values.map(|values| gpu.upload(&values, [all_rows])).transpose();
        Ok(Self { values, columns, scales: upload(W::IS_INT8.then_some(scales))?, biases: upload(biases)? })
    }

    pub fn rows(&self) -> usize {
        self.values.shape()[0]
    }

    /// Without the padding.
    pub fn view(&self) -> cuda_kernels::Result<View<'_, W>> {
        self.values.view().slice(1, 0..self.columns)
    }
}

pub struct Layer<W> {
    pub attention_gains: Array<f32>,
    pub qkv: Matrix<W>,
    pub out: Matrix<W>,
    pub mlp_gains: Array<f32>,
    pub gate_up: Matrix<W>,
    pub down: Matrix<W>,
}

pub struct Weights<W> {
    pub words: Matrix<W>,
    pub layers: Vec<Layer<W>>,
    pub last_gains: Array<f32>,
    own_head: Option<Matrix<W>>,
}

impl<W: Weight> Weights<W> {
    pub fn load(gpu: &Gpu, config: &Config, source: &impl Source) -> Result<Self> {
        let shape = config.shape;
        let (width, hidden, queries, keys) = (shape.width, shape.hidden, shape.queries(), shape.keys());
        let gains = |name: &str| -> Result<Array<f32>> {
            let mut gains = source.floats(&format!("model.{name}.weight"), &[width])?;
            gains.resize(padded(width), 0.0);
            Ok(gpu.upload(&gains, [gains.len()])?)
        };
        let layer = |number: usize| {
            let matrix = |parts: &[(&str, usize)], columns| {
                let named = parts.iter().map(|(part, rows)| (format!("model.layers.{number}.{part}_proj"), *rows));
                Matrix::load(gpu, config, source, &named.collect::<Vec<_>>(), columns)
            };
            Ok(Layer {
                attention_gains: gains(&format!("layers.{number}.input_layernorm"))?,
                qkv: matrix(&[("self_attn.q", queries), ("self_attn.k", keys), ("self_attn.v", keys)], width)?,
                out: matrix(&[("self_attn.o", width)], queries)?,
                mlp_gains: gains(&format!("layers.{number}.post_attention_layernorm"))?,
                gate_up: matrix(&[("mlp.gate", hidden), ("mlp.up", hidden)], width)?,
                down: matrix(&[("mlp.down", width)], hidden)?,
            })
        };
        let table = |name: &str| Matrix::load(gpu, config, source, &[(name.into(), shape.vocabulary)], width);
        Ok(Self {
            words: table("model.embed_tokens")?,
            layers: (0..shape.layers).map(layer).collect::<Result<_>>()?,
            last_gains: gains("norm")?,
            own_head: (!config.is_tied).then(|| table("lm_head")).transpose()?,
        })
    }

    /// The matrix that gives the logits.
    pub fn head(&self) -> &Matrix<W> {
        self.own_head.as_ref().unwrap_or(&self.words)
    }
}
