//! From `--model` to a decoder on the top rung.

use std::path::PathBuf;

use application::Device;
use cuda_kernels::{bf16, f16};
use lesson::Result;
use models::Model;
use models::generation::{Decoder, Vocabulary};
use models::weights::Precision;

use crate::config::Config;
use crate::fused::{self, Fused, Kernels};
use crate::weights::{Weight, Weights};

#[derive(clap::Args)]
pub struct Choice {
    /// A name on the Hugging Face hub, or a folder
    #[arg(long, value_name = "NAME|FOLDER", default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: PathBuf,
    /// Round the weights to 8 bits, which halves the memory that they take and that each token reads
    #[arg(long)]
    int8: bool,
}

/// All of a model but its weights.
pub struct Pretrained {
    pub files: Model,
    pub config: Config,
    pub vocabulary: Vocabulary,
    quantizes: bool,
}

impl Choice {
    pub fn open(&self) -> Result<Pretrained> {
        let files = Model::find(&self.model)?;
        let config = Config::from_json(&files.json("config.json")?)
            .map_err(|cause| cause.about(format!("config.json of {files}")))?;
        let vocabulary = Vocabulary::of(&files, config.shape.vocabulary)?;
        Ok(Pretrained { files, config, vocabulary, quantizes: self.int8 })
    }
}

impl Pretrained {
    /// With a cache for `room` tokens. The weights keep the type that they were saved in.
    pub fn load(&self, device: &Device, room: usize) -> Result<Box<dyn Decoder>> {
        let tensors = self.files.weights()?;
        let load = match tensors.precision("model.embed_tokens.weight")? {
            _ if self.quantizes => Self::load_as::<u8>,
            Precision::Fp32 => Self::load_as::<f32>,
            Precision::Fp16 => Self::load_as::<f16>,
            Precision::Bf16 => Self::load_as::<bf16>,
        };
        load(self, device, &tensors, room)
    }

    fn load_as<W: Weight>(&self, device: &Device, tensors: &models::Weights, room: usize) -> Result<Box<dyn Decoder>> {
        let (gpu, config, shape) = (&device.gpu, &self.config, self.config.shape);
        let own_table = if config.is_tied { 0 } else { shape.vocabulary * shape.width };
        let bytes = (shape.weights() + own_table) * size_of::<W>() + shape.cache(room).iter().product::<usize>() * 4;
        let subject = format!("{}, with room for {room} tokens,", self.files);
        device.check_memory(&subject, bytes as f64, "try --int8, fewer tokens or a smaller model")?;

        application::doing("loading the weights");
        let weights = Weights::<W>::load(gpu, config, tensors)?;
        application::doing("compiling the kernels");
        let compile = |for_prompts| Kernels::of(&fused::rung::<W>(shape, for_prompts).load(gpu.context())?);
        Ok(Box::new(Fused::new(gpu, config, weights, room, [compile(false)?, compile(true)?])?))
    }
}
