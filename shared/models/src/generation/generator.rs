//! The loop that reads a prompt, and then draws one token after another.

use std::time::Instant;

use application::{Common, interrupt, values};
use cuda_kernels::{Array, Gpu, Graph, increment, sample};
use encoding_rs::UTF_8;
use lesson::{Error, Result};
use serde::Serialize;

use super::{CHUNK, Cursor, Decoder, Vocabulary};

/// How to choose each token, and how many.
#[derive(clap::Args, Clone, Copy)]
#[command(about = None, long_about = None)]
pub struct Sampling {
    /// The most tokens to add
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = values::count)]
    pub tokens: usize,
    /// Lower is more predictable, and 0 always takes the likeliest token
    #[arg(long, value_name = "T", default_value_t = 0.7, value_parser = values::not_negative)]
    temperature: f32,
    /// Draw among the K likeliest tokens only; 0 means all
    #[arg(long, value_name = "K", default_value_t = 0)]
    top_k: usize,
    /// Draw among the fewest tokens whose probabilities add up to P
    #[arg(long, value_name = "P", default_value_t = 1.0, value_parser = values::share)]
    top_p: f32,
}

/// Why a continuation ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It has as many tokens as were asked for.
    #[default]
    Length,
    /// The model drew a token that ends a text.
    Stop,
    /// The model can look back no further.
    Context,
    /// Ctrl-C.
    Interrupt,
}

/// What a model added to a prompt.
#[derive(Default, Serialize)]
pub struct Continuation {
    /// Bytes that are no UTF-8 have become U+FFFD.
    pub text: String,
    /// Without the token that ended it.
    pub ids: Vec<u32>,
    /// Why there is no more.
    pub ending: Ending,
    /// What each draw took. The first includes reading the prompt.
    pub seconds: Vec<f64>,
    /// Those of each draw, if they are kept.
    #[serde(skip)]
    pub logits: Vec<f32>,
}

impl Continuation {
    /// From the median draw, since the first two also compile the kernels and capture the graph.
    pub fn tokens_per_second(&self) -> Option<f64> {
        let mut seconds = self.seconds.get(1..)?.to_vec();
        seconds.sort_by(f64::total_cmp);
        seconds.get(seconds.len().saturating_sub(1) / 2).map(|median| median.recip())
    }
}

/// A decoder that writes text.
pub struct Generator<'a> {
    gpu: &'a Gpu,
    common: &'a Common,
    vocabulary: &'a Vocabulary,
    sampling: Sampling,
    /// One token's whole work. It is dropped before the decoder, whose arrays it uses.
    graph: Option<Graph>,
    decoder: Box<dyn Decoder>,
    cursor: Cursor,
    draws: Array<u64>,
    /// The tokens that are in the decoder's cache, and how many it can hold.
    cached: Vec<u32>,
    room: usize,
    pub(super) keeps_logits: bool,
}

impl<'a> Generator<'a> {
    /// For a decoder whose cache has `room` for this many tokens.
    pub fn new(
        gpu: &'a Gpu,
        common: &'a Common,
        vocabulary: &'a Vocabulary,
        sampling: Sampling,
        (decoder, room): (Box<dyn Decoder>, usize),
    ) -> Result<Self> {
        let (cursor, draws, cached) = (Cursor::new(gpu, vocabulary.size)?, gpu.zeros([1])?, Vec::new());
        Ok(Self {
            gpu,
            common,
            vocabulary,
            sampling,
            graph: None,
            decoder,
            cursor,
            draws,
            cached,
            room,
            keeps_logits: false,
        })
    }

    /// Prints what follows `prompt`, as it comes. The start that it shares with the last text is not read again.
    pub fn continue_from(&mut self, prompt: &[u32]) -> Result<Continuation> {
        self.vocabulary.check(prompt)?;
        if !(1..=self.room).contains(&prompt.len()) {
            return Err(Error::input(format!(
                "the prompt has {} tokens, and must have 1 to {}",
                prompt.len(),
                self.room
            )));
        }
        let mut made = Continuation::default();
        // A token may end inside a character, which is then held back until the rest of it comes.
        let mut utf8 = UTF_8.new_decoder_without_bom_handling();
        let mut show = |text: &mut String, bytes: &[u8], is_last: bool| {
            let start = text.len();
            text.reserve(utf8.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let _ = utf8.decode_to_string(bytes, text, is_last);
            self.common.print(&text[start..])
        };

        let mut clock = Instant::now();
        self.read_prompt(prompt)?;
        made.ending = loop {
            if interrupt::is_asked() {
                break Ending::Interrupt;
            }
            let token = self.gpu.download(self.cursor.tokens.view().slice(0, 0..1)?)?[0] as u32;
            made.seconds.push(std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64());
            if self.keeps_logits {
                made.logits.extend(self.logits()?);
            }
            if self.vocabulary.stops.contains(&token) {
                break Ending::Stop;
            }
            made.ids.push(token);
            show(&mut made.text, self.vocabulary.tokenizer.bytes_of(token).unwrap_or_default(), false)?;
            if made.ids.len() == self.sampling.tokens {
                break Ending::Length;
            } else if self.cached.len() == self.room {
                break Ending::Context;
            }
            self.read_drawn(token)?;
        };
        show(&mut made.text, &[], true)?;
        // A NaN on the way would have stayed in the cache.
        self.logits()?;
        Ok(made)
    }

    fn read_prompt(&mut self, prompt: &[u32]) -> Result<()> {
        // The last token is read in any case, for its logits.
        let shared = self.cached.iter().zip(&prompt[..prompt.len() - 1]).take_while(|(old, new)| old == new).count();
        self.cached.truncate(shared);
        for chunk in prompt[shared..].chunks(CHUNK).take_while(|_| !interrupt::is_asked()) {
            application::doing(format!("reading the prompt, from token {} of {}", self.cached.len() + 1, prompt.len()));
            self.cursor.set(self.gpu, chunk, self.cached.len())?;
            self.decoder.read(self.gpu, &mut self.cursor, chunk.len())?;
            self.cached.extend(chunk);
        }
        self.logits()?;
        Ok(self.draw()?)
    }

    /// Reads the token that the last draw left on the device, and draws the next.
    fn read_drawn(&mut self, token: u32) -> cuda_kernels::Result<()> {
        self.cached.push(token);
        let gpu = self.gpu;
        if let Some(graph) = &self.graph {
            return gpu.replay(graph);
        }
        let mut step = || self.decoder.read(gpu, &mut self.cursor, 1).and_then(|()| self.draw());
        step()?;
        self.graph = Some(gpu.capture(step)?);
        Ok(())
    }

    fn draw(&mut self) -> cuda_kernels::Result<()> {
        let Sampling { temperature, top_k, top_p, .. } = self.sampling;
        let spelled = self.vocabulary.size.min(self.vocabulary.tokenizer.vocabulary_size());
        sample(self.cursor.logits.view().slice(1, 0..spelled)?, self.common.seed)
            .temperature(temperature)
            .top_k(if top_k == 0 { spelled } else { top_k })
            .top_p(top_p)
            .offset(&self.draws)
            .run(self.gpu, self.cursor.tokens.view_mut().slice(0, 0..1)?)?;
        if temperature > 0.0 { increment(1).run(self.gpu, &mut self.draws) } else { Ok(()) }
    }

    fn logits(&self) -> Result<Vec<f32>> {
        let logits = self.gpu.download(&self.cursor.logits)?;
        if logits.iter().any(|logit| !logit.is_finite()) {
            return Err(Error::input(
                "the model's logits are not finite: its weights hold NaN, or values that overflow",
            ));
        }
        Ok(logits)
    }
}
