//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_image_filters");

lesson::standard_tests!(BINARY);

type Picture = ([usize; 3], Vec<u8>);

/// Filters the pixels (255, 0, 7), (255, 128, 7) and (1, 0, 7), and gives the shape and samples of the saved image.
fn filter(arguments: &[&str], output: &str) -> (testing::Finished, Option<Picture>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.png"), include_bytes!("three_pixels.png")).unwrap();
    let files = ["--input", "image=in.png", "--output", output];
    let finished = testing::Finished::of(testing::command(BINARY).current_dir(&folder).args(arguments).args(files));
    let saved = formats::image::read(&folder.path().join(output)).ok();
    (finished, saved.map(|image| ([image.height, image.width, image.channels], image.samples)))
}

#[test]
fn grey_is_saved_as_a_png_of_one_channel() {
    let (finished, saved) = filter(&["--only", "grey"], "out.png");
    assert_eq!(saved, Some(([1, 3, 1], vec![77, 152, 1])), "{finished:#?}");
}

#[test]
fn a_box_blur_averages_and_repeats_the_edge() {
    let (finished, saved) = filter(&["--only", "box", "--size", "1x3x3x1"], "out.PNG");
    assert_eq!(saved, Some(([1, 3, 3], vec![255, 43, 7, 170, 43, 7, 86, 43, 7])), "{finished:#?}");
}

#[test]
fn a_gaussian_blur_follows_the_bell_curve() {
    // With σ = 1 the weights are 0.399 at the centre, then 0.242, 0.054 and 0.004.
    let (finished, saved) = filter(&["--only", "gaussian", "--size", "1x3x3x3"], "out.png");
    assert_eq!(saved, Some(([1, 3, 3], vec![240, 31, 7, 179, 51, 7, 77, 31, 7])), "{finished:#?}");
}

#[test]
fn what_cannot_be_done_is_refused() {
    filter(&["--only", "grey"], "out.jpg").0.assert_error(2, &["out.jpg", ".png or .npy"]);
    filter(&["--only", "box", "--size", "1x3x3x49"], "out.png").0.assert_error(2, &["48 at most"]);
    testing::run(BINARY, &["--size", "2x2x5"]).assert_error(2, &["4 at most"]);
}

#[test]
fn an_array_is_an_image_and_a_bad_output_is_refused_before_the_run() {
    let [image, grey] = ["array", "grey"].map(|name| format!("{}/filters_{name}.npy", env!("CARGO_TARGET_TMPDIR")));
    let array = testing::npy_bytes("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2)}", &[1, 3, 2, 4]);
    std::fs::write(&image, array).unwrap();
    let run = |output: &str| {
        testing::run(BINARY, &["--only", "grey", "--input", &format!("image={image}"), "--output", output])
    };
    run(&grey).assert_prints(0, &["2x2x1"]);
    assert!(std::fs::read(&grey).unwrap().ends_with(&[1, 2, 3, 4]));

    for (output, cause) in
        [("grey.jpg", "grey is saved as .png or .npy"), ("gray=a.png", "no output `gray`; the outputs are: grey")]
    {
        let refused = run(output);
        refused.assert_error(2, &[cause]);
        assert!(!refused.stdout.contains("pass"));
    }
}
