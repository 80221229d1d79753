//! The `simulate` command.

use std::path::PathBuf;
use std::time::Instant;

use application::{Chart, Common, Curve, Film, files, interrupt, values};
use lesson::{Random, Result};
use serde_json::json;

use crate::reference;
use crate::state::{CELL, State};
use crate::world::{Search, World};

/// The picture's pixels along a side, and its shades of food and of pace.
const PIXELS: usize = 384;
const SHADES: u8 = 6;

#[derive(clap::Args)]
pub struct Simulate {
    /// The cells along a side; by default 192 on a GPU and 48 on the emulator
    #[arg(long, value_name = "N", value_parser = values::count)]
    side: Option<usize>,
    /// How many at first; by default one for each 16 cells
    #[arg(long, value_name = "N", value_parser = values::count)]
    agents: Option<usize>,
    /// The most that there can be; by default twice what the land can feed, or twice the first
    #[arg(long, value_name = "N", value_parser = values::count)]
    room: Option<usize>,
    /// What a mean cell's food gains in a step. An agent burns 6 to 14
    #[arg(long, value_name = "FOOD", default_value_t = 2.0, value_parser = values::not_negative)]
    growth: f32,
    /// How many to take
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = values::count)]
    steps: usize,
    /// Run the CPU's version too, and fail if the two differ
    #[arg(long)]
    compare: bool,
    /// An animation: food is green, slow agents blue and fast ones red
    #[arg(long, value_name = "FILE.png")]
    picture: Option<PathBuf>,
    /// How often to draw, count and check the books; 1 draws only the end
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    frames: u16,
    /// Save the last agents: rows of x, y, energy, age, pace and neighbours
    #[arg(long, value_name = "FILE.npy")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Simulate {
    pub fn run(&self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), files::check_npy)?;
        let mut film = self.picture.as_deref().map(|path| Film::new(path, [PIXELS; 2], colour)).transpose()?;
        let device = self.common.open()?;
        let (gpu, side) = (&device.gpu, self.side.unwrap_or(if device.is_gpu() { 192 } else { 48 }));
        let (count, fed) =
            (self.agents.unwrap_or((side * side).div_ceil(16)), f64::from(self.growth) * (side * side) as f64 / 6.0);
        let room = self.room.unwrap_or(2 * count.max(fed.min(1e8) as usize));
        let bytes = World::bytes(side as f64, room as f64);
        device.check_memory("the world", bytes, "lower --side, --agents or --room")?;
        lesson::check_host_memory("the world", bytes)?;
        let mut state = State::new([count, room], side, self.growth.into(), Random::new(self.common.seed, "world"))?;
        let mut world =
            World::new(gpu, &state, Search::CountingSort, &Search::CountingSort.rung().load(gpu.context())?)?;
        let (mut on_cpu, ripe) = (self.compare.then(|| state.clone()), state.stock()[0].max(1));

        let (frames, mut seconds, mut history) = (self.steps.min(self.frames.into()), 0.0, Vec::new());
        let mut curves = ["agents, of the room", "food, of a ripe world", "pace, of a cell"]
            .map(|name| Curve::new(name, Vec::new()));
        interrupt::catch("\nStopping at the next frame, to save; Ctrl-C again quits at once\n")?;
        for frame in (1..=frames).take_while(|&frame| frame == 1 || !interrupt::is_asked()) {
            application::doing(format!("step {} of {}", state.step, self.steps));
            let (clock, steps) = (Instant::now(), frame * self.steps / frames - state.step as usize);
            (0..steps).try_for_each(|_| world.step(gpu))?;
            gpu.synchronize()?;
            seconds += clock.elapsed().as_secs_f64();
            world.download(gpu, &mut state)?;
            state.check_the_books()?;
            if let Some(on_cpu) = &mut on_cpu {
                (0..steps).for_each(|_| reference::step(on_cpu));
                state.check_against(on_cpu)?;
            }
            let (agents, [food, _]) = (state.agents.len(), state.stock());
            let pace = state.agents.iter().map(|&[.., pace, _]| f64::from(pace)).sum::<f64>() / agents.max(1) as f64;
            let shares = [agents as f64 / room as f64, food as f64 / ripe as f64, pace / f64::from(CELL)];
            curves.iter_mut().zip(shares).for_each(|(curve, share)| curve.points.push([state.step as f64, share]));
            history.push(json!({ "step": state.step, "agents": agents, "food": food, "mean_pace": pace }));
            film.iter_mut().for_each(|film| film.add(draw(&state)));
        }

        let (State { step, grown, burned, .. }, agents, [food, energy]) = (&state, state.agents.len(), state.stock());
        let ms = 1e3 * seconds / *step as f64;
        self.common.print(&format!("{agents} agents after {step} steps, at {ms:.3} ms each\n"))?;
        self.common.print(&format!("{grown} grown = {food} on the ground + {energy} in agents + {burned} burned\n"))?;
        if self.compare {
            self.common.print("The CPU's run was the same\n")?;
        }
        self.output.iter().try_for_each(|path| files::write_npy(path, &[agents, 6], state.agents.as_flattened()))?;
        film.as_ref().map_or(Ok(()), Film::save)?;
        self.common.draw(&Chart {
            title: "A grazing population".into(),
            axes: ["step", "share"],
            curves: curves.into(),
        })?;
        let result = json!({
            "agents": agents, "steps": step, "grown": grown, "food": food, "energy": energy, "burned": burned,
            "ms_per_step": ms, "history": history,
        });
        self.common.report(&device, result)
    }
}

/// The shades of food, and then those of pace.
fn colour(byte: u8) -> [u8; 3] {
    let level = byte % SHADES * (255 / (SHADES - 1));
    if byte < SHADES {
        [16 + level / 8, 20 + level / 2, 16 + level / 8]
    } else {
        [80 + level / 3 * 2, 170 - level / 4, 255 - level / 4 * 3]
    }
}

fn draw(state: &State) -> Vec<u8> {
    let (side, most) = (state.side, i64::from(crate::state::STEPS_TO_RIPEN * state.growth.iter().max().unwrap_or(&0)));
    let shade = |value: i32, most: i64| (i64::from(value) * i64::from(SHADES) / (most + 1)) as u8;
    let food = |pixel: usize| state.food[pixel / PIXELS * side / PIXELS * side + pixel % PIXELS * side / PIXELS];
    let mut pixels = Vec::from_iter((0..PIXELS * PIXELS).map(|pixel| shade(food(pixel), most)));
    let dot = (PIXELS / side / 2).clamp(1, 4);
    for &[x, y, _, _, pace, _] in &state.agents {
        let [x, y] = [x, y].map(|place| place as usize * PIXELS / (side * CELL as usize));
        (0..dot * dot).for_each(|at| {
            pixels[(y + at / dot) % PIXELS * PIXELS + (x + at % dot) % PIXELS] = SHADES + shade(pace, CELL.into())
        });
    }
    pixels
}
