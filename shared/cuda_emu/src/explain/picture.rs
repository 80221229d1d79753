//! Draws which lane of a warp touches which sector or bank.

use std::fmt::Write;

use emulator::WarpAccess;

const SECTOR_BYTES: u64 = 32;
const BANKS: u64 = 32;
const WORD_BYTES: u64 = 4;
const SECTORS_DRAWN: usize = 4;

type Lanes = [Option<u64>; 32];

pub(super) fn sectors(access: &WarpAccess) -> String {
    caption(access, "sector") + &draw_sectors(&access.addresses, access.width.into())
}

pub(super) fn banks(access: &WarpAccess) -> String {
    caption(access, "wavefront") + &draw_banks(&access.addresses, access.width.into())
}

fn caption(WarpAccess { is_load, width, transactions, ideal, .. }: &WarpAccess, unit: &str) -> String {
    let (verb, plural) = (if *is_load { "reads" } else { "writes" }, if *transactions == 1 { "" } else { "s" });
    format!("One warp {verb} {width} bytes a lane there, in {transactions} {unit}{plural} (ideal: {ideal}).\n")
}

fn row(label: &str, cell: impl Fn(usize) -> Option<u64>) -> String {
    let cells = (0..32).map(|lane| format!("{:>3}", cell(lane).map_or("-".to_owned(), |value| value.to_string())));
    format!("{label:6}{}", cells.collect::<String>())
}

/// The distinct values, in order of appearance.
fn distinct(values: impl Iterator<Item = u64>) -> Vec<u64> {
    values.fold(Vec::new(), |mut seen, value| {
        if !seen.contains(&value) {
            seen.push(value);
        }
        seen
    })
}

fn draw_sectors(lanes: &Lanes, width: u64) -> String {
    let sectors = distinct(lanes.iter().flatten().map(|address| address / SECTOR_BYTES));
    let number = |address: u64| sectors.iter().position(|&sector| sector == address / SECTOR_BYTES).map(|n| n as u64);
    let mut picture = row("lane", |lane| Some(lane as u64)) + "\n" + &row("sector", |lane| number(lanes[lane]?));
    for (index, sector) in sectors.iter().enumerate().take(SECTORS_DRAWN) {
        let used = |byte: u64| lanes.iter().flatten().any(|&address| (address..address + width).contains(&byte));
        let bytes: String =
            (0..SECTOR_BYTES).map(|i| if used(sector * SECTOR_BYTES + i) { '#' } else { '.' }).collect();
        let offset = sector.wrapping_sub(sectors[0]).wrapping_mul(SECTOR_BYTES) as i64;
        let _ = write!(
            picture,
            "\nsector {index} [{bytes}] {:2} of 32 bytes used, at byte {offset:+}",
            bytes.matches('#').count()
        );
    }
    if sectors.len() > SECTORS_DRAWN {
        let _ = write!(picture, "\nand {} more", sectors.len() - SECTORS_DRAWN);
    }
    picture
}

fn draw_banks(lanes: &Lanes, width: u64) -> String {
    // Wide accesses are served half or a quarter of a warp at a time, and lanes conflict only within such a group.
    let group = (BANKS * WORD_BYTES / width.max(WORD_BYTES)).max(1) as usize;
    let word = |lane: usize| Some(lanes[lane]? / WORD_BYTES);
    let turn = |lane: usize| {
        let (own, first) = (word(lane)?, lane / group * group);
        let rivals = distinct((first..=lane).filter_map(word).filter(|other| other % BANKS == own % BANKS));
        rivals.iter().position(|&other| other == own).map(|place| place as u64 + 1)
    };
    let rows =
        [row("lane", |lane| Some(lane as u64)), row("bank", |lane| Some(word(lane)? % BANKS)), row("word", turn)];
    let mut picture = rows.join("\n") + "\n`word` numbers the different words wanted from one bank: each takes a turn.";
    if group < 32 {
        let _ = write!(picture, " A lane spans {} banks, and {group} lanes are served at a time.", width / WORD_BYTES);
    }
    picture
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(stride: u64) -> Lanes {
        std::array::from_fn(|lane| (lane != 3).then_some(4096 + lane as u64 * stride))
    }

    #[test]
    fn a_stride_shows_as_sectors_partly_used() {
        let picture = draw_sectors(&strided(16), 4);
        assert!(picture.contains("\nsector  0  0  1  -  2  2  3"), "{picture}");
        assert!(
            picture.contains("sector 1 [####............................]  4 of 32 bytes used, at byte +32"),
            "{picture}"
        );
        assert!(picture.ends_with("and 12 more"), "{picture}");
    }

    #[test]
    fn lanes_take_turns_only_on_different_words_of_a_bank() {
        let words = |stride, width| draw_banks(&strided(stride), width).lines().nth(2).unwrap()[..33].to_owned();
        assert_eq!(words(128, 4), "word    1  2  3  -  4  5  6  7  8");
        assert_eq!([words(0, 4), words(132, 4), words(16, 16)], ["word    1  1  1  -  1  1  1  1  1"; 3]);
    }
}
