//! The cases: m, n and k, and how the factors are stored.

use Layout::{A, B, Both};
use lesson::Case;

lesson::data_kinds!(
    /// Which factors are stored transposed: A as k × m, or B as n × k.
    pub Layout { A = "a-transposed", B = "b-transposed", Both = "both-transposed" }
);

impl Layout {
    pub fn transposes(layout: Option<Self>) -> [bool; 2] {
        [matches!(layout, Some(A | Both)), matches!(layout, Some(B | Both))]
    }
}

type Shapes = &'static [([usize; 3], Option<Layout>)];

pub fn cases(shapes: Shapes) -> impl Iterator<Item = Case<3>> {
    shapes.iter().map(|&(size, layout)| layout.map_or(size.into(), |layout| (size, layout).into()))
}

/// A linear layer keeps its weights as n × k. So its forward pass has B transposed, the gradient of its input has
/// neither, and the gradient of its weights has A.
pub const ON_GPU: Shapes = &[
    // Small: too few large tiles.
    ([64, 64, 64], None),
    ([256, 256, 256], Some(Both)),
    ([512, 512, 512], Some(B)),
    ([1024, 1024, 1024], Some(B)),
    // Squares: the last wave.
    ([1536, 1536, 1536], Some(A)),
    ([2048, 2048, 2048], Some(B)),
    ([3000, 3000, 3000], Some(B)),
    ([4096, 4096, 4096], None),
    ([8192, 8192, 8192], Some(B)),
    // Odd: tiles hang over the edges, and rows are not aligned.
    ([333, 777, 555], None),
    ([1000, 1000, 1000], Some(Both)),
    ([2049, 1023, 1025], Some(A)),
    ([4097, 4097, 4097], None),
    // Few rows, or few columns: reading the large factor is all that counts.
    ([1, 4096, 4096], Some(B)),
    ([4, 8192, 2048], None),
    ([16, 8192, 8192], Some(B)),
    ([128, 4096, 4096], Some(B)),
    ([8192, 8, 4096], None),
    // Long k, and short.
    ([128, 128, 65536], None),
    ([64, 512, 16384], Some(Both)),
    ([768, 768, 32768], Some(B)),
    ([8192, 8192, 64], None),
    // GPT-2 124M, in training.
    ([32768, 2304, 768], Some(B)),
    ([32768, 768, 3072], Some(B)),
    ([4096, 50304, 768], Some(B)),
    ([8192, 768, 2304], None),
    ([768, 768, 32768], Some(A)),
    ([3072, 768, 8192], Some(A)),
    // Llama 3 8B: decoding, a prompt, and a gradient.
    ([1, 14336, 4096], Some(B)),
    ([32, 4096, 14336], Some(B)),
    ([512, 6144, 4096], Some(B)),
    ([2048, 14336, 4096], Some(B)),
    ([4096, 4096, 2048], Some(A)),
];

pub const ON_EMULATOR: Shapes = &[([136, 72, 128], None), ([32, 32, 1024], Some(A)), ([2, 128, 256], Some(B))];

pub const EDGES: Shapes = &[
    ([1, 1, 1], None),
    ([67, 61, 71], Some(Both)),
    ([129, 8, 200], Some(A)),
    ([3, 300, 137], Some(B)),
    ([40, 1, 333], None),
];
