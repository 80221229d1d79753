//! Philox on the CPU, so that the check sees the very samples that the kernel drew.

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

fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    (0..10).fold(counter, |[a, b, c, d], round: u32| {
        let (first, second) = (0xd2511f53 * u64::from(a), 0xcd9e8d57 * u64::from(c));
        let (k0, k1) =
            (key[0].wrapping_add(round.wrapping_mul(0x9e3779b9)), key[1].wrapping_add(round.wrapping_mul(0xbb67ae85)));
        [(second >> 32) as u32 ^ b ^ k0, second as u32, (first >> 32) as u32 ^ d ^ k1, first as u32]
    })
}

/// The two numbers in (0, 1] that the kernels make sample `index` from.
pub fn pair(seed: u64, index: usize) -> [f32; 2] {
    let words = philox([(index / 2) as u32, ((index as u64) >> 33) as u32, 0, 0], [seed as u32, (seed >> 32) as u32]);
    [0, 1].map(|part| ((words[index % 2 * 2 + part] >> 8) + 1) as f32 / (1 << 24) as f32)
}

#[test]
fn it_gives_the_published_answers() {
    for (counter, key, answer) in KNOWN_ANSWERS {
        assert_eq!(philox(counter, key), answer);
    }
}
