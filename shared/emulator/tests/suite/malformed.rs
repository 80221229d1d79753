//! No text makes the emulator panic, hang or touch memory that is not its own.

use emulator::{Device, Launch, MemoryKind};

use crate::cases::{self, Noise};
use crate::settings;

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

fn load_error(text: &str) -> String {
    Device::new(settings(|_| ())).load(&[text]).unwrap_err().to_string()
}

/// Loads the text and, if that works, runs it. Returns whether it loaded.
fn survives(text: &str) -> bool {
    let mut device = Device::new(settings(|settings| (settings.budget, settings.memory) = (20_000, 1 << 24)));
    let Ok(module) = device.load(&[text]) else { return false };
    let buffer = device.allocate(1 << 16, MemoryKind::Device).unwrap();
    device.fill(buffer, &[3, 1, 4, 1], 1 << 14).unwrap();
    for kernel in module.kernels() {
        let arguments = [buffer.to_le_bytes(); 4].concat();
        let launch = Launch {
            grid: [1; 3],
            block: [64, 1, 1],
            dynamic_shared_bytes: 600,
            arguments: &arguments,
            cooperative: false,
        };
        let _ = device.launch(&kernel, &launch, &|_, _| ());
    }
    true
}

/// Changes one token, or one line.
fn mutate(text: &str, noise: &mut Noise) -> String {
    const ODD: [&str; 20] = [
        "0",
        "-1",
        "4294967295",
        "0x7fffffffffffffff",
        "1000000",
        "3",
        "64",
        "{",
        "}",
        "[",
        "%tid.x",
        "_",
        ".v4",
        ".u8",
        ".f64",
        ".pred",
        ".shared",
        ".local",
        "é",
        "",
    ];
    let mut below = |limit: usize| (noise.next() >> 32) as usize % limit;
    let mut pieces: Vec<&str> = match below(4) {
        0 => text.split_inclusive('\n').collect(),
        _ => {
            let mut starts: Vec<usize> =
                text.match_indices(['.', ' ', '\t', ',', ';', '+', ']', '[']).map(|(at, _)| at).collect();
            starts.extend(text.match_indices([' ', '\t', '+', '[']).map(|(at, _)| at + 1).chain([0, text.len()]));
            starts.sort_unstable();
            starts
                .windows(2)
                .map(|pair| &text[pair[0]..pair[1]])
                .filter(|piece| !piece.trim().is_empty() || piece.len() == 1)
                .collect()
        }
    };
    let (at, other) = (below(pieces.len()), below(pieces.len()));
    // A piece of the same kind is the likeliest to get past the parser.
    let first = pieces[at].chars().next();
    let alike = (other..pieces.len()).chain(0..other).find(|&i| pieces[i].chars().next() == first).unwrap_or(other);
    match below(8) {
        0 => _ = pieces.remove(at),
        1 => pieces.truncate(at),
        2 | 3 => pieces[at] = ODD[below(ODD.len())],
        4 => pieces.swap(at, other),
        _ => pieces[at] = pieces[alike],
    }
    pieces.concat()
}

#[test]
fn mutated_ptx_is_refused_or_runs() {
    let rounds = std::env::var("EMULATOR_MUTATIONS").map_or(60, |rounds| rounds.parse().unwrap());
    let mut sources = cases::kernels("programs.cu");
    sources.extend(cases::instructions().into_iter().step_by(8));
    let loaded = cases::each(&sources, |case| {
        let ptx = case.ptx();
        let code =
            ptx.lines().filter(|line| !line.trim_start().starts_with("//") && !line.trim_start().starts_with(".b8"));
        let ptx = code.collect::<Vec<_>>().join("\n");
        let mut noise = Noise(ptx.len() as u64);
        let rounds = if ptx.len() > 50_000 { rounds / 20 } else { rounds };
        (0..rounds).filter(|_| survives(&mutate(&ptx, &mut noise))).count()
    });
    assert!(loaded.iter().sum::<usize>() > 1000, "too few mutants got past the parser to test what lies behind it");
}

#[test]
fn random_text_is_refused() {
    let mut noise = Noise(1);
    for _ in 0..2000 {
        let bytes: Vec<u8> = (0..40).map(|_| (noise.next() >> 40) as u8 % 128).collect();
        assert!(!survives(&format!("{HEADER}.entry k() {{ {} ( }}", String::from_utf8_lossy(&bytes))));
    }
}

#[test]
fn an_error_names_the_cause_and_the_line() {
    let kernel =
        |body: &str| format!("{HEADER}.file 1 \"a.cu\"\n.entry k() {{ .reg .b32 %r<2>; .loc 1 9 1\n{body}\n}}");
    for (text, wanted) in [
        (
            kernel("wgmma.fence.sync.aligned;"),
            "PTX line 6: `wgmma.fence.sync.aligned` (from a.cu:9): it needs `.target sm_90` or later",
        ),
        (kernel("juggle.b32 %r0, %r1;"), "PTX line 6: `juggle.b32` (from a.cu:9): the emulator has no such"),
        (kernel("add.odd.s32 %r0, %r0, 1;"), "does not support `.odd`"),
        (kernel("add.s32 %r0, %r2, 1;"), "`%r2` is not defined"),
        (kernel("add.s64 %r0, %r0, 1;"), "`%r0` has the wrong type"),
        (kernel("add.s32 %r0, %r0;"), "too few operands"),
        (kernel("bra nowhere;"), "`nowhere` is not a label"),
        (kernel("tex.1d.v4.s32.s32 {%r0}, [t, {%r1}];"), "`tex`: the emulator has no textures"),
        (kernel(".shared .b8 s[49153]; mov.u32 %r0, s;"), "49153 bytes of static shared memory"),
        (kernel(&"{".repeat(100_000)), "nested too deeply"),
        (kernel(&format!("mov.u32 %r0, {}1;", "(".repeat(100_000))), "nested too deeply"),
        (format!("{HEADER}.global .b8 huge[60000000000];"), "out of memory"),
        (HEADER.replace("sm_80", "sm_90a"), "compile for compute_80"),
        ("\x7fELF".into(), "unexpected character"),
        (String::new(), "must start with a `.version`"),
    ] {
        assert!(load_error(&text).contains(wanted), "{}", load_error(&text));
    }
}
