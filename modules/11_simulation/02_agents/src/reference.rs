//! A step on the CPU. Conflicts are settled by letting the agents eat one after another, the strongest first.

use lesson::{parallel, reference::philox};

use crate::state::{Agent, CELL, STEPS_TO_RIPEN, State};

pub fn step(state: &mut State) {
    let (side, width, [seed, step]) = (state.side as i32, state.side as i32 * CELL, [state.seed, state.step]);
    let cell_at = |x: i32, y: i32| (y.rem_euclid(width) / CELL * side + x.rem_euclid(width) / CELL) as usize;
    let luck = |number: usize| philox::<10>([number as u32, step as u32, 0, 0], [seed as u32, (seed >> 32) as u32]);
    let mut in_cell = vec![Vec::new(); state.food.len()];
    state.agents.iter().for_each(|&[x, y, ..]| in_cell[cell_at(x, y)].push([x, y]));

    let mut moved: Vec<Agent> = parallel::map(state.agents.len(), |number| {
        let [x, y, energy, age, pace, _] = state.agents[number];
        let the_short_way =
            |offset: i32| if 2 * offset.abs() > width { offset - offset.signum() * width } else { offset };
        let (mut neighbours, mut push) = (-1, [0, 0]);
        for near in 0..9 {
            for other in &in_cell[cell_at(x + (near % 3 - 1) * CELL, y + (near / 3 - 1) * CELL)] {
                let [dx, dy] = [x - other[0], y - other[1]].map(the_short_way);
                if dx * dx + dy * dy < CELL * CELL {
                    (neighbours, push) = (neighbours + 1, [push[0] + dx, push[1] + dy]);
                }
            }
        }
        let [dx, dy] = [(0, CELL, 0), (1, 0, CELL)].map(|(axis, right, down)| {
            let more_food = state.food[cell_at(x + right, y + down)] - state.food[cell_at(x - right, y - down)];
            (8 * more_food + push[axis] / neighbours.max(1) + (luck(number)[axis] % 129) as i32 - 64).clamp(-pace, pace)
        });
        let left = (energy - 6 - pace * pace / 8192).max(0);
        [(x + dx).rem_euclid(width), (y + dy).rem_euclid(width), left, age + 1, pace, neighbours]
    });
    state.burned += state.agents.iter().zip(&moved).map(|(before, after)| (before[2] - after[2]) as u64).sum::<u64>();

    let mut queue = Vec::from_iter(moved.iter().enumerate().map(|(number, &[_, _, energy, ..])| (energy, number)));
    queue.sort_unstable();
    for &(_, number) in queue.iter().rev() {
        let [x, y, energy, ..] = &mut moved[number];
        *energy += std::mem::take(&mut state.food[cell_at(*x, *y)]);
    }

    let lives = |&(_, [_, _, energy, age, ..]): &(usize, Agent)| energy > 0 && age < 200;
    let ((mut living, dead), mut children): ((Vec<_>, Vec<_>), _) =
        (moved.into_iter().enumerate().partition(lives), Vec::new());
    state.burned += dead.iter().map(|&(_, [_, _, energy, ..])| energy as u64).sum::<u64>();
    let room_for_children = state.room - living.len();
    for (number, [x, y, energy, _, pace, neighbours]) in &mut living {
        if *energy >= 400 && *neighbours < 4 && children.len() < room_for_children {
            children.push([*x, *y, *energy / 2, 0, (*pace + (luck(*number)[2] % 33) as i32 - 16).clamp(8, CELL), 0]);
            *energy -= *energy / 2;
        }
    }
    state.agents = living.into_iter().map(|(_, agent)| agent).chain(children).collect();

    for (food, growth) in state.food.iter_mut().zip(&state.growth) {
        let ripened = (*food + growth).min(STEPS_TO_RIPEN * growth);
        state.grown += (ripened - std::mem::replace(food, ripened)) as u64;
    }
    state.step += 1;
}
