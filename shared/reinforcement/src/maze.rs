//! A grid of cells, from text.

use lesson::{Error, Result};

pub const WALL: u8 = b'#';
const MOST_CELLS: usize = 1 << 25;

/// A state is a cell, counted row after row.
#[derive(Clone)]
pub struct Maze {
    pub columns: usize,
    pub cells: Vec<u8>,
    pub start: usize,
}

impl Maze {
    /// Floor from which no goal can be reached becomes wall, since its value would fall for ever.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let all = Vec::from_iter((1..).zip(text.split(['\n', '\r']).map(str::trim_end)));
        let is_drawn = |(_, line): &(usize, &str)| !line.is_empty();
        let (Some(first), Some(last)) = (all.iter().position(is_drawn), all.iter().rposition(is_drawn)) else {
            return Err(Error::input("it is empty"));
        };
        let (columns, mut cells) = (all[first].1.chars().count(), Vec::new());
        for &(number, line) in &all[first..=last] {
            for (column, letter) in (1..).zip(line.chars()) {
                cells.push(match letter.to_ascii_uppercase() {
                    '.' | ' ' | 'F' => b'.',
                    known @ ('#' | 'S' | 'G' | 'H' | 'C') => known as u8,
                    _ => {
                        let known = "# wall, . floor, S start, G goal, H hole and C cliff";
                        return Err(Error::input(format!(
                            "line {number}, column {column} has {letter:?}; the cells are {known}"
                        )));
                    }
                });
            }
            if line.len() != columns {
                let (length, first) = (line.len(), first + 1);
                return Err(Error::input(format!(
                    "line {number} has {length} cells, and line {first} has {columns}; write the floor at a line's end as `.`"
                )));
            }
        }
        Self::new(columns, cells)
    }

    pub fn new(columns: usize, cells: Vec<u8>) -> Result<Self> {
        let all = |kind: u8| Vec::from_iter((0..cells.len()).filter(|&cell| cells[cell] == kind));
        let (mut frontier, starts) = (all(b'G'), all(b'S'));
        if cells.len() > MOST_CELLS {
            return Err(Error::input("it may have 2^25 cells at most"));
        } else if frontier.is_empty() {
            return Err(Error::input("it has no goal; mark one with G"));
        } else if starts.len() > 1 {
            return Err(Error::input(format!("it has {} cells marked S, and may have one start", starts.len())));
        }
        let mut maze = Self { columns, cells, start: 0 };
        let mut reached = vec![false; maze.cells.len()];
        while let Some(cell) = frontier.pop() {
            for next in [0, 1, 2, 3].map(|way| maze.neighbour(cell, way)) {
                if maze.is_floor(next) && !std::mem::replace(&mut reached[next], true) {
                    frontier.push(next);
                }
            }
        }
        let start = starts.first().copied().or_else(|| reached.iter().position(|&reached| reached));
        maze.start =
            start.filter(|&start| reached[start]).ok_or(Error::input("no path leads from its start to a goal"))?;
        for (cell, _) in maze.cells.iter_mut().zip(reached).filter(|(cell, reached)| **cell == b'.' && !reached) {
            *cell = WALL;
        }
        Ok(maze)
    }

    /// Whether an agent can stand there and go on.
    pub fn is_floor(&self, cell: usize) -> bool {
        !matches!(self.cells[cell], WALL | b'G' | b'H' | b'C')
    }

    /// Where a move left, down, right or up leads. At a wall or the edge, nowhere.
    pub fn neighbour(&self, cell: usize, way: usize) -> usize {
        let next = match way {
            0 => (!cell.is_multiple_of(self.columns)).then(|| cell - 1),
            1 => Some(cell + self.columns),
            2 => (!(cell + 1).is_multiple_of(self.columns)).then_some(cell + 1),
            _ => cell.checked_sub(self.columns),
        };
        next.filter(|&next| self.cells.get(next).is_some_and(|&kind| kind != WALL)).unwrap_or(cell)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_maze_is_the_same_however_it_was_saved_and_a_closed_room_becomes_wall() {
        for text in ["S.#.\n.G##", "\r\ns #. \r\nFg##\t\r\n\r\n", "..#.\r.G##\r"] {
            let maze = Maze::parse(text).unwrap();
            assert_eq!((maze.columns, maze.start, &maze.cells[1..]), (4, 0, &b".##.G##"[..]), "{text:?}");
        }
    }

    #[test]
    fn a_bad_maze_is_told_why() {
        for (text, cause) in [
            (" \n", "empty"),
            ("\nS..\n.G", "line 3 has 2 cells, and line 2 has 3"),
            ("S.\n\n.G", "line 2 has 0 cells"),
            ("S.\n..", "no goal"),
            ("S.\n█G", "line 2, column 1 has '█'"),
            ("SGS", "2 cells marked S"),
            ("S#G", "no path"),
            ("SHG", "no path"),
            ("G", "no path"),
        ] {
            let message = Maze::parse(text).err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
