//! Philox on the CPU, so that the check sees the very samples that the kernel drew.

use lesson::reference::philox;

/// A counter, a key and the answer: the Philox4x32-10 vectors published with Random123 by D. E. Shaw Research.
pub const KNOWN_ANSWERS: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([!0; 4], [!0; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

/// The two numbers in (0, 1] that the kernels make sample `index` from.
pub fn pair(seed: u64, index: usize) -> [f32; 2] {
    let words =
        philox::<10>([(index / 2) as u32, ((index as u64) >> 33) as u32, 0, 0], [seed as u32, (seed >> 32) as u32]);
    [0, 1].map(|part| ((words[index % 2 * 2 + part] >> 8) + 1) as f32 / (1 << 24) as f32)
}

#[test]
fn it_gives_the_published_answers() {
    for (counter, key, answer) in KNOWN_ANSWERS {
        assert_eq!(philox::<10>(counter, key), answer);
    }
}
