//! Small cases worked by hand. The `tokenizer` lesson compares this crate with Hugging Face's on random text.

use byte_pair::{Pattern, Tokenizer};
use serde_json::{Value, json};

fn small() -> Value {
    json!({
        "added_tokens": [
            {"id": 9, "content": "<s>", "special": true, "normalized": false},
            {"id": 10, "content": "<s>>", "special": false, "normalized": false},
            {"id": 11, "content": "a<", "special": false, "normalized": true},
        ],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
        "model": {
            "type": "BPE",
            "vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "aa": 4, "bc": 5, "ab": 6, "abc": 7, "!": 8},
            "merges": ["a a", ["b", "c"], "a b", "ab c"],
        },
    })
}

fn read(file: &Value) -> Tokenizer {
    Tokenizer::from_json(&file.to_string()).unwrap()
}

#[test]
fn the_least_rank_merges_first_and_of_equals_the_leftmost() {
    let tokenizer = read(&small());
    assert_eq!(tokenizer.encode("aaa"), [4, 0]);
    assert_eq!(tokenizer.encode("abc abc abc"), [0, 5, 3, 0, 5, 3, 0, 5]);
    assert_eq!(tokenizer.encode(""), [0_u32; 0]);
    assert_eq!(tokenizer.encode(&"a".repeat(1 << 20)), vec![4; 1 << 19]);
    assert_eq!(tokenizer.whole_pieces(), [0, 1, 2, 3, 4, 5, 6, 8]);
}

#[test]
fn a_byte_with_no_token_is_dropped_and_its_neighbours_merge() {
    assert_eq!(read(&small()).encode("axb"), [6]);
}

#[test]
fn ignore_merges_takes_a_piece_that_is_a_token() {
    let mut file = small();
    file["model"]["ignore_merges"] = json!(true);
    assert_eq!(read(&file).encode("abc!abcc"), [7, 8, 0, 5, 2]);
}

#[test]
fn added_tokens_match_longest_first_and_normalized_ones_last() {
    let tokenizer = read(&small());
    assert_eq!(tokenizer.encode("a<s>b<s>>a<<s>"), [0, 9, 1, 10, 11, 9]);
    assert_eq!([0, 9, 10].map(|id| tokenizer.is_special(id)), [false, true, false]);
    assert_eq!(["<s>", "Ġ", " "].map(|token| tokenizer.id_of(token)), [Some(9), Some(3), None]);
    assert_eq!([3, 9, 12].map(|id| tokenizer.bytes_of(id)), [Some(&b" "[..]), Some(b"<s>"), None]);
    assert_eq!(tokenizer.vocabulary_size(), 12);
}

#[test]
fn text_is_composed_and_stripped_between_the_added_tokens() {
    let mut file = small();
    file["normalizer"] = json!({"type": "NFC"});
    file["added_tokens"] = json!([{"content": "<s>", "lstrip": true}, {"content": "K", "rstrip": true}]);
    let tokenizer = read(&file);
    assert_eq!(tokenizer.encode("a \n<s> K  b"), [0, 9, 3, 10, 1]);
    // U+0338 would compose with ">", and the Kelvin sign becomes a K.
    assert_eq!(tokenizer.prepared("e\u{301} <s>\u{338}").unwrap(), "é<s>\u{338}");
    assert_eq!((tokenizer.prepared("\u{212a}"), tokenizer.encode("\u{212a}")), (None, vec![]));
}

#[test]
fn each_pattern_splits_as_its_expression_does() {
    let text = "I'LL pay  $12345!\n\n\tHe's  7 é";
    let pieces = |pattern: Pattern| pattern.pieces(text).collect::<Vec<_>>().join("|");
    assert_eq!(pieces(Pattern::Gpt2), "I|'|LL| pay| | $|12345|!|\n\n|\t|He|'s| | 7| é");
    assert_eq!(pieces(Pattern::Gpt2SingleDigits), "I|'|LL| pay| | $|1|2|3|4|5|!|\n\n|\t|He|'s|  |7| é");
    assert_eq!(pieces(Pattern::Llama3), "I|'LL| pay| | $|123|45|!\n\n|\tHe|'s| | |7| é");
    assert_eq!(pieces(Pattern::Llama3SingleDigits), "I|'LL| pay| | $|1|2|3|4|5|!\n\n|\tHe|'s| | |7| é");
}

#[test]
fn a_template_gives_the_leading_tokens() {
    let mut file = small();
    assert!(read(&file).leading_tokens().is_empty());
    let marker = json!({"SpecialToken": {"id": "<s>"}});
    file["post_processor"] = json!({"type": "Sequence", "processors": [{"type": "ByteLevel"}, {
        "type": "TemplateProcessing",
        "single": [marker, {"Sequence": {"id": "A"}}, marker],
        "special_tokens": {"<s>": {"ids": [9]}},
    }]});
    assert_eq!(read(&file).leading_tokens(), [9]);
}

#[test]
fn what_is_unsupported_or_damaged_is_named() {
    let faults = [
        ("/model", json!({"type": "Unigram", "vocab": [["a", 0.5]]}), "Unigram"),
        ("/model", json!({"type": "BPE", "byte_fallback": true}), "byte_fallback"),
        ("/model/merges", json!(["c c"]), "\"cc\" is not in its vocabulary"),
        ("/model/vocab/a", json!(4_000_000_000_u32), "the id 4000000000"),
        ("/model/vocab/a", json!(1), "two tokens"),
        ("/normalizer", json!({"type": "NFKC"}), "normalizer \"NFKC\""),
        ("/pre_tokenizer", json!({"type": "Metaspace"}), "Metaspace"),
        ("/pre_tokenizer/add_prefix_space", json!(true), "add_prefix_space"),
        ("/added_tokens/0", json!({"id": 9, "content": "<mask>", "single_word": true}), "single_word"),
    ];
    for (place, value, named) in faults {
        let mut file = small();
        file["normalizer"] = Value::Null;
        *file.pointer_mut(place).unwrap() = value;
        let error = Tokenizer::from_json(&file.to_string()).err().unwrap().to_string();
        assert!(error.contains(named), "{error}");
    }
    let whole = small().to_string();
    assert!(Tokenizer::from_json(&whole[..100]).err().unwrap().to_string().contains("damaged"));
    assert!(Tokenizer::from_json(&format!("\u{FEFF}{whole}")).is_ok());
}
