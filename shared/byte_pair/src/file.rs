//! Reading `tokenizer.json`, and refusing by name whatever in it would change the ids and is not done here.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use crate::added::{AddedToken, AddedTokens};
use crate::alphabet::unspell;
use crate::merge::{Merge, Merges};
use crate::{Pattern, Tokenizer, is_composed, split};

/// Far above any model's vocabulary. It keeps a damaged id from sizing a table of gigabytes.
const ID_LIMIT: u32 = 1 << 21;

/// The parts that say what kind of tokenizer this is. They are judged before the vocabulary is read, because other
/// kinds write theirs in other shapes.
#[derive(Deserialize)]
struct Settings {
    #[serde(default)]
    added_tokens: Vec<Added>,
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
    #[serde(default)]
    post_processor: Value,
    model: ModelSettings,
}

#[derive(Deserialize)]
struct Added {
    content: String,
    #[serde(flatten)]
    flags: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModelSettings {
    #[serde(rename = "type")]
    kind: Option<String>,
    dropout: Option<f64>,
    unk_token: Option<String>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    byte_fallback: bool,
    ignore_merges: bool,
}

#[derive(Deserialize)]
struct Contents {
    model: Model,
}

#[derive(Deserialize)]
struct Model {
    vocab: FxHashMap<String, u32>,
    merges: Vec<Pair>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a merge must be \"left right\" or [\"left\", \"right\"]")]
enum Pair {
    Joined(String),
    Apart(String, String),
}

pub(crate) fn read(json: &str) -> Result<Tokenizer, String> {
    let json = json.trim_start_matches('\u{FEFF}');
    let damaged = |error| format!("the tokenizer is damaged, or is no tokenizer.json: {error}");
    let settings: Settings = serde_json::from_str(json).map_err(damaged)?;
    check_model(&settings.model)?;
    let normalizers = steps(&settings.normalizer, "normalizers");
    if let Some(step) = normalizers.iter().find(|step| step["type"] != "NFC") {
        return Err(unsupported(&format!("normalizer {}", step["type"])));
    }
    let pattern = pattern(&settings.pre_tokenizer)?;
    let Contents { model } = serde_json::from_str(json).map_err(damaged)?;
    let composes = !normalizers.is_empty();
    let added = added_tokens(settings.added_tokens, &model, composes)?;

    let all_ids = model.vocab.values().copied().chain(added.iter().map(|token| token.id));
    let largest = all_ids.max().ok_or("the tokenizer's vocabulary is empty")?;
    if largest >= ID_LIMIT {
        return Err(format!("the tokenizer has the id {largest}, and ids must be below {ID_LIMIT}"));
    }
    let mut bytes: Vec<Option<Box<[u8]>>> = vec![None; largest as usize + 1];
    let mut ids: FxHashMap<Box<[u8]>, u32> = FxHashMap::default();
    for (token, &id) in &model.vocab {
        let unspelled = unspell(token);
        if bytes[id as usize].replace(unspelled.as_deref().unwrap_or(token.as_bytes()).into()).is_some() {
            return Err(format!("the tokenizer gives the id {id} to two tokens"));
        }
        ids.extend(unspelled.map(|token| (token.into(), id)));
    }
    for token in &added {
        bytes[token.id as usize].get_or_insert_with(|| token.content.as_bytes().into());
    }
    let byte_ids = std::array::from_fn(|byte| ids.get(&[byte as u8][..]).copied());
    if settings.model.unk_token.is_some() && byte_ids.contains(&None) {
        return Err(unsupported("unk_token, for bytes that have no token,"));
    }
    Ok(Tokenizer {
        bytes,
        ids,
        byte_ids,
        merges: merges(&model)?,
        ignores_merges: settings.model.ignore_merges,
        composes,
        pattern,
        added: AddedTokens::new(added),
        leading: leading_tokens(&settings.post_processor)?,
    })
}

fn unsupported(part: &str) -> String {
    format!("the tokenizer's {part} is not supported: only byte-level BPE is, as in GPT-2, SmolLM2, Llama 3 and Qwen2")
}

fn check_model(model: &ModelSettings) -> Result<(), String> {
    if let Some(kind) = model.kind.as_ref().filter(|&kind| kind != "BPE") {
        return Err(unsupported(&format!("model {kind:?}")));
    }
    let is_set = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
    let options = [
        ("byte_fallback", model.byte_fallback),
        ("dropout", model.dropout.is_some_and(|dropout| dropout != 0.0)),
        ("continuing_subword_prefix", is_set(&model.continuing_subword_prefix)),
        ("end_of_word_suffix", is_set(&model.end_of_word_suffix)),
    ];
    options.iter().find(|(_, set)| *set).map_or(Ok(()), |(name, _)| Err(unsupported(name)))
}

/// The steps of a stage, which is null, one step, or a `Sequence` that lists them under `list`.
fn steps<'v>(stage: &'v Value, list: &str) -> Vec<&'v Value> {
    match stage[list].as_array() {
        Some(sequence) => sequence.iter().flat_map(|step| steps(step, list)).collect(),
        None if stage.is_null() => Vec::new(),
        None => vec![stage],
    }
}

fn pattern(pre_tokenizer: &Value) -> Result<Pattern, String> {
    let steps = steps(pre_tokenizer, "pretokenizers");
    let refusal = || unsupported(&format!("pre_tokenizer {pre_tokenizer}"));
    let Some((last, before)) = steps.split_last().filter(|(last, _)| last["type"] == "ByteLevel") else {
        return Err(refusal());
    };
    if last["add_prefix_space"] != false {
        return Err(unsupported("add_prefix_space"));
    }
    // Every character is in some match, so to remove what lies between the matches is to isolate them.
    let splits_by = |step: &Value, expression: &str| {
        let keeps_matches = step["behavior"] == "Isolated" || (step["behavior"] == "Removed" && step["invert"] == true);
        step["pattern"]["Regex"] == expression && keeps_matches
    };
    match (before, last["use_regex"] != false) {
        ([], true) => Ok(Pattern::Gpt2),
        ([step], true) if step["type"] == "Digits" && step["individual_digits"] == true => {
            Ok(Pattern::Gpt2SingleDigits)
        }
        ([step], false) if splits_by(step, split::GPT2) => Ok(Pattern::Gpt2),
        ([step], false) if splits_by(step, split::LLAMA3) => Ok(Pattern::Llama3),
        ([step], false) if splits_by(step, &split::LLAMA3.replace("{1,3}", "")) => Ok(Pattern::Llama3SingleDigits),
        _ => Err(refusal()),
    }
}

/// As in `tokenizers`, the ids written beside them count for nothing: one that is not in the vocabulary takes the next.
fn added_tokens(listed: Vec<Added>, model: &Model, composes: bool) -> Result<Vec<AddedToken>, String> {
    let (mut tokens, mut next_id) = (FxHashMap::<String, AddedToken>::default(), model.vocab.len() as u32);
    for Added { content, flags } in listed.into_iter().filter(|added| !added.content.is_empty()) {
        let [special, normalized, left, right, single_word] =
            ["special", "normalized", "lstrip", "rstrip", "single_word"].map(|flag| flags[flag] == true);
        if single_word || (normalized && composes && !is_composed(&content)) {
            let fault = if single_word { "single_word" } else { "text that is not NFC" };
            return Err(unsupported(&format!("{fault}, in the added token {content:?},")));
        }
        let known = tokens.get(&content).map(|token| token.id).or(model.vocab.get(&content).copied());
        let id = known.unwrap_or(next_id);
        next_id += u32::from(known.is_none());
        tokens.insert(content.clone(), AddedToken { id, content, special, normalized, strips: [left, right] });
    }
    Ok(tokens.into_values().collect())
}

fn merges(model: &Model) -> Result<Merges, String> {
    let mut merges = Merges::default();
    for (rank, pair) in (0..).zip(&model.merges) {
        let (left, right) = match pair {
            Pair::Apart(left, right) => (left.as_str(), right.as_str()),
            Pair::Joined(line) if line.starts_with("#version") => continue,
            Pair::Joined(line) => {
                line.split_once(' ').ok_or_else(|| format!("the tokenizer's merge {line:?} is not a pair"))?
            }
        };
        let id = |token: &str| {
            let missing =
                || format!("the tokenizer merges {left:?} and {right:?}, but {token:?} is not in its vocabulary");
            model.vocab.get(token).copied().ok_or_else(missing)
        };
        let merge = Merge { left: id(left)?, right: id(right)?, merged: id(&[left, right].concat())?, rank };
        merges.insert((merge.left, merge.right), merge);
    }
    Ok(merges)
}

/// What the post-processor puts before a single text.
fn leading_tokens(post_processor: &Value) -> Result<Vec<u32>, String> {
    let mut leading = Vec::new();
    for step in steps(post_processor, "processors") {
        let ids: Vec<&Value> = match step["type"].as_str() {
            Some("ByteLevel") => continue,
            Some("RobertaProcessing" | "BertProcessing") => vec![&step["cls"][1]],
            Some("TemplateProcessing") => (step["single"].as_array().into_iter().flatten())
                .map_while(|item| item["SpecialToken"]["id"].as_str())
                .flat_map(|name| step["special_tokens"][name]["ids"].as_array().into_iter().flatten())
                .collect(),
            _ => return Err(unsupported(&format!("post_processor {}", step["type"]))),
        };
        let ids: Result<Vec<u32>, _> = ids.into_iter().map(u32::deserialize).collect();
        leading.splice(..0, ids.map_err(|error| format!("the tokenizer's post_processor is damaged: {error}"))?);
    }
    Ok(leading)
}
