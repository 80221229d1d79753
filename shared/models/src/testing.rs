//! Tiny models in folders, for the lessons' tests.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::weights::encode;

/// A name, a shape and the elements.
pub type Named = (String, Vec<usize>, Vec<f64>);

/// Writes a model whose tokens are the letters from `a` on. Its tokenizer drops all other text.
pub fn write_model(folder: &Path, config: &str, tensors: &[Named]) {
    let size = serde_json::from_str::<Value>(config).unwrap()["vocab_size"].as_u64().unwrap();
    let letters: Map<String, Value> = ('a'..).zip(0..size).map(|(letter, id)| (letter.into(), id.into())).collect();
    let tokenizer = json!({
        "pre_tokenizer": { "type": "ByteLevel", "add_prefix_space": false },
        "model": { "type": "BPE", "vocab": letters, "merges": [] },
    });
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("config.json"), config).unwrap();
    fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    write_tensors(&folder.join("model.safetensors"), tensors);
}

pub fn write_tensors(path: &Path, tensors: &[Named]) {
    let narrow: Vec<Vec<f32>> = tensors.iter().map(|(.., values)| values.iter().map(|&x| x as f32).collect()).collect();
    let named =
        tensors.iter().zip(&narrow).map(|((name, shape, _), values)| (name.clone(), shape.clone(), &values[..]));
    fs::write(path, encode(&named.collect::<Vec<_>>(), &[]).unwrap()).unwrap();
}

/// The text that such a model reads as these tokens.
pub fn letters(tokens: &[f64]) -> String {
    tokens.iter().map(|&token| char::from(b'a' + token as u8)).collect()
}

/// What `--logits` saved.
pub fn read_logits(path: &Path) -> Vec<f64> {
    let bytes = fs::read(path).unwrap();
    let header = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    bytes[header..].as_chunks().0.iter().map(|&word| f32::from_le_bytes(word).into()).collect()
}

#[track_caller]
pub fn assert_near(what: &str, ours: &[f64], theirs: &[f64], tolerance: f64) {
    let is_near = ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(x, y)| (x - y).abs() <= tolerance);
    assert!(is_near, "{what} is {ours:?}, and not within {tolerance} of {theirs:?}");
}
