//! Pooling and its gradients. The gradients are scattered from the outputs, where the kernels gather.

use conv_layers::Layer;
use lesson::parallel;

use super::Sums;

/// One output's window in a plane.
struct Window {
    /// The pixels of x in it, row after row.
    pixels: Vec<usize>,
    /// How many more lie in the padding.
    padding: usize,
}

impl Window {
    fn divisor(&self, counts_padding: bool) -> f64 {
        (self.pixels.len() + if counts_padding { self.padding } else { 0 }) as f64
    }
}

fn windows(&Layer { input, output, window, stride, padding, .. }: &Layer) -> Vec<Window> {
    // In the padded plane.
    let span = |axis: usize, at: usize| {
        at * stride[axis]..(at * stride[axis] + window[axis]).min(input[axis] + 2 * padding[axis])
    };
    let unpad = |axis: usize, at: usize| at.checked_sub(padding[axis]).filter(|&at| at < input[axis]);
    parallel::map(output[0] * output[1], |at| {
        let (rows, cols) = (span(0, at / output[1]), span(1, at % output[1]));
        let row_of = |row| cols.clone().filter_map(move |col| Some(unpad(0, row)? * input[1] + unpad(1, col)?));
        let pixels: Vec<usize> = rows.clone().flat_map(row_of).collect();
        Window { padding: rows.len() * cols.len() - pixels.len(), pixels }
    })
}

/// The pixels in a plane of x, in a plane of y, and in a window.
fn areas(layer: &Layer) -> [usize; 3] {
    [layer.input, layer.output, layer.window].map(|[rows, cols]| rows * cols)
}

/// For each output, its window's last NaN, or else the first of its largest pixels.
pub fn winners(layer: &Layer, x: &[f64]) -> Vec<u32> {
    let (windows, [inputs, outputs, _]) = (windows(layer), areas(layer));
    parallel::map(x.len() / inputs * outputs, |at| {
        let (plane, pixels) = (&x[at / outputs * inputs..], &windows[at % outputs].pixels);
        let largest = pixels.iter().map(|&pixel| plane[pixel]).fold(f64::NEG_INFINITY, f64::max);
        let last_nan = pixels.iter().rfind(|&&pixel| plane[pixel].is_nan());
        last_nan.or_else(|| pixels.iter().find(|&&pixel| plane[pixel] == largest)).map_or(u32::MAX, |&at| at as u32)
    })
}

pub fn max<T: Copy + Send + Sync>(layer: &Layer, x: &[T], winners: &[u32]) -> Vec<T> {
    let [inputs, outputs, _] = areas(layer);
    parallel::map(winners.len(), |at| x[at / outputs * inputs + winners[at] as usize])
}

pub fn max_backward(layer: &Layer, dy: &[f64], winners: &[u32]) -> Sums {
    let [_, outputs, terms] = areas(layer);
    Sums::by_planes(layer.x_shape(), terms, |plane, dx| {
        (plane * outputs..(plane + 1) * outputs).for_each(|at| dx[winners[at] as usize] += dy[at]);
    })
}

/// The rounding of 1 / divisor counts as one more term, here and going backwards.
pub fn average(layer: &Layer, x: &[f64], counts_padding: bool) -> Sums {
    let (windows, [inputs, _, terms]) = (windows(layer), areas(layer));
    Sums::by_planes(layer.y_shape(), terms + 1, |plane, y| {
        for (y, window) in y.iter_mut().zip(&windows) {
            window.pixels.iter().for_each(|pixel| *y += x[plane * inputs + pixel] / window.divisor(counts_padding));
        }
    })
}

pub fn average_backward(layer: &Layer, dy: &[f64], counts_padding: bool) -> Sums {
    let (windows, [_, outputs, terms]) = (windows(layer), areas(layer));
    Sums::by_planes(layer.x_shape(), terms + 1, |plane, dx| {
        for (window, dy) in windows.iter().zip(&dy[plane * outputs..]) {
            window.pixels.iter().for_each(|&pixel| dx[pixel] += dy / window.divisor(counts_padding));
        }
    })
}
