//! The cases in `tests/cases`: each is one launch of `k(const unsigned* in, unsigned* out)`.
//! `examples/record.rs` runs the same cases on a GPU.

use std::fmt::Write;

use toolkit::{Image, Source, Target, Toolkit};

pub const OUT_BYTES: usize = 16384;
const IN_WORDS: usize = 16384;
const LANES: usize = 512;

pub struct Case {
    pub name: String,
    /// PTX, or CUDA C++.
    pub source: String,
    pub input: Vec<u8>,
    settings: Vec<(String, String)>,
}

pub struct Noise(pub u64);

impl Noise {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 ^ self.0 >> 29
    }
}

pub fn read(file: &str) -> String {
    let folder = std::env::var("EMULATOR_CASES").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases").into());
    std::fs::read_to_string(format!("{folder}/{file}")).unwrap()
}

pub fn compile(text: &str) -> String {
    let source = Source::new("case.cu", text).flag("--device-int128");
    match Toolkit::for_target(Target::Emulator)
        .unwrap()
        .compile(&source)
        .unwrap_or_else(|error| panic!("{error}"))
        .image
    {
        Image::Ptx(ptx) => ptx,
        _ => panic!("the emulator's target is PTX"),
    }
}

/// Each case starts at a line `//# NAME KEY=VALUE...`, and shares what stands before the first.
pub fn kernels(file: &str) -> Vec<Case> {
    let text = read(file);
    let mut noise = Noise(7);
    let input: Vec<u8> = (0..IN_WORDS).flat_map(|_| ((noise.next() >> 20) as u32).to_le_bytes()).collect();
    let mut parts = text.split("//# ");
    let common = parts.next().unwrap();
    let case = |part: &str| {
        let (heading, code) = part.split_once('\n').unwrap();
        let mut words = heading.split_whitespace();
        let name = words.next().unwrap().into();
        let settings = words.map(|word| word.split_once('=').unwrap()).map(|(key, value)| (key.into(), value.into()));
        Case { name, source: format!("{common}{code}"), input: input.clone(), settings: settings.collect() }
    };
    parts.map(case).collect()
}

/// Each line is `RESULT OPCODE OPERAND... [~TOLERANCE]`, where an operand is a type or a constant.
pub fn instructions() -> Vec<Case> {
    read("instructions.txt").lines().map(instruction).collect()
}

fn instruction(line: &str) -> Case {
    let (form, tolerance) = line.split_once(" ~").unwrap_or((line, "0"));
    let [result, opcode, operands @ ..] = &form.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
    let (mut body, mut names, mut input) = (String::new(), Vec::new(), Vec::new());
    for &operand in operands {
        if operand.starts_with(char::is_numeric) {
            names.push(operand.to_string());
            continue;
        }
        let (position, bits) = (input.len() / (8 * LANES), width(operand).max(16));
        names.push(format!("%x{bits}_{position}"));
        writeln!(body, "ld.global.b{bits} %x{bits}_{position}, [%in + {}];", input.len()).unwrap();
        input.extend(values(operand, position, 0).into_iter().flat_map(u64::to_le_bytes));
    }
    let (bits, names) = (width(result).max(16), names.join(", "));
    match *result {
        "pred" => writeln!(body, "{opcode} %p, {names}; selp.b32 %x32_4, 1, 0, %p;").unwrap(),
        _ => writeln!(body, "{opcode} %x{bits}_4, {names};").unwrap(),
    }
    let source = format!(
        ".version 8.5\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 in, .param .u64 out) {{
        .reg .b16 %x16_<5>; .reg .b32 %x32_<5>, %thread; .reg .b64 %x64_<5>, %in, %out; .reg .pred %p;
        mov.u32 %thread, %tid.x; ld.param.u64 %in, [in]; ld.param.u64 %out, [out];
        mad.wide.u32 %in, %thread, 8, %in; mad.wide.u32 %out, %thread, 8, %out;
        {body} st.global.b{bits} [%out], %x{bits}_4; ret; }}"
    );
    let settings = [("block", "[512,1,1]"), ("result", result.trim_end_matches("x2")), ("tolerance", tolerance)];
    Case { name: line.into(), source, input, settings: settings.map(|(key, value)| (key.into(), value.into())).into() }
}

fn width(ty: &str) -> u32 {
    if ty.ends_with("x2") || ty == "pred" { 32 } else { ty.trim_start_matches(char::is_alphabetic).parse().unwrap() }
}

fn encode(ty: &str, value: f64) -> u64 {
    match ty {
        "f16" => half::f16::from_f64_const(value).to_bits().into(),
        "bf16" => ((value as f32).to_bits() >> 16).into(),
        "f32" => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// One operand for each lane. In the first half, the operands run through all pairs of 16 hard values.
fn values(ty: &str, position: usize, seed: u64) -> Vec<u64> {
    if let Some(half) = ty.strip_suffix("x2") {
        let high = values(half, position, 99).into_iter().rev();
        return values(half, position, 0).into_iter().zip(high).map(|(low, high)| high << 16 | low).collect();
    }
    let (mut noise, top) = (Noise(position as u64 + seed + 1), 1u64 << (width(ty) - 1));
    let all = top | (top - 1);
    let mut pool: Vec<u64> = if ty.contains('f') {
        let infinity = encode(ty, f64::INFINITY);
        let plain =
            [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, -2.5, 1.0 / 3.0, 40000.0, f64::NEG_INFINITY].map(|x| encode(ty, x));
        let special = [infinity, top - 1, 3, infinity - 1, 1 << infinity.trailing_zeros()];
        let random = (0..256).map(|_| {
            let fraction = noise.next() as f64 / 2f64.powi(63) - 1.0;
            encode(ty, fraction * 2f64.powi((noise.next() % 20) as i32 - 10))
        });
        plain.into_iter().chain(special).chain(random).collect()
    } else {
        let hard = [0, 1, 2, 3, 7, 31, 32, 33, 64, 255, all, all - 1, top, top - 1, top + 1, top / 3];
        let random = (0..256).map(|i| (noise.next() >> if i % 2 == 1 { noise.next() % 64 } else { 0 }) & all);
        hard.into_iter().chain(random).collect()
    };
    if ty.starts_with("nz") {
        // A divisor that is neither 0 nor −1.
        pool.iter_mut().filter(|value| [0, all].contains(value)).for_each(|value| *value = 5);
    }
    let pick = |lane: usize| [lane % 16, lane / 16, lane * 7 + lane / 16, lane * 5 + lane / 16 * 3][position] % 16;
    (0..256).map(|lane| pool[pick(lane)]).chain(pool[16..].iter().copied()).collect()
}

impl Case {
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn numbers(&self, key: &str) -> Option<Vec<u32>> {
        Some(self.setting(key)?.trim_matches(['[', ']']).split(',').map(|number| number.parse().unwrap()).collect())
    }

    /// The grid, the block, and the dynamic shared memory.
    pub fn shape(&self) -> ([u32; 3], [u32; 3], u32) {
        let three = |key, default| self.numbers(key).map_or(default, |numbers| numbers.try_into().unwrap());
        (three("grid", [1; 3]), three("block", [128, 1, 1]), self.numbers("shared").map_or(0, |bytes| bytes[0]))
    }

    pub fn ptx(&self) -> String {
        if self.source.starts_with(".version") { self.source.clone() } else { compile(&self.source) }
    }

    pub fn tolerance(&self) -> f64 {
        self.setting("tolerance").map_or(0.0, |tolerance| tolerance.parse().unwrap())
    }

    /// The output as floats, if it is floats.
    pub fn floats(&self, output: &[u8]) -> Option<Vec<f64>> {
        let ty = self.setting("result").filter(|ty| ty.contains('f'))?;
        let decode = |bytes: &[u8]| match ty {
            "f16" => half::f16::from_le_bytes(bytes.try_into().unwrap()).to_f64(),
            "bf16" => half::bf16::from_le_bytes(bytes.try_into().unwrap()).to_f64(),
            "f32" => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
            _ => f64::from_le_bytes(bytes.try_into().unwrap()),
        };
        Some(output.chunks(width(ty) as usize / 8).map(decode).collect())
    }

    /// What is kept of an output: a hash in which all NaNs are alike or, where there is a tolerance, each nonzero
    /// value with its index.
    pub fn summary(&self, output: &[u8]) -> String {
        let bytes: Vec<u8> = match self.floats(output) {
            Some(values) if self.tolerance() > 0.0 => {
                let digits = 2 - self.tolerance().log10().floor() as i32;
                let nonzero = values.iter().enumerate().filter(|(_, value)| **value != 0.0);
                return nonzero
                    .map(|(at, value)| format!("{at}:{value:.*e}", digits as usize))
                    .collect::<Vec<_>>()
                    .join(" ");
            }
            Some(values) => values.iter().flat_map(|x| if x.is_nan() { [0xff; 8] } else { x.to_le_bytes() }).collect(),
            None => output.into(),
        };
        let fnv = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, fnv))
    }
}

/// Applies `work` to every case, on all cores.
pub fn each<T: Send>(cases: &[Case], work: impl Fn(&Case) -> T + Sync) -> Vec<T> {
    let share = cases.len().div_ceil(std::thread::available_parallelism().unwrap().get());
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            cases.chunks(share).map(|part| scope.spawn(|| part.iter().map(&work).collect::<Vec<_>>())).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}
