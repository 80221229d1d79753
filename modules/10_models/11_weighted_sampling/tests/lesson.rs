//! Runs the lesson on the emulator, as a user would.

use digits::testing::{report, write_stripes};
use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_weighted_sampling");

lesson::standard_tests!(BINARY);

#[test]
fn biased_samplers_fail_the_chi_squared_test() {
    for (rung, kernel) in [
        ("proportional/alias", edited_kernel!("3_alias.cu", "bits.z < bucket.own", "bits.z / 2 < bucket.own")),
        (
            "proportional/prefix_search",
            edited_kernel!("2_prefix_search.cu", "sums[items - 1]", "sums[items - 1] / 100 * 97"),
        ),
        (
            "distinct/sort_all",
            edited_kernel!("4_sort_all.cu", "arrival(weights[i],", "arrival(sqrtf(fabsf(weights[i])),"),
        ),
    ] {
        let reason = testing::caught(BINARY, &["--only", rung, "--size", "20000x10000"], &kernel);
        assert!(reason.contains("biased") && reason.contains("χ²"), "{reason}");
    }
}

#[test]
fn a_part_of_the_weights_is_enough_to_learn_and_the_rest_stay() {
    let folder = tempfile::tempdir().unwrap();
    write_stripes(folder.path(), [43, 20]);
    let train = |options: &str| report(BINARY, folder.path(), &format!("train --data . --batch 20 {options}"));
    let learned = train("--epochs 3 --share 0.1 --lr 0.2 --output after.safetensors");
    let last_loss = |own: &serde_json::Value| own["epochs"][2]["loss"].as_f64().unwrap();
    assert!(
        [&learned, &learned["uniformly"]].iter().all(|own| own["test_accuracy"].as_f64() >= Some(0.9)),
        "{learned}"
    );
    assert!(
        last_loss(&learned["all"]) < last_loss(&learned) && last_loss(&learned) != last_loss(&learned["uniformly"])
    );

    train("--epochs 0 --limit 1 --output before.safetensors");
    let [before, after] = ["before", "after"].map(|name| {
        let file = tensors::Weights::open(&[folder.path().join(format!("{name}.safetensors"))]).unwrap();
        file.floats::<f32>("hidden.weight", &[784, 128]).unwrap()
    });
    let changed =
        Vec::from_iter(before.iter().zip(&after).filter(|(before, after)| before != after).map(|pair| pair.0.abs()));
    let mean = |sizes: &[f32]| sizes.iter().map(|size| size.abs()).sum::<f32>() / sizes.len() as f32;
    assert!((0.25..0.47).contains(&(changed.len() as f32 / before.len() as f32)), "{} changed", changed.len());
    assert!(mean(&changed) > 1.15 * mean(&before));
}
