//! The reader against Pillow, whose answers make_images.py recorded, and against bad files.

use std::fs;
use std::path::{Path, PathBuf};

use formats::image;
use lesson::ErrorKind;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/images").join(name)
}

fn adler32(bytes: &[u8]) -> u32 {
    let (a, b) = bytes.iter().fold((1, 0), |(a, b), &byte| {
        let a = (a + u32::from(byte)) % 65521;
        (a, (b + a) % 65521)
    });
    b << 16 | a
}

fn crc32(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| crc >> 1 ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
}

fn read_bytes(bytes: &[u8]) -> lesson::Result<image::Image> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    image::read(file.path())
}

#[track_caller]
fn assert_refused(bytes: &[u8], phrase: &str) {
    let error = read_bytes(bytes).unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains(phrase), "{error}");
}

#[test]
fn every_kind_of_file_gives_pillows_samples() {
    let recorded = include_str!("pillow.txt");
    assert_eq!(recorded.lines().count(), sample("").read_dir().unwrap().count());
    for line in recorded.lines() {
        let name = line.split(' ').next().unwrap();
        let image::Image { height, width, channels, samples, .. } = image::read(&sample(name)).unwrap();
        assert_eq!(format!("{name} {height} {width} {channels} {}", adler32(&samples)), line);
        assert_eq!(image::shape(&sample(name)).unwrap(), [height, width, channels], "{name}");
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused() {
    for (side, phrase) in [(60_000_u16, "an image may have"), (10_000, "bytes cannot hold")] {
        let mut png = fs::read(sample("mode_rgb.png")).unwrap();
        png[16..24].copy_from_slice(&[u32::from(side).to_be_bytes(); 2].concat());
        let crc = crc32(&png[12..29]);
        png[29..33].copy_from_slice(&crc.to_be_bytes());
        assert_refused(&png, phrase);

        let mut jpeg = fs::read(sample("grey.jpg")).unwrap();
        let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        jpeg[frame + 5..frame + 9].copy_from_slice(&[side.to_be_bytes(); 2].concat());
        assert_refused(&jpeg, phrase);
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for name in ["mode_rgb.png", "chroma_420.jpg", "progressive.jpg"] {
        let bytes = fs::read(sample(name)).unwrap();
        for len in (4..bytes.len() - 20).step_by(7) {
            assert_refused(&bytes[..len], "ends before the image does");
        }
    }
}

#[test]
fn a_damaged_byte_gives_an_image_or_an_input_error() {
    for name in ["palette_alpha.png", "orientation_6.jpg"] {
        let bytes = fs::read(sample(name)).unwrap();
        let errors: Vec<_> = (0..bytes.len())
            .filter_map(|place| read_bytes(&[&bytes[..place], &[!bytes[place]], &bytes[place + 1..]].concat()).err())
            .collect();
        assert!(errors.iter().all(|error| error.kind() == ErrorKind::Input));
        assert!(errors.iter().any(|error| error.to_string().contains("it is a damaged")), "{name}");
    }
}

#[test]
fn what_is_no_image_is_refused() {
    assert_refused(b"", "it is empty");
    assert_refused(b"GIF89a", "neither a PNG nor a JPEG");
    assert!(image::shape(&sample("")).unwrap_err().to_string().ends_with("it is a folder"));
    assert!(image::shape(&sample("absent.png")).unwrap_err().to_string().contains("absent.png: No such file"));
}
