//! The estimates meet the limits that the README works out by hand.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_roofline");

lesson::standard_tests!(BINARY);

#[test]
fn each_case_is_held_back_by_the_roof_that_the_readme_names() {
    let report = testing::assert_passes(BINARY, &[]);
    for (case, rung, bound, least_ms) in [
        ("light", "four_each", "dram", 0.160),
        ("heavy", "four_each", "fp32", 1.03),
        ("heavy", "missing_f", "special", 16.4),
    ] {
        let row = report.results.iter().find(|row| row.case.starts_with(case) && row.rung == rung).unwrap();
        let estimate = &row.estimate.as_ref().unwrap().estimate;
        let binding = estimate.limits[bound];
        assert!((least_ms..1.25 * least_ms).contains(&binding), "{case} {rung}: {estimate:?}");
        assert!((binding..1.4 * binding).contains(&estimate.estimated_ms), "{case} {rung}: {estimate:?}");
    }
}
