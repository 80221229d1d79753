//! A model's shape and settings, as its `config.json` gives them.

use cuda_kernels::Activation;
use lesson::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Config {
    #[serde(rename = "n_layer")]
    pub layers: usize,
    /// Of the residual stream.
    #[serde(rename = "n_embd")]
    pub width: usize,
    #[serde(rename = "n_head")]
    pub heads: usize,
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    /// The positions that it has an embedding for.
    #[serde(rename = "n_positions")]
    pub context: usize,
    pub n_inner: Option<usize>,
    #[serde(rename = "layer_norm_epsilon")]
    pub epsilon: f64,
    #[serde(skip)]
    pub activation: Activation,
}

/// GPT-2 124M.
impl Default for Config {
    fn default() -> Self {
        let (epsilon, activation) = (1e-5, Activation::GeluTanh);
        Self {
            layers: 12,
            width: 768,
            heads: 12,
            vocabulary: 50_257,
            context: 1024,
            n_inner: None,
            epsilon,
            activation,
        }
    }
}

impl Config {
    /// From the contents of `config.json`.
    pub fn from_json(json: &Value) -> Result<Self> {
        let kind = json["model_type"].as_str().unwrap_or("unnamed");
        if kind != "gpt2" {
            return Err(Error::input(format!("the architecture is {kind}, and must be gpt2; llm runs Llama's family")));
        }
        let variants = [
            ("tie_word_embeddings", false),
            ("scale_attn_weights", false),
            ("scale_attn_by_inverse_layer_idx", true),
            ("add_cross_attention", true),
        ];
        if let Some((key, value)) = variants.iter().find(|(key, value)| json[key] == *value) {
            return Err(Error::input(format!("{key} is {value}, a variant of GPT-2 that is not written here")));
        }
        let activation = match json["activation_function"].as_str().unwrap_or("gelu_new") {
            "gelu_new" | "gelu_fast" | "gelu_pytorch_tanh" => Activation::GeluTanh,
            "gelu" => Activation::Gelu,
            "relu" => Activation::Relu,
            other => return Err(Error::input(format!("the activation is {other}, and must be a GELU or relu"))),
        };
        Self { activation, ..Self::deserialize(json).map_err(|cause| Error::input(cause.to_string()))? }.check()
    }

    /// Fails unless the library takes it.
    pub fn check(self) -> Result<Self> {
        let Self { layers, width, heads, vocabulary, context, .. } = self;
        let problem = if !(1..=1 << 16).contains(&width) || !(1..=1 << 18).contains(&self.hidden()) {
            format!("the width is {width}, and must be 1 to 65536, with an MLP of 1 to 262144")
        } else if heads == 0 || width % heads != 0 || width / heads > 128 {
            format!("a width of {width} does not divide into {heads} heads of 128 or less")
        } else if !(1..=1024).contains(&layers) || ![vocabulary, context].iter().all(|n| (1..=1 << 24).contains(n)) {
            format!(
                "it has {layers} layers, {vocabulary} words and {context} positions; the limits are 1024, 2^24 and 2^24"
            )
        } else {
            return Ok(self);
        };
        Err(Error::input(problem))
    }

    /// The width of the MLP.
    pub fn hidden(self) -> usize {
        self.n_inner.unwrap_or(4 * self.width)
    }
}
