//! Planted bugs are found on their lines, and correct kernels that look suspicious are left alone.

use crate::{assert_all, cases, rendered, run, settings};

#[test]
fn planted_bugs_are_found_and_correct_kernels_are_not_accused() {
    assert_all(&cases::kernels("faults.cu"), |case| {
        let ptx = case.ptx();
        let [one, four] = [1, 4].map(|threads| {
            let settings = settings(|settings| (settings.threads, settings.budget) = (threads, 1_000_000));
            run(settings, &ptx, &case.input, case.shape())
        });
        let (outcome, report) = (&one.0, rendered(&one.0));
        let is_fatal = outcome.findings.iter().any(|finding| finding.fatal);
        if outcome.findings != four.0.findings || (!is_fatal && (one.1 != four.1 || outcome.lines != four.0.lines)) {
            return Some(format!("one thread and four differ:\n{report}\n{}", rendered(&four.0)));
        }
        let Some(kind) = case.setting("fault") else { return Some(report).filter(|report| !report.is_empty()) };
        let is_marked = |line: u32| case.source.lines().nth(line as usize - 1).unwrap().ends_with("// fault");
        let is_found = outcome.findings.iter().any(|finding| {
            finding.kind.to_string().starts_with(&kind.replace('_', " "))
                && finding.sites.iter().all(|site| is_marked(site.location.source[0].line))
        });
        (!is_found).then(|| format!("no {kind} on the marked lines:\n{report}"))
    });
}

#[test]
fn a_report_names_both_sides_and_quotes_their_lines() {
    let source = "extern \"C\" __global__ void k(const unsigned* in, unsigned* out) {
        __shared__ unsigned tile[64];
        tile[threadIdx.x] = 7 + threadIdx.x;
        out[threadIdx.x] = tile[threadIdx.x % 32];
    }";
    let (outcome, _) = run(settings(|_| ()), &cases::compile(source), &[0], ([1; 3], [64, 1, 1], 0));
    let [finding] = &outcome.findings[..] else { panic!("{}", rendered(&outcome)) };
    let report = finding.render(&|line| source.lines().nth(line.line as usize - 1).map(String::from));
    for part in [
        "race in kernel `k`: nothing orders two warps of a block at offset 0 of the shared array `tile` (256 bytes)",
        "case.cu:3: block (0, 0, 0), thread (0, 0, 0) writes\n      tile[threadIdx.x] = 7 + threadIdx.x;",
        "case.cu:4: block (0, 0, 0), thread (32, 0, 0) reads\n      out[threadIdx.x] = tile[threadIdx.x % 32];",
        "hint: Put `__syncthreads()`",
    ] {
        assert!(report.contains(part), "{report}");
    }
    assert!(!finding.fatal);
}
