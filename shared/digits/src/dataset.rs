//! Images with their labels, from a folder of IDX files.

use std::path::{Path, PathBuf};

use lesson::{Error, Result};

use crate::{CLASSES, PIXELS, SIDE, idx};

/// The training images and labels, and then those for testing.
pub const FILES: [&str; 4] =
    ["train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"];

pub struct Images {
    /// 0 is the background.
    pub pixels: Vec<u8>,
    pub labels: Vec<u8>,
}

impl Images {
    /// Those for training, and those for testing.
    pub fn in_folder(folder: &Path) -> Result<[Self; 2]> {
        let [images, labels, test_images, test_labels] = FILES.map(|name| find(folder, name));
        let (training, testing) = ((images?, labels?), (test_images?, test_labels?));
        Ok([Self::read(&training.0, &training.1)?, Self::read(&testing.0, &testing.1)?])
    }

    fn read(images_file: &Path, labels_file: &Path) -> Result<Self> {
        let ([count, height, width], pixels) = idx::read(images_file, "images")?;
        let ([_], labels) = idx::read(labels_file, "labels")?;
        let (images_file, labels_file) = (images_file.display(), labels_file.display());
        let problem = if [height, width] != [SIDE; 2] {
            format!("{images_file} has images of {height} × {width} pixels, and the networks take {SIDE} × {SIDE}")
        } else if labels.len() != count {
            format!("{labels_file} has {} labels, and {images_file} has {count} images", labels.len())
        } else if count == 0 {
            format!("{images_file} has no images")
        } else if let Some(at) = labels.iter().position(|&label| usize::from(label) >= CLASSES) {
            format!("{labels_file} gives image {at} the label {}, and labels must be 0 to {}", labels[at], CLASSES - 1)
        } else {
            return Ok(Self { pixels, labels });
        };
        Err(Error::input(problem))
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Keeps the first `count`, and returns the rest.
    pub fn split_off(&mut self, count: usize) -> Self {
        Self { pixels: self.pixels.split_off(count * PIXELS), labels: self.labels.split_off(count) }
    }
}

/// The file of this name, packed or not. Many copies have a dot before `idx`.
fn find(folder: &Path, name: &str) -> Result<PathBuf> {
    if !folder.is_dir() {
        return Err(Error::input(format!("there is no folder {}", folder.display())));
    }
    let spellings = [name.to_owned(), name.replace("-idx", ".idx")];
    let mut paths =
        ["", ".gz"].iter().flat_map(|ending| spellings.iter().map(move |stem| folder.join(format!("{stem}{ending}"))));
    paths.find(|path| path.is_file()).ok_or_else(|| {
        Error::input(format!("{} has no {name} and no {}, with or without .gz", folder.display(), spellings[1]))
    })
}
