//! Pooling and its gradients.

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::{
    Element, Float, Gpu, Result, avg_pool2d, avg_pool2d_backward, bf16, max_pool2d, max_pool2d_backward,
};

use crate::support::*;

/// An array of images that is scattered, or else one whose channels are last in memory.
struct Images<T> {
    array: Scattered<T>,
    is_last: bool,
}

impl<T: Element> Images<T> {
    fn output(gpu: &Gpu, rng: &mut Rng, [images, channels, rows, cols]: [usize; 4], is_last: bool) -> Result<Self> {
        let shape = if is_last { [images, rows, cols, channels] } else { [images, channels, rows, cols] };
        Ok(Self { array: Scattered::output(gpu, rng, shape)?, is_last })
    }

    fn holding(mut self, gpu: &Gpu, values: &[T]) -> Result<Self> {
        let dense = gpu.upload(values, self.view().shape())?;
        cuda_kernels::copy(&dense).run(gpu, self.view_mut())?;
        Ok(self)
    }

    fn axes(&self) -> [usize; 4] {
        if self.is_last { [0, 3, 1, 2] } else { [0, 1, 2, 3] }
    }

    fn view(&self) -> cuda_kernels::View<'_, T> {
        self.array.view().permute(self.axes()).unwrap()
    }

    fn view_mut(&mut self) -> cuda_kernels::ViewMut<'_, T> {
        let axes = self.axes();
        self.array.view_mut().permute(axes).unwrap()
    }

    fn read(&self, gpu: &Gpu) -> Vec<T> {
        self.array.read(gpu); // This checks what lies around it.
        gpu.download(self.view()).unwrap()
    }
}

fn all_passes<T: Float>(
    gpu: &Gpu,
    rng: &mut Rng,
    of_x @ [images, channels, height, width]: [usize; 4],
    is_last: bool,
) -> Outcome {
    let [window, stride] = [(); 2].map(|()| [(); 2].map(|()| 1 + rng.below(3)));
    let (padding, is_ceil, counts_padding) = (window.map(|side| rng.below(side / 2 + 1)), rng.flip(), rng.flip());
    // Along each axis, each window's pixels, and how many it covers with the padding.
    let [down, across] = [0, 1].map(|axis| {
        let (size, window, stride, padding) = ([height, width][axis], window[axis], stride[axis], padding[axis]);
        let (padded, overhang) = (size + 2 * padding, if is_ceil { stride - 1 } else { 0 });
        let starts = (0..size + padding).step_by(stride).filter(|start| start + window <= padded + overhang);
        let pixels = |start: usize| start.saturating_sub(padding)..size.min(start + window - padding);
        starts.map(|start| (pixels(start), window.min(padded - start))).collect::<Vec<_>>()
    });
    let of_y = [images, channels, down.len(), across.len()];
    let [x, dy] = [of_x, of_y].map(|shape| rng.noise::<T>(shape.iter().product()));

    let (mut maxima, mut winners, mut means) = (Vec::new(), Vec::new(), Vec::new());
    let (mut from_maxima, mut from_means) = (vec![0.0; x.len()], vec![0.0; x.len()]);
    for (output, dy) in wide(&dy).into_iter().enumerate() {
        let ((rows, high), (cols, wide)) = (&down[output / of_y[3] % of_y[2]], &across[output % of_y[3]]);
        let plane = output / (of_y[2] * of_y[3]) * height * width;
        let pixels: Vec<usize> = rows.clone().flat_map(|row| cols.clone().map(move |col| row * width + col)).collect();
        let (value, count) =
            (|pixel: usize| x[plane + pixel].to_f64(), if counts_padding { high * wide } else { pixels.len() });
        let winner =
            pixels.iter().copied().reduce(|best, pixel| if value(pixel) > value(best) { pixel } else { best }).unwrap();
        maxima.push(value(winner));
        winners.push(winner as u32);
        means.push(pixels.iter().copied().map(value).sum::<f64>() / count as f64);
        from_maxima[plane + winner] += dy;
        pixels.iter().for_each(|pixel| from_means[plane + pixel] += dy / count as f64);
    }

    let mut indices = Images::<u32>::output(gpu, rng, of_y, is_last)?;
    let [x_array, dy_array, mut max_y, mut max_dx, mut mean_y, mut mean_dx] =
        [of_x, of_y, of_y, of_x, of_y, of_x].map(|shape| Images::<T>::output(gpu, rng, shape, is_last).unwrap());
    let (x, dy) = (x_array.holding(gpu, &x)?, dy_array.holding(gpu, &dy)?);
    macro_rules! sliding {
        ($call:expr) => {{
            let call = $call.stride(stride).padding(padding);
            if is_ceil { call.ceil_mode() } else { call }
        }};
    }
    run_then_replay(gpu, || {
        assert_eq!(sliding!(max_pool2d(x.view(), window)).output_shape()?, of_y);
        sliding!(max_pool2d(x.view(), window)).indices(indices.view_mut()).run(gpu, max_y.view_mut())?;
        sliding!(max_pool2d_backward(dy.view(), indices.view(), window)).run(gpu, max_dx.view_mut())?;
        sliding!(avg_pool2d(x.view(), window)).count_include_pad(counts_padding).run(gpu, mean_y.view_mut())?;
        sliding!(avg_pool2d_backward(dy.view(), window)).count_include_pad(counts_padding).run(gpu, mean_dx.view_mut())
    })?;
    let layer = format!("{:?}, window {window:?}, stride {stride:?}, padding {padding:?}", x.view());
    assert!(wide(&max_y.read(gpu)) == maxima && indices.read(gpu) == winners, "{layer}");
    for (actual, expected) in [(max_dx, from_maxima), (mean_y, means), (mean_dx, from_means)] {
        assert_close(&layer, &actual.read(gpu), &expected, |_| 2e-6);
    }
    Ok(())
}

#[test]
fn any_layer_and_view_is_pooled() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for round in 0..24 {
            let shape = [rng.pick(&[0, 1, 2, 2, 3]), rng.pick(&[1, 3, 12, 17]), 3 + rng.below(5), 3 + rng.below(5)];
            all_passes::<f32>(gpu, rng, shape, round % 2 == 0)?;
        }
        for is_last in [true, true, true, false] {
            all_passes::<bf16>(gpu, rng, if on_gpu() { [3, 64, 57, 55] } else { [2, 16, 6, 7] }, is_last)?;
        }
        Ok(())
    });
}

#[test]
fn wrong_indices_do_no_harm_and_refusals_write_nothing() {
    on_device(|gpu| {
        let (dy, mut dx) = (gpu.upload(&[1.0_f32; 3], [1, 1, 3, 1])?, gpu.upload(&[7.0_f32; 6], [1, 1, 3, 2])?);
        let indices = gpu.upload(&[u32::MAX, 3, 0], [1, 1, 3, 1])?;
        assert_refused(avg_pool2d(&dy, [1, 1]).run(gpu, &mut dx), Shape, "y is 1x1x3x2, and must be 1x1x3x1");
        assert_refused(avg_pool2d(&dy, [0, 1]).run(gpu, &mut dx), Argument, "the window is 0x1");
        assert_refused(max_pool2d(&dy, [3, 3]).padding([2, 1]).run(gpu, &mut dx), Argument, "more than half a window");
        assert_refused(max_pool2d_backward(&dy, indices.t(), [1, 2]).run(gpu, &mut dx), Shape, "indices is 1x1x1x3");
        assert_eq!(gpu.download(&dx)?, [7.0; 6]);
        max_pool2d_backward(&dy, &indices, [1, 2]).run(gpu, &mut dx)?;
        assert_eq!(gpu.download(&dx)?, [0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
        Ok(())
    });
}
