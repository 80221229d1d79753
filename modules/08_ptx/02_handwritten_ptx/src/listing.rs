//! Sets the compiler's PTX under the source lines that it came from.

use lesson::{Error, Result, SourceFile};
use toolkit::{Image, Source, Target, Toolkit};

/// The instructions of `file` as PTX for compute capability 8.0, each run of them below its line of source.
pub fn annotated(file: SourceFile) -> Result<String> {
    let source = Source::new(file.name, file.text);
    let Image::Ptx(ptx) = Toolkit::for_target(Target::Emulator)?.compile(&source)?.image else {
        return Err(Error::failure("the compiler gave no PTX"));
    };
    let mut listing = format!("{} as the compiler translates it:\n", file.name);
    let mut shown = None;
    for line in ptx.lines().skip_while(|line| *line != "{").skip(1).take_while(|line| *line != "}") {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            // `.loc FILE LINE COLUMN` says where the instructions after it come from.
            [".loc", _, number, ..] => {
                let text =
                    number.parse::<usize>().ok().and_then(|number| file.text.lines().nth(number.checked_sub(1)?));
                if let Some(text) = text.filter(|_| shown.replace(number) != Some(number)) {
                    listing += &format!("\n{number:>3}  {}\n", text.trim());
                }
            }
            [] | [".reg", ..] => {}
            ref words => listing += &format!("         {}\n", words.join(" ")),
        }
    }
    Ok(listing)
}
