//! The command line that every lesson has.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use cuda_emu::Card;
use lexopt::Arg::{Long, Short};
use lexopt::ValueExt;

use crate::{Error, Result};

pub(crate) const DEVICE_VARIABLE: &str = "CUDA_KERNELS_DEVICE";

pub(crate) const HELP: &str = "\
Options:
  --device auto|gpu|emulator  where to run; auto takes a GPU if one works (also CUDA_KERNELS_DEVICE)
  --card NAME                 run on the emulator as a gtx1080, t4, a100, rtx4090, h100 or h200 (also CUDA_EMU_CARD)
  --size SIZE                 one size, such as 512x384; a single number fills every dimension
  --edges                     the lesson's awkward cases, in place of its usual ones
  --sweep                     the best rung and its baseline over a wide range of sizes, on a GPU
  --only RUNG                 one rung, or one operation of a lesson that has several
  --seed N                    other random inputs
  --kernel FILE.cu            run your file: its solve, as above, or with --only its kernel in place of that rung's
  --input NAME=FILE           your own data for an input, or - for stdin; the size follows from it
  --output [NAME=]FILE        save the result, if every rung passed
  --explain                   run on the emulator, and show what each source line costs
  --json                      the report as JSON, alone on stdout
  --plot FILE.svg             the ladder and a roofline as a picture, or with --sweep the ratio against size
  -h, --help                  this text
  -V, --version               the version

Exit status: 0 all that ran passed; 1 a wrong result or a fault; 2 bad options or input; 3 nothing could run here.
";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DeviceChoice {
    #[default]
    Auto,
    Gpu,
    Emulator,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub device: DeviceChoice,
    /// What made the choice of device, if it is not `Auto`.
    pub device_chosen_by: &'static str,
    pub card: Option<&'static Card>,
    pub size: Option<Vec<usize>>,
    pub edges: bool,
    pub sweep: bool,
    pub only: Option<String>,
    pub seed: u64,
    pub kernel: Option<PathBuf>,
    pub inputs: Vec<(String, PathBuf)>,
    /// Each is `FILE` or `NAME=FILE`; only the lesson's own names can tell which.
    pub outputs: Vec<PathBuf>,
    pub explain: bool,
    pub json: bool,
    pub plot: Option<PathBuf>,
    pub help: bool,
    pub version: bool,
}

impl From<lexopt::Error> for Error {
    fn from(error: lexopt::Error) -> Self {
        Self::input(format!("{error}; --help lists the options"))
    }
}

impl Options {
    /// Reads the arguments after the program's name, and the value of [`DEVICE_VARIABLE`].
    pub fn parse(arguments: Vec<OsString>, device_variable: Option<OsString>) -> Result<Self> {
        let mut options = Self::default();
        let (mut device, mut seed) = (None, None);
        let mut parser = lexopt::Parser::from_args(arguments);
        while let Some(argument) = parser.next()? {
            match argument {
                Long("device") => once("--device", &mut device, parse_device("--device", &parser.value()?)?)?,
                Long("card") => once("--card", &mut options.card, parse_card(&parser.value()?.string()?)?)?,
                Long("size") => once("--size", &mut options.size, parse_size(&parser.value()?.string()?)?)?,
                Long("edges") => options.edges = true,
                Long("sweep") => options.sweep = true,
                Long("only") => once("--only", &mut options.only, parser.value()?.string()?)?,
                Long("seed") => once("--seed", &mut seed, parse_seed(&parser.value()?.string()?)?)?,
                Long("kernel") => once("--kernel", &mut options.kernel, path("--kernel", &mut parser)?)?,
                Long("input") => options.add_input(&parser.value()?)?,
                Long("output") => options.outputs.push(path("--output", &mut parser)?),
                Long("explain") => options.explain = true,
                Long("json") => options.json = true,
                Long("plot") => once("--plot", &mut options.plot, path("--plot", &mut parser)?)?,
                Long("help") | Short('h') => return Ok(Self { help: true, ..options }),
                Long("version") | Short('V') => return Ok(Self { version: true, ..options }),
                _ => return Err(argument.unexpected().into()),
            }
        }
        options.seed = seed.unwrap_or_default();
        let emulates = options.explain.then_some("--explain").or(options.card.map(|_| "--card"));
        let variable = device_variable.filter(|value| !value.is_empty());
        (options.device, options.device_chosen_by) = match (emulates, device, variable) {
            (Some(option), Some(DeviceChoice::Gpu), _) => {
                return Err(Error::input(format!("{option} runs on the emulator, so it cannot go with --device gpu")));
            }
            (Some(option), ..) => (DeviceChoice::Emulator, option),
            (None, Some(device), _) => (device, "--device"),
            (None, None, Some(value)) => (parse_device(DEVICE_VARIABLE, &value)?, DEVICE_VARIABLE),
            (None, None, None) => (DeviceChoice::Auto, ""),
        };
        options.check_combination().map_err(Error::input)?;
        Ok(options)
    }

    fn add_input(&mut self, value: &OsStr) -> Result<()> {
        let Some((name, file)) = split_name(value) else {
            return Err(Error::input(format!(
                "--input takes NAME=FILE, not `{}`; --help lists the names",
                value.display()
            )));
        };
        if self.inputs.iter().any(|(given, _)| *given == name) {
            return Err(Error::input(format!("--input {name} is given twice")));
        }
        self.inputs.push((name, file));
        Ok(())
    }

    fn check_combination(&self) -> Result<(), &'static str> {
        let is_svg = |path: &PathBuf| path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("svg"));
        if self.edges && (self.size.is_some() || !self.inputs.is_empty()) {
            Err("--edges brings its own sizes and data, so it cannot go with --size or --input")
        } else if self.sweep && (self.edges || self.size.is_some() || !self.inputs.is_empty()) {
            Err("--sweep brings its own sizes and data, so it cannot go with --edges, --size or --input")
        } else if !self.plot.iter().all(is_svg) {
            Err("--plot draws SVG, so its file should end in .svg")
        } else {
            Ok(())
        }
    }
}

/// Splits `NAME=FILE`.
pub(crate) fn split_name(value: &OsStr) -> Option<(String, PathBuf)> {
    let bytes = value.as_bytes();
    let equals = bytes.iter().position(|&byte| byte == b'=').filter(|&at| at > 0 && at + 1 < bytes.len())?;
    Some((String::from_utf8_lossy(&bytes[..equals]).into(), OsStr::from_bytes(&bytes[equals + 1..]).into()))
}

fn once<T>(option: &str, slot: &mut Option<T>, value: T) -> Result<()> {
    slot.replace(value).map_or(Ok(()), |_| Err(Error::input(format!("{option} is given twice"))))
}

fn path(option: &str, parser: &mut lexopt::Parser) -> Result<PathBuf> {
    let value = parser.value()?;
    // `--output --json` is a forgotten file name, not a file called `--json`.
    if value.is_empty() || value.as_bytes().starts_with(b"--") {
        return Err(Error::input(format!("{option} needs a file name")));
    }
    Ok(value.into())
}

fn parse_device(option: &str, value: &OsStr) -> Result<DeviceChoice> {
    match value.to_ascii_lowercase().to_str() {
        Some("auto") => Ok(DeviceChoice::Auto),
        Some("gpu") => Ok(DeviceChoice::Gpu),
        Some("emulator") => Ok(DeviceChoice::Emulator),
        _ => Err(Error::input(format!("{option} must be auto, gpu or emulator, not `{}`", value.display()))),
    }
}

fn parse_card(text: &str) -> Result<&'static Card> {
    text.parse().map_err(|cause| Error::input(format!("--card: {cause}")))
}

fn parse_seed(text: &str) -> Result<u64> {
    text.parse().map_err(|_| Error::input(format!("--seed must be a whole number from 0 to 2^64 - 1, not `{text}`")))
}

fn parse_size(text: &str) -> Result<Vec<usize>> {
    let dimension = |part: &str| {
        let (base, power) = part.trim().split_once('^').unwrap_or((part.trim(), "1"));
        if [base, power].iter().any(|digits| digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit())) {
            return Err("it takes whole numbers joined by x, such as 512, 512x384 or 2^20");
        }
        match base.parse::<usize>().ok().zip(power.parse().ok()).and_then(|(base, power)| base.checked_pow(power)) {
            Some(0) => Err("no dimension may be zero"),
            Some(extent) => Ok(extent),
            None => Err("it is too large: a dimension of 2^64 or more is beyond any memory"),
        }
    };
    let size: Result<_, _> = text.split(['x', 'X', '×']).map(dimension).collect();
    size.map_err(|cause| Error::input(format!("bad --size `{text}`: {cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str, variable: &str) -> Result<Options> {
        Options::parse(line.split_whitespace().map(Into::into).collect(), Some(variable.into()))
    }

    #[test]
    fn sizes_have_several_spellings() {
        assert_eq!(parse_size("2^10X3 × 7x1").unwrap(), [1024, 3, 7, 1]);
        for bad in ["", "x", "4x", "-4", "+4", "4.5", "1e3", "4,4", "0", "4x0", "2^64", "99999999999999999999", "2^"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_command_line_wins_over_the_environment() {
        let device = |line, variable| parse(line, variable).map(|options| options.device).ok();
        assert_eq!(device("", ""), Some(DeviceChoice::Auto));
        assert_eq!(device("", "gpu"), Some(DeviceChoice::Gpu));
        assert_eq!(device("--device=emulator", "gpu"), Some(DeviceChoice::Emulator));
        assert_eq!(device("--explain", "gpu"), Some(DeviceChoice::Emulator));
        assert_eq!(device("--card RTX-4090", "gpu"), Some(DeviceChoice::Emulator));
        assert_eq!([device("--card t4 --device gpu", ""), device("--card t5", "")], [None, None]);
        assert_eq!([device("--explain --device gpu", ""), device("", "tpu")], [None, None]);
    }

    #[test]
    fn a_file_name_may_hold_an_equals_sign() {
        assert_eq!(parse("--input a=n=3.npy", "").unwrap().inputs, [("a".to_owned(), "n=3.npy".into())]);
    }
}
