//! A model's shape and settings, as its `config.json` gives them.

use std::f64::consts::TAU;

use lesson::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

/// These differ only in their shapes, and in which matrices have biases.
const FAMILY: [&str; 3] = ["llama", "mistral", "qwen2"];

#[derive(Clone, Copy)]
pub struct Shape {
    pub layers: usize,
    /// Of the residual stream.
    pub width: usize,
    /// Of the MLP.
    pub hidden: usize,
    pub heads: usize,
    /// The heads of a group share their keys and values.
    pub groups: usize,
    pub head_size: usize,
    pub vocabulary: usize,
}

impl Shape {
    /// Fails unless the kernels take it.
    pub fn check(self) -> Result<Self> {
        let Self { layers, width, hidden, heads, groups, head_size, vocabulary } = self;
        let problem = if !(4..=128).contains(&head_size) || head_size % 4 != 0 {
            format!("the head size is {head_size}, and must be a multiple of 4 up to 128")
        } else if !(1..=512).contains(&heads) || groups == 0 || heads % groups != 0 {
            format!("there are {heads} heads in {groups} groups, and must be 1 to 512 in groups of one size")
        } else if ![width, hidden].iter().all(|columns| (1..=1 << 16).contains(columns)) {
            format!("the widths of the stream and the MLP are {width} and {hidden}, and must be 1 to 65536")
        } else if !(1..=1 << 24).contains(&vocabulary) || layers > 1024 {
            format!("there are {vocabulary} words and {layers} layers, and must be 1 to 2^24, and 1024 at most")
        } else {
            return Ok(self);
        };
        Err(Error::input(problem))
    }

    pub fn queries(self) -> usize {
        self.heads * self.head_size
    }

    pub fn keys(self) -> usize {
        self.groups * self.head_size
    }

    /// The matrices' elements that one token needs.
    pub fn weights(self) -> usize {
        self.width * (self.layers * (2 * self.queries() + 2 * self.keys() + 3 * self.hidden) + self.vocabulary)
    }

    /// Of the keys and then the values of every layer.
    pub fn cache(self, room: usize) -> [usize; 5] {
        [self.layers, 2, self.groups, room, self.head_size]
    }
}

pub struct Config {
    pub shape: Shape,
    /// The most tokens that it can attend to.
    pub context: usize,
    /// Of RMSNorm.
    pub epsilon: f64,
    /// RoPE's angle for one position, for each pair of a head's elements.
    pub frequencies: Vec<f64>,
    /// Whether the embedding table is also the last matrix.
    pub is_tied: bool,
    /// The matrices that have a bias are those whose names contain one of these.
    pub biased: Vec<&'static str>,
}

#[derive(Deserialize)]
struct File {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: Option<usize>,
    sliding_window: Option<usize>,
    use_sliding_window: Option<bool>,
    rms_norm_eps: Option<f64>,
    rope_theta: Option<f64>,
    rope_scaling: Option<Rope>,
    /// Where `transformers` has kept both of those since its version 5.
    rope_parameters: Option<Rope>,
    tie_word_embeddings: Option<bool>,
}

#[derive(Default, Deserialize)]
struct Rope {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f64>,
    factor: Option<f64>,
    low_freq_factor: Option<f64>,
    high_freq_factor: Option<f64>,
    original_max_position_embeddings: Option<f64>,
}

impl Config {
    /// From the contents of `config.json`.
    pub fn from_json(json: &Value) -> Result<Self> {
        let kind = json["model_type"].as_str().unwrap_or("unnamed");
        if !FAMILY.contains(&kind) {
            let other = if kind == "gpt2" { "; the gpt2 lesson runs that" } else { "" };
            return Err(Error::input(format!("the architecture is {kind}, and llm runs {}{other}", FAMILY.join(", "))));
        } else if !json["quantization_config"].is_null() {
            return Err(Error::input("the weights are quantized. Take the model in floats; --int8 quantizes it here"));
        } else if let Some(other) = json["hidden_act"].as_str().filter(|name| !["silu", "swish"].contains(name)) {
            return Err(Error::input(format!("the activation is {other}, and must be silu")));
        }
        let file = File::deserialize(json).map_err(|cause| Error::input(cause.to_string()))?;
        let (width, heads) = (file.hidden_size, file.num_attention_heads);
        let shape = Shape {
            layers: file.num_hidden_layers,
            width,
            hidden: file.intermediate_size,
            heads,
            groups: file.num_key_value_heads.unwrap_or(heads),
            head_size: file.head_dim.unwrap_or(width / heads.max(1)),
            vocabulary: file.vocab_size,
        };
        // A window hides nothing from a text that is no longer than it.
        let window = file.sliding_window.filter(|_| file.use_sliding_window.unwrap_or(kind == "mistral"));
        let rope = file.rope_scaling.or(file.rope_parameters).unwrap_or_default();
        let theta = rope.rope_theta.or(file.rope_theta).unwrap_or(1e4);
        let switches = [("attention_bias", "self_attn"), ("mlp_bias", "mlp")];
        let biased = match kind {
            "qwen2" => vec!["q_proj", "k_proj", "v_proj"],
            "llama" => switches.iter().filter(|(key, _)| json[key] == true).map(|(_, part)| *part).collect(),
            _ => Vec::new(),
        };
        Ok(Self {
            shape: shape.check()?,
            context: file.max_position_embeddings.unwrap_or(2048).min(window.unwrap_or(1 << 24)).min(1 << 24),
            epsilon: file.rms_norm_eps.unwrap_or(1e-6),
            frequencies: frequencies(theta, shape.head_size).map(|plain| rope.scale(plain)).collect::<Result<_>>()?,
            is_tied: file.tie_word_embeddings.unwrap_or(false),
            biased,
        })
    }

    pub fn has_bias(&self, matrix: &str) -> bool {
        self.biased.iter().any(|part| matrix.contains(part))
    }
}

/// RoPE's, before any scaling.
pub fn frequencies(theta: f64, head_size: usize) -> impl Iterator<Item = f64> {
    (0..head_size).step_by(2).map(move |element| theta.powf(-(element as f64) / head_size as f64))
}

impl Rope {
    /// A model is stretched to a longer context by slowing its rotations.
    fn scale(&self, frequency: f64) -> Result<f64> {
        let needed =
            |value: Option<f64>, name| value.ok_or_else(|| Error::input(format!("RoPE's scaling has no {name}")));
        match self.rope_type.as_ref().or(self.r#type.as_ref()).map_or("default", String::as_str) {
            "default" => Ok(frequency),
            "linear" => Ok(frequency / needed(self.factor, "factor")?),
            // Pairs that turned often in the first context stay as they were, the slow are slowed, and between is a ramp.
            "llama3" => {
                let turns = needed(self.original_max_position_embeddings, "original context")? * frequency / TAU;
                let low = needed(self.low_freq_factor, "low_freq_factor")?;
                let kept = ((turns - low) / (needed(self.high_freq_factor, "high_freq_factor")? - low)).clamp(0.0, 1.0);
                Ok(frequency * (kept + (1.0 - kept) / needed(self.factor, "factor")?))
            }
            other => Err(Error::input(format!("RoPE's scaling is {other}, and must be linear or llama3"))),
        }
    }
}
