//! The model that a run starts from.

use std::path::PathBuf;

use application::values;
use byte_pair::Tokenizer;
use cuda_kernels::{Array, Gpu};
use lesson::{Error, Result};
use models::{Model, Weights};
use serde_json::{Map, Value, json};

use gpt::Config;

const END_OF_TEXT: &str = "<|endoftext|>";

#[derive(clap::Args)]
#[command(next_help_heading = "The model to start from (--resume takes its checkpoint's)", about = None, long_about = None)]
pub struct Choice {
    /// Fine-tune this one: a name on the Hugging Face hub, or a folder. Without it, a small new model reads bytes
    #[arg(long, value_name = "NAME|FOLDER")]
    model: Option<PathBuf>,
    /// Take only the shape and the tokenizer of --model, with random weights
    #[arg(long)]
    from_scratch: bool,
    /// Of a new model [default: 2]
    #[arg(long, value_name = "N", value_parser = values::count)]
    layers: Option<usize>,
    /// Of a new model [default: 64]
    #[arg(long, value_name = "N", value_parser = values::count)]
    width: Option<usize>,
    /// Of a new model [default: one for each 64 of the width]
    #[arg(long, value_name = "N", value_parser = values::count)]
    heads: Option<usize>,
}

pub struct Start {
    pub config: Config,
    pub tokenizer: Tokenizer,
    /// The names and contents of the files that describe the model.
    pub files: [(&'static str, String); 2],
    /// `None` for random ones.
    pub weights: Option<Weights>,
}

impl Choice {
    /// A new model is made for sequences of `context` tokens, if that is given.
    pub fn open(&self, context: Option<usize>) -> Result<Start> {
        let (mut config, tokenizer) = match self.model.as_deref().map(Model::find).transpose()? {
            None => byte_model(),
            Some(model) if self.from_scratch => (model.json("config.json")?, model.text("tokenizer.json")?),
            Some(model) if self.layers.or(self.width).or(self.heads).is_none() => return Start::of(&model),
            Some(_) => return Err(Error::input("--layers, --width and --heads shape a new model; add --from-scratch")),
        };
        let heads = self.heads.or(self.width.map(|width| (width / 64).max(1)));
        let positions =
            context.filter(|&asked| self.model.is_none() || config["n_positions"].as_u64() < Some(asked as u64));
        for (key, value) in
            [("n_layer", self.layers), ("n_embd", self.width), ("n_head", heads), ("n_positions", positions)]
        {
            if let (Some(value), Some(config)) = (value, config.as_object_mut()) {
                config.insert(key.into(), value.into());
            }
        }
        Start::described_by(config, tokenizer)
    }
}

/// The `config.json` and `tokenizer.json` of a model whose tokens are the 256 bytes, and one that ends a text.
fn byte_model() -> (Value, String) {
    let config = json!({
        "model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], "activation_function": "gelu_new",
        "n_layer": 2, "n_embd": 64, "n_head": 1, "n_positions": 64, "vocab_size": 257, "bos_token_id": 256, "eos_token_id": 256,
        "attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0,
    });
    let mut tokens: Map<String, Value> = (0..=u8::MAX).map(|byte| (byte_pair::spell(&[byte]), byte.into())).collect();
    tokens.insert(END_OF_TEXT.into(), 256.into());
    let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true });
    let end = json!({
        "id": 256, "content": END_OF_TEXT, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
    });
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [end], "pre_tokenizer": bytes, "decoder": bytes,
        "model": { "type": "BPE", "vocab": tokens, "merges": [] },
    });
    (config, tokenizer.to_string())
}

impl Start {
    /// A model with its weights.
    pub fn of(model: &Model) -> Result<Self> {
        let described = Self::described_by(model.json("config.json")?, model.text("tokenizer.json")?);
        let described = described.map_err(|cause| cause.about(model))?;
        Ok(Self { weights: Some(model.weights()?), ..described })
    }

    fn described_by(mut json: Value, tokenizer_json: String) -> Result<Self> {
        let config = Config::from_json(&json)?;
        let tokenizer =
            Tokenizer::from_json(&tokenizer_json).map_err(|cause| Error::input(format!("tokenizer.json: {cause}")))?;
        // Checkpoints hold the master weights, and `transformers` would round them to the type that is named here.
        for key in ["dtype", "torch_dtype"] {
            json.get_mut(key).into_iter().for_each(|name| *name = "float32".into());
        }
        let files = [("config.json", format!("{json:#}\n")), ("tokenizer.json", tokenizer_json)];
        Ok(Self { config, tokenizer, files, weights: None })
    }

    /// Writes the first weights.
    pub fn set_weights(&self, gpu: &Gpu, seed: u64, flat: &mut Array<f32>) -> Result<()> {
        if let Some(file) = &self.weights {
            return Ok(gpu.write(&self.config.read(file)?, flat)?);
        }
        Ok(self.config.randomize(gpu, seed, flat)?)
    }
}
