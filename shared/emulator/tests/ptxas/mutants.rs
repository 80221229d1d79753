//! Valid instructions of every family, and seeded changes to them.

use std::collections::{BTreeMap, BTreeSet};

/// The types that have a register in `DECLARATIONS`, which is named after its type.
const REGISTERS: &str = "pred b8 u8 s8 b16 u16 s16 f16 b32 u32 s32 f32 f16x2 b64 u64 s64 f64";

const OTHER_OPERANDS: &str = "0 1 7 32 300 -1 1.5 0f3F800000 0d3FF0000000000000 _ !%pred %tid.x %clock64 %v2b32 \
    %v4f32.y in_global in_shared [%u64] [%u32] [%f32] [64] [in_global] [in_shared] [in_const] {%b32} {%b32,%b32} \
    {%f32,%s32} {%b16,%b16} %pred|%pred %b32|%pred";

/// Modifiers that are likely to be mistaken for one another.
const KIN: [&str; 17] = [
    "pred b8 u8 s8 b16 u16 s16 f16 bf16 b32 u32 s32 f32 f16x2 bf16x2 tf32 b64 u64 s64 f64",
    "s4 u4 b1 s8 u8",
    "rn rz rm rp rna rni rzi rmi rpi approx full",
    "ftz sat relu satfinite NaN cc noftz",
    "lo hi wide",
    "eq ne lt le gt ge lo ls hi hs equ ltu geu num nan",
    "add min max inc dec and or xor exch cas popc",
    "global shared shared::cta shared::cluster local const param",
    "weak volatile relaxed acquire release acq_rel sc mmio",
    "cta gpu sys gl cluster",
    "ca cg cs lu cv wb wt nc L1::evict_first L2::64B L2::256B L2::cache_hint",
    "v2 v4 x1 x2 x4",
    "sync aligned uni arrive",
    "up down bfly idx all any ballot",
    "row col trans",
    "m8n8k4 m16n8k4 m16n8k8 m16n8k16 m16n8k32 m8n8k16 m16n16k16 m32n8k16 m16n16k8",
    "clamp wrap",
];

/// Each target, and the first of `VERSIONS` that has it.
const TARGETS: [(u32, usize); 8] = [(53, 0), (60, 0), (61, 0), (70, 0), (72, 1), (75, 3), (80, 6), (80, 6)];
const VERSIONS: [&str; 18] = [
    "6.0", "6.1", "6.2", "6.3", "6.4", "6.5", "7.0", "7.1", "7.2", "7.3", "7.4", "7.5", "7.6", "7.7", "7.8", "8.0",
    "8.2", "8.5",
];

/// All that stands before an instruction, on one line.
pub fn preamble(version: &str, target: u32) -> String {
    let registers: String = REGISTERS.split(' ').map(|ty| format!(".reg .{ty} %{ty}; ")).collect();
    format!(
        ".version {version} .target sm_{target} .address_size 64 \
         .global .b32 in_global[4]; .const .b32 in_const[4]; .shared .b32 in_shared[4]; \
         .func (.reg .b32 y) twice(.reg .b32 x) {{ add.s32 y, x, x; ret; }} \
         .entry k(.param .u64 in_param) {{ .local .b32 in_local[4]; .reg .v2 .b32 %v2b32; .reg .v4 .f32 %v4f32; \
         {registers} start: choices: .branchtargets start;"
    )
}

#[derive(Clone)]
pub struct Mutant {
    pub version: &'static str,
    pub target: u32,
    guard: String,
    /// The opcode, then the modifiers.
    words: Vec<String>,
    operands: Vec<String>,
}

impl Mutant {
    fn parse(line: &str) -> Self {
        let (guard, line) = if line.starts_with('@') { line.split_once(' ').unwrap() } else { ("", line) };
        let (name, operands) = line.split_once(' ').unwrap_or((line, ""));
        let mut depth = 0;
        let operands = operands.split(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        });
        let operands = operands.map(str::trim).filter(|operand| !operand.is_empty()).map(String::from).collect();
        Self {
            version: "9.0",
            target: 80,
            guard: guard.into(),
            words: name.split('.').map(String::from).collect(),
            operands,
        }
    }

    pub fn instruction(&self) -> String {
        format!("{} {} {};", self.guard, self.words.join("."), self.operands.join(", "))
    }

    /// A whole text around it.
    pub fn text(&self) -> String {
        format!("{}\n{}\n}}", preamble(self.version, self.target), self.instruction())
    }

    fn change(&mut self, random: &mut Random, family: &[Self]) {
        let (modifier, operand) = (1 + random.below(self.words.len() - 1), random.below(self.operands.len()));
        let (has_modifier, has_operand) = (self.words.len() > 1, !self.operands.is_empty());
        match random.below(16) {
            0..4 if has_modifier => {
                let old = self.words[modifier].clone();
                let kin = KIN.iter().find(|kin| kin.split(' ').any(|word| word == old));
                let new = random.word(kin.unwrap_or(&KIN[3]));
                // The registers follow a type, or they alone would nearly always be the cause of a refusal.
                if old != "pred" && KIN[0].split(' ').any(|ty| ty == new) {
                    self.operands.iter_mut().for_each(|each| *each = each.replace(&register(&old), &register(new)));
                }
                self.words[modifier] = new.into();
            }
            4 | 5 if has_modifier => _ = self.words.remove(modifier),
            6 => {
                let kin = *random.pick(&KIN);
                self.words.insert(modifier, random.word(kin).into());
            }
            7 => {
                let lent = &random.pick(family).words;
                self.words.insert(modifier, random.pick(&lent[usize::from(lent.len() > 1)..]).clone());
            }
            8 if has_modifier => {
                let moved = self.words.remove(modifier);
                self.words.insert(1 + random.below(self.words.len()), moved);
            }
            9 | 10 if has_operand => {
                let new = format!("%{}", random.word(REGISTERS));
                let old = &mut self.operands[operand];
                *old = if old.starts_with('{') {
                    format!("{{{}}}", vec![new; old.split(',').count()].join(", "))
                } else {
                    new
                };
            }
            11 if has_operand => self.operands[operand] = random.word(OTHER_OPERANDS).into(),
            12 if has_operand && random.below(2) == 0 => _ = self.operands.remove(operand),
            12 => self.operands.push(random.word("%b32 %pred 1").into()),
            _ => {
                let &(target, first) = random.pick(&TARGETS);
                (self.target, self.version) = (target, *random.pick(&VERSIONS[first..]));
            }
        }
    }
}

/// The register that holds a type. `nz32` is how `instructions.txt` writes a divisor.
fn register(ty: &str) -> String {
    match ty {
        "bf16" => "%b16".into(),
        "bf16x2" | "tf32" => "%b32".into(),
        _ => format!("%{}", ty.replace("nz", "b")),
    }
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit.max(1) as u64) as usize
    }

    fn pick<'t, T>(&mut self, items: &'t [T]) -> &'t T {
        &items[self.below(items.len())]
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick::<&str>(&words.split(' ').collect::<Vec<_>>())
    }
}

/// The instructions that mutants start from.
pub fn originals() -> Vec<Mutant> {
    let computed = include_str!("../cases/instructions.txt").lines().map(|line| {
        let mut words: Vec<_> = line.split(' ').filter(|word| !word.starts_with('~')).collect();
        let name = words.remove(1);
        let operand = |word: &&str| if word.starts_with(char::is_numeric) { word.to_string() } else { register(word) };
        Mutant::parse(&format!("{name} {}", words.iter().map(operand).collect::<Vec<_>>().join(", ")))
    });
    include_str!("../cases/valid.txt").lines().map(Mutant::parse).chain(computed).collect()
}

/// `count` different mutants, each one to three changes away from an original.
pub fn mutants(seed: u64, count: usize) -> Vec<Mutant> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    originals().into_iter().for_each(|original| families.entry(original.words[0].clone()).or_default().push(original));
    // A large family is drawn more often than a small one, but not in proportion.
    let families: Vec<_> = families.values().flat_map(|family| vec![family; family.len().isqrt()]).collect();
    let (mut random, mut seen, mut mutants) = (Random(seed), BTreeSet::new(), Vec::new());
    while mutants.len() < count {
        let family = *random.pick(&families);
        let mut mutant = random.pick(family).clone();
        for _ in 0..*random.pick(&[1, 1, 1, 2, 2, 3]) {
            mutant.change(&mut random, family);
        }
        if seen.insert((mutant.version, mutant.target, mutant.instruction())) {
            mutants.push(mutant);
        }
    }
    mutants
}
