//! Makes sure that the user's file can stand in for a rung's. A launch trusts the kernel's parameter list, so with a
//! different one the driver would read past the lesson's arguments.

use toolkit::{Image, Source, Toolkit};

use crate::{Error, Result, Rung, plan};

/// A kernel's name, and the bytes of each parameter.
type Signature = (String, Vec<usize>);

/// Fails unless `replacement` compiles, has the rung's main kernel, and changes no kernel's parameters.
pub(crate) fn check_replacement(toolkit: &Toolkit, rung: &Rung, replacement: &Source) -> Result<()> {
    let theirs = kernels(&ptx(toolkit, rung.program().source(Some(replacement)))?);
    let (file, original) = (replacement.name(), rung.file().name);
    for (name, parameters) in &kernels(&ptx(toolkit, rung.program().source(None))?) {
        let problem = match theirs.iter().find(|(other, _)| other == name) {
            Some((_, other)) if other == parameters => continue,
            Some((_, other)) => {
                format!(
                    "the parameters of `{name}` in {file} take {other:?} bytes, and the lesson passes {parameters:?}"
                )
            }
            // The lesson may do without its other kernels. If not, asking for one will say so.
            None if name != rung.program().entry_name() => continue,
            None if theirs.iter().any(|(other, _)| other.starts_with(&format!("_Z{}{name}", name.len()))) => {
                format!("`{name}` in {file} must be declared extern \"C\"")
            }
            None => {
                format!("{file} has no kernel called `{name}` (it has: {})", plan::list(theirs.iter().map(|k| &k.0)))
            }
        };
        let declared = declaration(rung.file().text, name).map(|text| format!(", which declares\n  {text}"));
        return Err(Error::input(format!("{problem}. It must match {original}{}", declared.unwrap_or_default())));
    }
    Ok(())
}

fn ptx(toolkit: &Toolkit, source: Source) -> Result<String> {
    if let Image::Ptx(text) = toolkit.compile(&source)?.image {
        return Ok(text);
    }
    match toolkit.compile(&source.relocatable())?.image {
        Image::Ptx(text) => Ok(text),
        Image::Cubin(_) => Err(Error::unavailable("the compiler gave no PTX to read the kernel's parameters from")),
    }
}

fn kernels(ptx: &str) -> Vec<Signature> {
    let code: Vec<&str> = ptx.lines().filter(|line| !line.trim_start().starts_with(".file")).collect();
    let code = without_comments(&code.join("\n"));
    let signature = |entry: &str| {
        let head = entry.split(['{', ';']).next().unwrap_or_default();
        let (name, list) = head.split_once('(').unwrap_or((head, ""));
        let parameters = list.split(')').next().unwrap_or_default().split(',').filter(|text| !text.trim().is_empty());
        Some((name.split_whitespace().next()?.to_owned(), parameters.map(parameter_bytes).collect()))
    };
    code.split(".entry").skip(1).filter_map(signature).collect()
}

/// C++ or PTX on one line.
pub(crate) fn without_comments(text: &str) -> String {
    let (mut code, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('/') {
        let after_comment = |end: &str| after[1..].split_once(end).map_or("", |(_, next)| next);
        let (kept, next) = match after.chars().next() {
            Some('/') => (" ", after_comment("\n")),
            Some('*') => (" ", after_comment("*/")),
            _ => ("/", after),
        };
        code.extend([before, kept]);
        rest = next;
    }
    (code + rest).replace('\n', " ")
}

/// `.param .u32 n` takes 4 bytes, and `.param .align 8 .b8 pair[16]` takes 16.
fn parameter_bytes(parameter: &str) -> usize {
    let type_bits =
        |word: &str| word.strip_prefix(['b', 'u', 's', 'f'])?.split_whitespace().next()?.parse::<usize>().ok();
    let count = parameter.split_once('[').map_or(Some(1), |(_, rest)| rest.split(']').next()?.trim().parse().ok());
    (parameter.split('.').find_map(type_bits).unwrap_or(0) / 8).saturating_mul(count.unwrap_or(0))
}

/// The kernel's declaration in CUDA C++, on one line.
fn declaration(source: &str, name: &str) -> Option<String> {
    let mut heads = source.split("__global__").skip(1).filter_map(|rest| rest.split('{').next());
    let head = heads.find(|head| head.contains(&format!(" {name}(")))?;
    Some(format!("extern \"C\" __global__ {}", head.split_whitespace().collect::<Vec<_>>().join(" ")))
}

/// Each parameter of the kernel as CUDA C++ declares it, such as `const float* x`.
pub(crate) fn parameters(source: &str, name: &str) -> Option<Vec<String>> {
    let declaration = declaration(&without_comments(source), name)?;
    let list = declaration.split_once(&format!(" {name}("))?.1.rsplit_once(')')?.0;
    Some(list.split(',').map(|parameter| parameter.replace("__restrict__ ", "").trim().to_owned()).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn parameters_are_measured_in_bytes() {
        let ptx = "// .entry ghost()\n.file 1 \"a.entry.cu\"\n.visible .entry one(\n\
                   .param .u64 .ptr .align 1 a, /* x, y */\n\
                   .param .f32 b,\n.param .align 8 .b8 c[24]\n)\n.maxntid 256, 1, 1\n{ ret; }\n.entry none() { ret; }";
        assert_eq!(super::kernels(ptx), [("one".to_owned(), vec![8, 4, 24]), ("none".to_owned(), vec![])]);
    }
}
