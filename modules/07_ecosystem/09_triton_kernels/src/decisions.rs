//! Reads from a kernel's PTX what Triton chose, where CUDA C++ would have had us choose.

use crate::triton::Compiled;

/// A line for each decision, with the instruction that shows it.
pub fn read(Compiled { ptx, layouts, shared_bytes, .. }: &Compiled) -> String {
    // An instruction's name is the first word of a line, after any predicate.
    let statements: Vec<Vec<&str>> = ptx
        .lines()
        .map(|line| line.split([' ', '\t', ';']).filter(|word| !word.is_empty() && !word.starts_with('@')).collect())
        .collect();
    let all = |start: &'static str| {
        statements.iter().filter(move |words| words.first().is_some_and(|name| name.starts_with(start)))
    };
    let first = |start| all(start).next().map(|words| words[0]);
    let mut lines = Vec::new();

    if let Some(copy) = first("cp.async.bulk.tensor") {
        lines.push(format!("loads: the copy engine fetches whole tiles ({copy})"));
    } else if let Some(words) = all("cp.async.c").next() {
        let bytes = words
            .iter()
            .find_map(|word| usize::from_str_radix(word.strip_prefix("0x")?.trim_end_matches(','), 16).ok());
        lines.push(format!(
            "coalescing: a thread copies {} bytes at a time into shared memory ({})",
            bytes.unwrap_or(0),
            words[0]
        ));
    } else if let Some(load) = all("ld.global").map(|words| words[0]).max_by_key(|load| bytes_of(load)) {
        lines.push(format!("coalescing: a thread loads {} bytes at a time ({load})", bytes_of(load)));
    }
    let in_flight = all("cp.async.wait_group").filter_map(|words| words.get(1)?.parse::<usize>().ok()).max();
    if let Some(groups) = in_flight {
        lines.push(format!(
            "pipelining: {groups} groups of copies stay in flight while a tile is used (cp.async.wait_group {groups})"
        ));
    } else if let Some(wait) = first("mbarrier.try_wait") {
        lines
            .push(format!("pipelining: {} barriers say when tiles have landed ({wait})", all("mbarrier.init").count()));
    }
    // In PTX a swizzle is only a few `xor`s, or two bits of a descriptor, so its shape comes from the stage before.
    if let Some(bytes) = number_after(layouts, "swizzlingByteWidth = ").filter(|&bytes| bytes > 0) {
        lines.push(format!("swizzle: the hardware's own, over {bytes} bytes, in the descriptors that wgmma reads"));
    } else if let Some(phases) = number_after(layouts, "maxPhase = ").filter(|&phases| phases > 1) {
        lines.push(format!(
            "swizzle: rows of a tile take {phases} different orders ({} xor instructions)",
            all("xor.").count()
        ));
    }
    if let Some(product) = first("wgmma.mma_async").or(first("mma.sync")) {
        lines.push(format!("tensor cores: {product}"));
    }
    if let Some(shuffle) = first("shfl.sync.bfly") {
        lines.push(format!("reductions: {} shuffles ({shuffle})", all("shfl.sync.bfly").count()));
    }
    lines.push(format!("shared memory: {shared_bytes} bytes, and {} barriers", all("bar.sync").count()));
    lines.iter().map(|line| format!("  {line}\n")).collect()
}

/// 16 for `ld.global.v4.b32`.
fn bytes_of(load: &str) -> usize {
    number_after(load, ".v").unwrap_or(1) * number_after(load, ".b").unwrap_or(0) / 8
}

fn number_after(text: &str, words: &str) -> Option<usize> {
    text.split_once(words)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}
