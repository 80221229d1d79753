//! What a run found: the data behind the table, `--json` and `--plot`. Fields are added, never renamed or removed.

use serde::{Deserialize, Serialize};

pub use cuda_emu::explain::figures::rounded;
pub use cuda_emu::explain::{Counts, Estimate, Explanation, Line, Traffic};

pub use super::sweep::{Point, Sweep};

/// The value of [`Report::format`] that this version writes.
pub const FORMAT: u32 = 1;

/// One run of one lesson.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format: u32,
    /// The lesson's package name.
    pub lesson: String,
    /// What it ran on.
    pub device: Device,
    /// The seed of the random inputs.
    #[serde(default)]
    pub seed: u64,
    /// A row for each rung at each case, in the order in which they ran.
    pub results: Vec<Row>,
    /// What the lesson had to say besides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// With `--sweep`: each operation's ratios.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sweeps: Vec<Sweep>,
}

impl Report {
    /// A report with no results yet.
    pub fn new(lesson: impl Into<String>, device: Device) -> Self {
        Self { format: FORMAT, lesson: lesson.into(), device, ..Self::default() }
    }

    /// The names of its cases, in order.
    pub fn cases(&self) -> Vec<&str> {
        let mut cases = Vec::new();
        for row in &self.results {
            if !cases.contains(&row.case.as_str()) {
                cases.push(&row.case);
            }
        }
        cases
    }

    /// The rows of one case.
    pub fn rows(&self, case: &str) -> Vec<&Row> {
        self.results.iter().filter(|row| row.case == case).collect()
    }

    /// How many rows have this status.
    pub fn count(&self, status: Status) -> usize {
        self.results.iter().filter(|row| row.status == status).count()
    }

    /// 1 if a rung failed, 3 if none ran, else 0.
    pub fn exit_status(&self) -> u8 {
        match (self.count(Status::Fail), self.count(Status::Pass)) {
            (0, 0) => 3,
            (0, _) => 0,
            _ => 1,
        }
    }
}

/// A GPU or the emulator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// Real hardware: rows have times.
    Gpu,
    /// The PTX emulator: rows have counts.
    #[default]
    Emulator,
}

/// What a lesson ran on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Device {
    /// A GPU or the emulator.
    pub kind: DeviceKind,
    /// The name that the driver gives it.
    pub name: String,
    /// Why it was chosen.
    pub reason: String,
    /// The card that the emulator stands in for, such as "t4".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<String>,
    /// Such as "9.0".
    pub compute_capability: String,
    /// The newest CUDA that the driver supports, such as "13.0".
    pub driver: String,
    /// A GPU's memory bandwidth in GB/s, from its memory clock and bus width.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bandwidth: Option<f64>,
    /// A GPU's FP32 rate in TFLOP/s without tensor cores, from its clock and cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_fp32: Option<f64>,
}

impl Device {
    /// The card that the emulator stands in for, unless that is the default.
    pub(crate) fn other_card(&self) -> Option<&str> {
        self.card.as_deref().filter(|&card| card != cuda_emu::Card::A100.name)
    }

    /// Its name, and the card that it stands in for.
    #[doc(hidden)]
    pub fn title(&self) -> String {
        self.other_card().map_or_else(|| self.name.clone(), |card| format!("{} as {card}", self.name))
    }
}

/// How a rung fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It ran, and every check held.
    Pass,
    /// A wrong result, a fault, or a finding of the emulator.
    Fail,
    /// It did not run.
    #[default]
    Skipped,
}

/// One rung at one case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// The operation (if the lesson has several), the size, and the data (if it is named): `sort 1000 reversed`.
    pub case: String,
    /// The rung's name.
    pub rung: String,
    /// Whether it is there for the other rungs to be measured against.
    pub baseline: bool,
    /// How it fared.
    pub status: Status,
    /// Why it failed or was skipped. The first line is a summary.
    pub reason: Option<String>,
    /// The largest difference from the reference, as a share of the reference's largest magnitude.
    pub error: Option<f64>,
    /// The median time in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ms: Option<f64>,
    /// Work per second, in `unit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
    /// Such as "GB/s", "TFLOP/s" or "Gkeys/s".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Its speed over that of the case's first baseline that passed: above 1 is faster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vs_baseline: Option<f64>,
    /// The distance between the quartiles of the times, as a share of the median.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<f64>,
    /// How many times the median is taken from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<usize>,
    /// What the job takes, however it is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    /// On a GPU: the kernels that it launched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grids: Vec<Grid>,
    /// What the emulator counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// On the emulator: what it would take on a real card.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Projection>,
    /// The bugs that the emulator found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// What the emulator saw that works on today's GPUs but is not promised to. It fails nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Finding>,
    /// With `--explain`: what each source line costs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<Explanation>,
}

impl Row {
    /// A row with nothing measured.
    pub fn new(case: impl Into<String>, rung: impl Into<String>, status: Status) -> Self {
        Self { case: case.into(), rung: rung.into(), status, ..Self::default() }
    }
}

/// All of a rung's launches of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grid {
    /// Its name, without a template's arguments.
    pub kernel: String,
    /// How many there were.
    pub launches: u64,
    /// Their blocks, added up.
    pub blocks: u64,
    /// Their threads, added up.
    pub threads: u64,
}

/// A rung's estimate, at the size at which a GPU would time it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Projection {
    /// The time, and what bounds it.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// The case that it is for: the lesson's benchmark, unless the size was the user's.
    pub case: String,
    /// The work's rate at that time, in the unit of [`Work::unit`].
    pub estimated_rate: Option<f64>,
    /// The bytes that would move to and from DRAM.
    pub dram_bytes: f64,
    /// What the rung, as it is shipped, was measured to take at that case.
    pub recorded_ms: Option<f64>,
    /// The GPU that it took that on.
    pub recorded_on: Option<String>,
}

/// What a job takes, however it is done. It turns a time into a rate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Work {
    /// How many of `item` there are.
    pub amount: f64,
    /// "B", "FLOP", or a plural such as "keys".
    pub item: String,
    /// The least that must be read from and written to memory.
    pub bytes: f64,
}

impl Work {
    /// A job that is rated in GB/s: it must read and write this many bytes.
    pub fn bytes(bytes: usize) -> Self {
        Self::items(bytes, "B", bytes)
    }

    /// A job that is rated in TFLOP/s. A multiply-add counts as two.
    pub fn flops(flops: usize, bytes: usize) -> Self {
        Self::items(flops, "FLOP", bytes)
    }

    /// A job that is rated in billions of `items` a second: "keys" gives Gkeys/s.
    pub fn items(count: usize, items: &str, bytes: usize) -> Self {
        Self { amount: count as f64, item: items.to_owned(), bytes: bytes as f64 }
    }

    /// The unit of its rate.
    pub fn unit(&self) -> String {
        format!("{}{}/s", self.prefix().0, self.item)
    }

    /// A number of items a second, in [`unit`](Self::unit).
    pub(crate) fn in_unit(&self, per_second: f64) -> f64 {
        per_second / self.prefix().1
    }

    fn prefix(&self) -> (char, f64) {
        if self.item == "FLOP" { ('T', 1e12) } else { ('G', 1e9) }
    }
}

/// A bug that the emulator found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Such as "race" or "out of bounds".
    pub kind: String,
    /// The source lines involved, each as `file:line`.
    pub lines: Vec<String>,
    /// The whole report, with the threads, the lines' text and a hint.
    pub text: String,
}

/// Text from the lesson, a device `printf` or the compiler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// The case during which it was written.
    pub case: String,
    /// The rung that it is about, if it is about one.
    pub rung: Option<String>,
    /// The text, which may have many lines.
    pub text: String,
}
