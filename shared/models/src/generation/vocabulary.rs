//! A model's tokenizer, with the tokens that begin and end a text.

use byte_pair::Tokenizer;
use lesson::{Error, Result};
use serde_json::Value;

use crate::Model;

/// What turns a model's text into tokens, and back.
pub struct Vocabulary {
    /// The model's own.
    pub tokenizer: Tokenizer,
    /// Any of these ends a continuation.
    pub stops: Vec<u32>,
    /// What an empty prompt stands for.
    pub(super) begin: Option<u32>,
    /// How many logits the model has. Padding can make that more than the tokenizer's tokens.
    pub(super) size: usize,
}

impl Vocabulary {
    /// For a model with `size` logits.
    pub fn of(model: &Model, size: usize) -> Result<Self> {
        let mut configs: Vec<Value> = vec![model.json("config.json")?];
        // Most models have this file too. Only its absence is unknown when there is no network, so that is no error.
        if let Ok(Some(_)) = model.optional_file("generation_config.json") {
            configs.push(model.json("generation_config.json")?);
        }
        let ids = |key: &str| -> Vec<u32> {
            let values = configs.iter().flat_map(|config| match &config[key] {
                Value::Array(several) => several.as_slice(),
                one => std::slice::from_ref(one),
            });
            values.filter_map(|id| id.as_u64()?.try_into().ok()).collect()
        };
        let begin = ids("bos_token_id").first().copied();
        Ok(Self { tokenizer: model.tokenizer()?, stops: ids("eos_token_id"), begin, size })
    }

    /// Fails if the model has no row for one of these tokens.
    pub fn check(&self, ids: &[u32]) -> Result<()> {
        match ids.iter().find(|&&id| id as usize >= self.size) {
            Some(id) => Err(Error::input(format!(
                "the tokenizer gives token {id}, and the model has only {}: they do not belong together",
                self.size
            ))),
            None => Ok(()),
        }
    }
}
