//! EXIF's orientation: a camera stores the picture as its sensor lay, with a note on how to turn it.

use std::io::{BufRead, Seek};

use exif::{In, Reader, Tag};

use super::Image;

/// How to get from a place in the upright image to its place in the stored one: swap, and then mirror.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Orientation {
    swap: bool,
    from_bottom: bool,
    from_right: bool,
}

impl Orientation {
    /// As in a viewer, EXIF data that is missing or makes no sense leaves the image as it is stored.
    pub fn of(mut file: impl BufRead + Seek) -> Self {
        let exif = Reader::new().continue_on_error(true).read_from_container(&mut file);
        let exif = exif.or_else(|error| error.distill_partial_result(|_| {})).ok();
        let code = exif.and_then(|exif| exif.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0)).unwrap_or(1);
        Self {
            swap: matches!(code, 5..=8),
            from_bottom: matches!(code, 3 | 4 | 6 | 7),
            from_right: matches!(code, 2 | 3 | 7 | 8),
        }
    }

    pub fn upright_size(self, height: usize, width: usize) -> [usize; 2] {
        if self.swap { [width, height] } else { [height, width] }
    }

    pub fn set_upright(self, stored: Image) -> Image {
        if self == Self::default() {
            return stored;
        }
        let [height, width] = self.upright_size(stored.height, stored.width);
        let channels = stored.channels;
        let samples = lesson::parallel::map(stored.samples.len(), |index| {
            let (y, x) = (index / channels / width, index / channels % width);
            let (row, col) = if self.swap { (x, y) } else { (y, x) };
            let row = if self.from_bottom { stored.height - 1 - row } else { row };
            let col = if self.from_right { stored.width - 1 - col } else { col };
            stored.samples[(row * stored.width + col) * channels + index % channels]
        });
        Image { height, width, channels, samples }
    }
}
