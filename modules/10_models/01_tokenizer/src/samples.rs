//! Texts made on the spot: one like English, and some that are hard.

use lesson::{Random, parallel};

use crate::trainer::{ADDED, UNKNOWN};

/// Appends the `n`th bit of a text.
pub type Writer = fn(&mut String, Random, usize);

/// Exactly `bytes` bytes, written by all cores.
pub fn text(write: Writer, random: Random, bytes: usize) -> String {
    const PART: usize = 1 << 20;
    let parts = parallel::map(bytes.div_ceil(PART), |part| {
        let (length, mut text) = (PART.min(bytes - part * PART), String::new());
        for n in part * PART.. {
            if text.len() >= length {
                break;
            }
            write(&mut text, random, n);
        }
        while text.len() > length {
            text.pop();
        }
        let short_by = length - text.len();
        text + &".".repeat(short_by)
    });
    parts.concat()
}

/// A made-up language that follows Zipf's law, as English does: its kth word has a frequency of 1/k, and rarer words
/// are longer.
pub fn prose(text: &mut String, random: Random, n: usize) {
    const WORDS: f64 = 100_000.0;
    const BETWEEN: [&str; 6] = [", ", ", ", ". ", ".\n", "'s ", " 1984 "];
    let word = WORDS.powf(random.uniform(2 * n)) as usize;
    let mut spelling = Random::new(0, "").bits(word);
    for place in 0..2 + word.ilog2() / 3 + spelling as u32 % 2 {
        spelling >>= 5;
        let letters: &[u8] = if place % 2 == 0 { b"tttnnsshhrrdlcmwfgpbv" } else { b"eeeaaooiiu" };
        text.push(letters[spelling as usize % letters.len()].into());
    }
    text.push_str(BETWEEN.get(random.bits(2 * n + 1) as usize % 48).unwrap_or(&" "));
}

/// All that the patterns tell apart, in any order, and now and then any character at all.
pub fn unicode(text: &mut String, random: Random, n: usize) {
    #[rustfmt::skip]
    const BITS: &[&str] = &[
        " ", " ", " ", " ", "\n", "\n", "\r", "\t", "\u{85}", "\u{a0}", "\u{2028}", "\u{3000}",
        "'", "'", "'", "'s", "'t", "'m", "'d", "'re", "'ve", "'ll", "'r", "'l", "'S", "'lL", "'ſ", "’",
        "s", "e", "l", "T", "the", "é", "ſ", "ź", "中", "𝒜", "incomprehensibilities", "incomprehensibilitiez",
        "1", "2", "34", "²", "٣", "Ⅷ", "𝟙",
        ".", "!", "\0", "\u{4}", "\u{4}", "\u{1c}", "\u{301}", "\u{200b}", "\u{feff}", "😀",
        "<|", "|>", "[END", "<|im_end|>", ADDED[0], ADDED[1], ADDED[6], ADDED[3],
    ];
    match BITS.get(random.bits(2 * n) as usize % (BITS.len() + 3)) {
        Some(bit) => text.push_str(bit),
        None => {
            let bits = random.bits(2 * n + 1);
            text.extend(char::from_u32(((bits >> 32) as u32 % 0x11_0000) >> (bits % 12)));
        }
    }
}

/// Long pieces: runs of one character, or of a few in any order, about as long as a warp or as a tree's second level.
pub fn runs(text: &mut String, random: Random, n: usize) {
    const ALPHABETS: [&str; 10] = ["a", " ", "7", "\u{4}", "acgt", " \n", "0123456789", "-=\u{4}", "中文字", "\n"];
    const LENGTHS: [usize; 11] = [31, 32, 33, 34, 40, 63, 64, 65, 200, 1024, 1057];
    let alphabet: Vec<char> = ALPHABETS[n % ALPHABETS.len()].chars().collect();
    let random = Random::new(random.bits(n), "run");
    let length = LENGTHS[random.bits(0) as usize % LENGTHS.len()];
    text.extend((1..=length).map(|i| alphabet[random.bits(i) as usize % alphabet.len()]));
}

/// With SmolLM2's pattern, as many pieces as bytes. Now and then one is not in the vocabulary.
pub fn digits(text: &mut String, random: Random, n: usize) {
    text.push(char::from(if n % 97 == 1 { UNKNOWN } else { b'0' + (random.bits(n) % 10) as u8 }));
}

/// A word on each line, so that its first letter merges with its second, and not with a space.
pub fn word_list(text: &mut String, random: Random, n: usize) {
    prose(text, random, n);
    text.push('\n');
}

/// It starts with a contraction. Cut at 5, 9 or 32 bytes, it ends with an added token, nearly one, or a mark's line end.
pub fn ends(text: &mut String, _: Random, _: usize) {
    text.push_str("'ti \x07o'ti\0 and then a line end.\n");
}
