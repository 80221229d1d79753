//! Runs the lesson on the emulator, as a user would. The files and options that all the digits' lessons share are tried here.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use digits::testing::{FILES, idx, report, run, write_stripes};
use flate2::write::GzEncoder;
use lesson::testing::{self, Finished};
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_mnist_mlp");
const SMALL: &str = "train --data . --hidden 16 --batch 16 --epochs 2";

lesson::standard_tests!(BINARY);

#[test]
fn a_gradient_that_passes_a_closed_relu_is_caught() {
    let kernel = lesson::edited_kernel!("1_own_kernels.cu", "> 0 ? sum : 0", ">= 0 ? sum : 0");
    let reason = testing::caught(BINARY, &["--only", "own_kernels", "--size", "4x8x1"], &kernel);
    assert!(reason.contains("the gradient of hidden.weight is out"), "{reason}");
}

fn last_loss(report: &Value) -> f64 {
    report["epochs"][1]["loss"].as_f64().unwrap()
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(bytes).and_then(|()| packer.finish()).unwrap()
}

#[test]
fn it_learns_saves_and_loads_and_any_usual_copy_of_the_files_is_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_stripes(folder, [131, 37]);
    let own = report(BINARY, folder, &format!("{SMALL} --output w.safetensors --plot curves.svg"));
    assert_eq!((&own["test_accuracy"], &own["test_images"]), (&1.0.into(), &37.into()));
    assert!(fs::read_to_string(folder.join("curves.svg")).unwrap().contains("own_kernels: errors"));
    let on_library = report(BINARY, folder, &format!("{SMALL} --library"));
    assert!((last_loss(&on_library) / last_loss(&own) - 1.0).abs() < 1e-3);
    assert_ne!(last_loss(&report(BINARY, folder, &format!("{SMALL} --seed 1"))), last_loss(&own));

    let tested = |options: &str| {
        report(BINARY, folder, &format!("train --data . --hidden 16 --epochs 0{options}"))["test_accuracy"].as_f64()
    };
    assert!(tested("") < Some(0.5) && tested(" --model w.safetensors") == Some(1.0));
    run(BINARY, folder, "train --data . --model w.safetensors").assert_error(2, &["hidden.weight", "[784, 16]"]);
    let saved = fs::read(folder.join("w.safetensors")).unwrap();
    run(BINARY, folder, &format!("{SMALL} --output w.safetensors --lr 1e30"))
        .assert_error(1, &["lower --learning-rate"]);
    assert_eq!(fs::read(folder.join("w.safetensors")).unwrap(), saved);

    // Packed; with a dot; both; and unpacked by a browser that kept the name.
    let copies = [("-idx", ".gz", true), (".idx", "", false), (".idx", ".gz", true), ("-idx", ".gz", false)];
    for (name, (before_idx, ending, is_packed)) in FILES.into_iter().zip(copies) {
        let bytes = fs::read(folder.join(name)).unwrap();
        fs::remove_file(folder.join(name)).unwrap();
        fs::write(
            folder.join(name.replace("-idx", before_idx) + ending),
            if is_packed { packed(&bytes) } else { bytes },
        )
        .unwrap();
    }
    assert_eq!(last_loss(&report(BINARY, folder, SMALL)), last_loss(&own));
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let (folder, images) = (tempfile::tempdir().unwrap(), idx(&[3, 28, 28], &[7; 3 * 784]));
    for (file, contents, phrase) in [
        (0, images[..999].to_vec(), "is truncated: its header promises 2352 bytes of images, and it has 983"),
        (0, packed(&images)[..20].to_vec(), "is truncated or damaged"),
        (0, images[..9].to_vec(), "is truncated inside its header"),
        (0, idx(&[u32::MAX as usize; 3], &[]), "is truncated"),
        (2, idx(&[3, 2, 2], &[0; 12]), "has images of 2 × 2 pixels"),
        (2, b"<html>Not found</html>".to_vec(), "is not an IDX file"),
        (1, images.clone(), "has 3 dimensions, and labels have 1"),
        (1, idx(&[2], &[0, 1]), "has 2 labels, and ./train-images-idx3-ubyte has 3 images"),
        (3, idx(&[3], &[0, 10, 1]), "gives image 1 the label 10"),
    ] {
        write_stripes(folder.path(), [3, 3]);
        fs::write(folder.path().join(FILES[file]), contents).unwrap();
        run(BINARY, folder.path(), SMALL).assert_error(2, &[&format!("{} {phrase}", FILES[file])]);
    }
    fs::remove_file(folder.path().join(FILES[3])).unwrap();
    run(BINARY, folder.path(), SMALL).assert_error(2, &["has no t10k-labels-idx1-ubyte"]);
    run(BINARY, folder.path(), "train --data absent").assert_error(2, &["there is no folder absent"]);
}

/// Serves the files of a folder on this machine, and returns its address.
fn mirror_of(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let request: Vec<String> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let file = fs::read(folder.join(request[0].split(['/', ' ']).nth(2).unwrap()));
            let (status, body) = file.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            client.write_all(&[head.as_bytes(), &body].concat()).unwrap();
        }
    });
    address
}

/// Trains with no `--data`. The cache is the user's own, with its compiler, but for the data sets.
fn fetching(cache: &Path, mirror: &str, options: &str) -> Finished {
    for entry in fs::read_dir(toolkit::cache_folder().unwrap())
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name() != "data")
    {
        let _ = std::os::unix::fs::symlink(entry.path(), cache.join(entry.file_name()));
    }
    let mut command = testing::command(BINARY);
    command.args(["train", "--mirror", mirror]).args(options.split(' ')).env("CUDA_KERNELS_CACHE", cache);
    Finished::of(command.env("CUDA_KERNELS_OFFLINE", "0").env("no_proxy", "127.0.0.1").env("NO_PROXY", "127.0.0.1"))
}

#[test]
fn a_download_that_fails_or_is_not_the_known_file_is_not_kept() {
    let (served, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mirror = mirror_of(served.path().into());
    fetching(cache.path(), &mirror, "--epochs 0").assert_error(3, &["cannot download", "404", "--data"]);
    fs::write(served.path().join(format!("{}.gz", FILES[0])), packed(&idx(&[1, 28, 28], &[0; 784]))).unwrap();
    fetching(cache.path(), &mirror, "--epochs 0").assert_error(3, &["is not the known file of mnist"]);
    assert!(!cache.path().join("data").exists());
}

#[test]
#[ignore = "needs Debian's dataset-fashion-mnist; .ci/run installs it"]
fn fashion_mnist_is_fetched_once_and_learned() {
    let (cache, mirror) = (tempfile::tempdir().unwrap(), mirror_of("/usr/share/datasets/fashion-mnist".into()));
    let downloads = |finished: &Finished| finished.stderr.matches("Downloading").count();
    let first = fetching(
        cache.path(),
        &mirror,
        "--dataset fashion-mnist --limit 6000 --hidden 32 --batch 32 --lr 0.03 --epochs 1 --json",
    );
    assert_eq!((first.status, downloads(&first)), (Some(0), 4), "{first:#?}");
    let accuracy = serde_json::from_str::<Value>(&first.stdout).unwrap()["test_accuracy"].as_f64();
    assert!(accuracy > Some(0.72), "{accuracy:?}");

    fs::write(cache.path().join("data/fashion-mnist").join(format!("{}.gz", FILES[3])), "damaged").unwrap();
    let second = fetching(cache.path(), &mirror, "--dataset fashion-mnist --limit 12 --epochs 0");
    assert_eq!((second.status, downloads(&second)), (Some(0), 1), "{second:#?}");
}
