//! The emulator against a GPU's recorded behaviour, against planted bugs, and against random input.

mod cases;
mod conformance;
mod device;
mod faults;
mod malformed;
mod races;

use emulator::{Device, Launch, MemoryKind, Outcome, Settings};

/// Runs the kernel `k(in, out)` of `ptx`, and returns what it left in `out`.
fn run(
    settings: Settings,
    ptx: &str,
    input: &[u8],
    (grid, block, shared): ([u32; 3], [u32; 3], u32),
) -> (Outcome, Vec<u8>) {
    let mut device = Device::new(settings);
    let kernel = device.load(&[ptx]).unwrap_or_else(|error| panic!("{error}")).kernel("k").unwrap();
    let mut output = vec![0; cases::OUT_BYTES];
    let buffers = [input, &output].map(|bytes| {
        let address = device.allocate(bytes.len(), MemoryKind::Device).unwrap();
        device.write(address, bytes).unwrap();
        address
    });
    let arguments = buffers.map(u64::to_le_bytes).concat();
    let launch =
        Launch { grid, block, dynamic_shared_bytes: shared as usize, arguments: &arguments, cooperative: true };
    let outcome = device.launch(&kernel, &launch, &|_, _| ()).unwrap();
    device.read(buffers[1], &mut output).unwrap();
    (outcome, output)
}

fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

fn rendered(outcome: &Outcome) -> String {
    outcome.findings.iter().map(|finding| finding.render(&|_| None)).collect()
}

/// Fails with every problem that `judge` finds.
fn assert_all(cases: &[cases::Case], judge: impl Fn(&cases::Case) -> Option<String> + Sync) {
    assert!(!cases.is_empty());
    let problems = cases::each(cases, |case| judge(case).map(|problem| format!("{}: {problem}\n", case.name)));
    let problems: String = problems.into_iter().flatten().collect();
    assert!(problems.is_empty(), "{problems}");
}
