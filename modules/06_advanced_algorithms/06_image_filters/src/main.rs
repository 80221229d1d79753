//! Image filters on 8-bit samples: colour to grey, a box blur and a Gaussian blur.

mod blur;
mod grey;

use std::process::ExitCode;

use formats::image;
use lesson::{Error, Operation, Result, Run};

/// The kernels count rows, and the samples of a row, in `int`.
const MAX_EXTENT: usize = 1 << 28;

lesson::data_kinds!(Picture { White = "white" });

fn main() -> ExitCode {
    let grey = Operation::new("HxWxC", grey::convert)
        .named("grey")
        .input_in_format::<u8>("image", "HxWxC", image::shape)
        .output_in_format::<u8>("grey", "HxW", image::encode_png)
        .file_ending("png")
        .on_gpu([[16384, 16384, 3]])
        .on_emulator([[128, 256, 3]])
        // Around a thread's 16 pixels and a block's 4096, and every number of channels.
        .edges([[1, 1, 3], [3, 5, 3], [4, 4, 3], [17, 241, 3], [7, 9, 1], [7, 9, 2], [7, 9, 4]]);
    let blur = |name, weights: fn(usize) -> Vec<u32>| {
        Operation::new("HxWxCxR", move |run, size| blur::blur(run, size, weights))
            .named(name)
            .input_in_format::<u8>("image", "HxWxC", image::shape)
            .output_in_format::<u8>("blurred", "HxWxC", image::encode_png)
            .file_ending("png")
            .workspace(|[height, width, channels, _]| 4.0 * height * width * channels)
            .on_gpu([[2160, 3840, 3, 4]])
            .on_emulator([[32, 64, 3, 4]])
            // Windows larger than the image, one row, one column, and just past a tile.
            .edges([[1, 1, 3, 4], [2, 3, 3, 4], [1, 43, 3, 4], [67, 1, 3, 4], [65, 17, 4, 1]])
            // Rows of whole words and of whole runs, each past a packed tile; a halo that is no whole word.
            .edges([[17, 164, 3, 4], [3, 496, 1, 3], [2, 33, 2, 9]])
            // A row that ends just past a strip, and one that ends with it; strips of several turns.
            .edges([[23, 86, 3, 4], [200, 128, 2, 1], [19, 90, 3, 8], [3, 71, 4, 4]])
            .edges([([5, 7, 3, 4], Picture::White)])
    };
    lesson::run!(grey, blur("box", blur::box_weights), blur("gaussian", blur::gaussian_weights))
}

/// The samples of the user's image, or made-up ones.
fn samples(run: &Run, shape @ [height, width, channels]: [usize; 3]) -> Result<Vec<u8>> {
    if channels > 4 {
        return Err(Error::input("C, the number of channels, may be 4 at most"));
    } else if height.max(width) > MAX_EXTENT {
        return Err(Error::input(format!("H and W may each be {MAX_EXTENT} at most")));
    }
    let Some(path) = run.file("image") else {
        let is_white = run.kind()? == Some(Picture::White);
        return if is_white { Ok(vec![u8::MAX; height * width * channels]) } else { run.input("image", shape) };
    };
    let image = image::read(path)?;
    if [image.height, image.width, image.channels] != shape {
        return Err(Error::input(format!("{} changed while it was being read", path.display())));
    }
    Ok(image.samples)
}
