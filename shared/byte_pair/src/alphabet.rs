//! How `tokenizer.json` writes bytes as text. A byte that Latin-1 prints stands for itself, and the other 68 take the
//! characters from U+0100 up. So a space is `Ġ`, and a newline `Ċ`.

use std::sync::LazyLock;

const FIRST_STAND_IN: usize = 0x100;
const STAND_INS: usize = 68;

static CHARACTERS: LazyLock<[char; 256]> = LazyLock::new(|| {
    let mut stand_ins = '\u{100}'..;
    std::array::from_fn(|byte| match byte as u8 {
        printed @ (b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF) => char::from(printed),
        _ => stand_ins.next().expect("characters outnumber bytes"),
    })
});

static BYTES: LazyLock<[Option<u8>; FIRST_STAND_IN + STAND_INS]> = LazyLock::new(|| {
    let mut bytes = [None; FIRST_STAND_IN + STAND_INS];
    for byte in 0..=u8::MAX {
        bytes[CHARACTERS[usize::from(byte)] as usize] = Some(byte);
    }
    bytes
});

/// A token's bytes as `tokenizer.json` spells them.
pub fn spell(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| CHARACTERS[usize::from(byte)]).collect()
}

/// The bytes of a token, unless it has a character that stands for none.
pub(crate) fn unspell(token: &str) -> Option<Vec<u8>> {
    token.chars().map(|character| *BYTES.get(character as usize)?).collect()
}
