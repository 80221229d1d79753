//! The `chat` command. A conversation is one long text, in the format of the model's chat template.

use std::io::{BufRead, IsTerminal};

use application::{Chart, Common, Curve, interrupt, say, values};
use lesson::{Error, Result};
use minijinja::{Environment, ErrorKind, context};
use models::Model;
use models::generation::{Ending, Generator, Sampling};
use serde::Serialize;
use serde_json::{Value, json};

use crate::pretrained::Choice;

#[derive(clap::Args)]
pub struct Chat {
    #[command(flatten)]
    choice: Choice,
    /// What the model is told before the conversation, in place of its template's default
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// The most tokens to remember, if the model's context is as long; the oldest turns are dropped
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = values::count)]
    context: usize,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Serialize)]
struct Message {
    role: &'static str,
    content: String,
}

impl Chat {
    pub fn run(self) -> Result<()> {
        let mut model = self.choice.open()?;
        let template = Template::of(&model.files)?;
        model.vocabulary.stops.extend(model.vocabulary.tokenizer.id_of(&template.end));
        let system: Vec<Message> = self.system.map(|content| Message { role: "system", content }).into_iter().collect();
        let prompt_for = |turns: &[Message]| {
            Ok::<_, Error>(model.vocabulary.tokenizer.encode(&template.render(&[&system, turns].concat())?))
        };
        prompt_for(&[Message { role: "user", content: "Is the template sound?".into() }])?;

        let (device, room) = (self.common.open()?, self.context.min(model.config.context));
        let decoder = (model.load(&device, room)?, room);
        let mut generator = Generator::new(&device.gpu, &self.common, &model.vocabulary, self.sampling, decoder)?;
        let is_typed = std::io::stdin().is_terminal();
        say(if is_typed {
            "Type a message. Ctrl-C stops a reply, and Ctrl-D ends the chat."
        } else {
            "Replying to each line of stdin"
        });
        interrupt::catch("\n(Ctrl-C again ends the chat)\n")?;

        let (mut turns, mut remembered_from, mut replies) = (Vec::new(), 0, Vec::new());
        while let Some(content) = next_message(is_typed)? {
            interrupt::forget();
            turns.push(Message { role: "user", content });
            // Leave the reply its tokens, or at least half of the room, for as long as there are turns to drop.
            let mut prompt = prompt_for(&turns[remembered_from..])?;
            let mut first = remembered_from;
            while prompt.len() + self.sampling.tokens.min(room / 2) > room && first + 1 < turns.len() {
                first += 2;
                prompt = prompt_for(&turns[first..])?;
            }
            if prompt.len() > room {
                let problem =
                    format!("the message makes a prompt of {} tokens, and the context is {room}", prompt.len());
                if !is_typed {
                    return Err(Error::input(problem));
                }
                say(&problem);
                turns.pop();
                continue;
            } else if std::mem::replace(&mut remembered_from, first) < first {
                say(&format!("(the oldest turns are forgotten, to fit {room} tokens)"));
            }

            let reply = generator.continue_from(&prompt)?;
            self.common.print("\n")?;
            match reply.ending {
                Ending::Length => say("(cut short by --tokens)"),
                Ending::Context => say("(cut short by the context)"),
                Ending::Stop | Ending::Interrupt => {}
            }
            turns.push(Message { role: "assistant", content: reply.text.clone() });
            replies.push(reply);
            if interrupt::is_asked() && !is_typed {
                break;
            }
        }

        let rates =
            replies.iter().zip(1..).filter_map(|(reply, number)| Some([f64::from(number), reply.tokens_per_second()?]));
        self.common.draw(&Chart {
            title: "The speed of each reply".into(),
            axes: ["reply", "tokens a second"],
            curves: vec![Curve::new(device.facts.name.clone(), rates.collect())],
        })?;
        self.common.report(&device, json!({ "messages": ([system, turns].concat()), "replies": replies }))
    }
}

/// The next line that is not blank.
fn next_message(is_typed: bool) -> Result<Option<String>> {
    loop {
        if is_typed {
            lesson::parts::tell("> ");
        }
        let Some(line) = std::io::stdin().lock().lines().next() else { return Ok(None) };
        let line = line.map_err(|cause| Error::input(format!("cannot read stdin: {cause}")))?;
        let message = line.trim_start_matches('\u{feff}').trim();
        if !message.is_empty() {
            return Ok(Some(message.into()));
        }
    }
}

/// The Jinja program, which a model brings, that lays out messages as it saw them in training.
struct Template {
    source: String,
    begin: String,
    end: String,
}

impl Template {
    fn of(model: &Model) -> Result<Self> {
        let settings: Value = model.json("tokenizer_config.json")?;
        let given = &settings["chat_template"];
        let named_default = || given.as_array()?.iter().find(|one| one["name"] == "default")?["template"].as_str();
        let source = match given.as_str().or_else(named_default) {
            Some(source) => source.into(),
            None if model.optional_file("chat_template.jinja")?.is_some() => model.text("chat_template.jinja")?,
            None => return Err(Error::input(format!("{model} has no chat template; `llm generate` needs none"))),
        };
        let token = |key: &str| settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or_default().into();
        Ok(Self { source, begin: token("bos_token"), end: token("eos_token") })
    }

    /// The conversation, up to where the model is to speak.
    fn render(&self, messages: &[Message]) -> Result<String> {
        // Templates are written for Python's Jinja, as `transformers` sets it up.
        let mut jinja = Environment::new();
        jinja.set_trim_blocks(true);
        jinja.set_lstrip_blocks(true);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |why: String| {
            Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, why))
        });
        let values =
            context! { messages, add_generation_prompt => true, bos_token => self.begin, eos_token => self.end };
        jinja
            .render_str(&self.source, values)
            .map_err(|cause| Error::input(format!("the model's chat template: {cause}")))
    }
}
