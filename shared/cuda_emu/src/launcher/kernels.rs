//! What each kernel cost over a whole run, for `--explain` and `--report`.

use std::path::Path;
use std::time::SystemTime;

use emulator::demangle;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::LaunchRecord;
use crate::explain::Costs;
use crate::explain::table::indent;

/// A library's kernel, such as CUTLASS's, has hundreds of lines, and a name that fills a screen.
const LINES_SHOWN: usize = 40;
const NAME_SHOWN: usize = 160;

/// The names given with `--kernel`. With none, every kernel is chosen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Filter(pub Vec<String>);

impl Filter {
    pub fn chooses(&self, kernel: &str) -> bool {
        let unspaced = |name: &str| name.replace(' ', "");
        let is_part = |part: &String| part == kernel || unspaced(&demangle(kernel)).contains(&unspaced(part));
        self.0.is_empty() || self.0.iter().any(is_part)
    }
}

/// A kernel's launches, added up. They are counted only if their costs are wanted.
#[derive(Serialize, Deserialize)]
pub(super) struct Tally {
    pub kernel: String,
    first_launch: SystemTime,
    launches: u64,
    /// The grid and the block, while all launches have had the same.
    shape: Option<[[u32; 3]; 2]>,
    costs: Costs,
}

impl Tally {
    pub fn new(kernel: &str) -> Self {
        Self {
            kernel: kernel.into(),
            first_launch: SystemTime::now(),
            launches: 0,
            shape: None,
            costs: Costs::default(),
        }
    }

    pub fn add(&mut self, record: &LaunchRecord) {
        self.count(record.launches, Some([record.grid, record.block]));
        self.costs.add(&record.outcome.lines, |line| &line.file, |_| false);
        if let Some(profile) = &record.outcome.profile {
            self.costs.add_estimate(&emulator::Estimate::of([profile]), record.launches, profile.card);
        }
    }

    fn count(&mut self, launches: u64, shape: Option<[[u32; 3]; 2]>) {
        self.shape = shape.filter(|_| self.launches == 0 || self.shape == shape);
        self.launches += launches;
    }

    /// The kernel's name as its source spells it, cut short if it is long.
    pub fn name(&self) -> String {
        let name = demangle(&self.kernel);
        name.char_indices().nth(NAME_SHOWN).map_or(name.clone(), |(end, _)| format!("{}...", &name[..end]))
    }

    pub fn to_json(&self) -> Value {
        let explanation = self.costs.explain().unwrap_or_default();
        json!({
            "kernel": self.kernel,
            "name": demangle(&self.kernel),
            "launches": self.launches,
            "lines": explanation.lines,
            "estimate": explanation.estimate,
            "summary": explanation.summary,
            "picture": explanation.picture,
        })
    }

    /// What a lesson shows for a rung.
    pub fn explain(&self) -> String {
        let size = |size: [u32; 3]| size.map(|extent| extent.to_string()).join("x").trim_end_matches("x1").to_owned();
        let shape =
            self.shape.map(|[grid, block]| format!(" with a grid of {} and a block of {}", size(grid), size(block)));
        let launches = if self.launches == 1 { "1 launch".into() } else { format!("{} launches", self.launches) };

        // A file goes by its own name, unless another has that too.
        let files = self.costs.files();
        let own_name = |file: &str| Path::new(file).file_name().map(|name| name.to_string_lossy().into_owned());
        let is_alone = |file: &str| files.iter().filter(|other| own_name(other) == own_name(file)).count() == 1;
        let mut costs = Costs::default();
        costs.merge(&self.costs, |file| own_name(file).filter(|_| is_alone(file)).unwrap_or(file.into()));
        let text = match costs.explain() {
            Some(explanation) => format!("{explanation:.LINES_SHOWN$}"),
            None => "A launch that ends in a fault is not counted.".into(),
        };
        format!("\n{}, {launches}{}:\n{}", self.name(), shape.unwrap_or_default(), indent(&text, "  "))
    }
}

/// One tally for each kernel, in the order of their first launches. Kernels of one name from different files, as the
/// tests of a project often have, stay apart.
pub(super) fn add_up(mut tallies: Vec<Tally>) -> Vec<Tally> {
    tallies.sort_by_key(|tally| tally.first_launch);
    let mut totals: Vec<Tally> = Vec::new();
    for tally in tallies {
        let is_same = |total: &&mut Tally| {
            let (own, other) = (total.costs.files(), tally.costs.files());
            own.is_subset(&other) || other.is_subset(&own)
        };
        match totals.iter_mut().filter(|total| total.kernel == tally.kernel).find(is_same) {
            Some(total) => {
                total.count(tally.launches, tally.shape);
                total.costs.merge(&tally.costs, str::to_owned);
            }
            None => totals.push(tally),
        }
    }
    totals
}
