//! Reads `forms.txt`, whose first lines explain its notation.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Level;
use crate::isa::Type;

/// One way to write an instruction.
pub(super) struct Form {
    /// The modifiers that are part of its name, and so come first: the `lo` of `mul.lo`.
    pub name: Vec<&'static str>,
    pub types: Vec<Slot>,
    pub modifiers: Vec<Slot>,
    pub operands: Vec<Wanted>,
    pub needs: Level,
}

/// A place for one modifier.
pub(super) struct Slot {
    pub choices: Vec<(&'static str, Level)>,
    pub optional: bool,
}

impl Slot {
    /// What `word` needs, if it may stand here.
    pub fn admits(&self, word: &str) -> Option<Level> {
        let fits = |choice: &str| match choice.split_once('*') {
            Some((start, end)) => word
                .strip_prefix(start)
                .and_then(|rest| rest.strip_suffix(end))
                .is_some_and(|number| number.parse::<u16>().is_ok()),
            None => choice == word,
        };
        self.choices.iter().find(|(choice, _)| fits(choice)).map(|&(_, needs)| needs)
    }
}

/// What one operand must be.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub shape: Shape,
    /// A type's name, a letter that stands for one, an address's space, or the values of a constant.
    pub detail: &'static str,
    pub written: bool,
    pub never_constant: bool,
    pub below: Option<i64>,
    pub multiple_of: Option<i64>,
    marks: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Scalar,
    /// A list if the instruction has `.v2` or `.v4`.
    Vector,
    Fragment,
    Address,
    Constant,
    Label,
    Rest,
}

/// What an operand may be besides a register of its type, by its mark in the table.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum May {
    BeAbsent = b'?',
    BeWider = b'+',
    BeSink = b'_',
    AddPredicate = b'|',
    Select = b'.',
    BeSpecial = b'%',
    BeVariable = b'&',
    BeParts = b'/',
}

impl Wanted {
    pub fn may(&self, what: May) -> bool {
        self.marks.as_bytes().contains(&(what as u8))
    }

    pub fn parse(text: &'static str) -> Self {
        let (written, text) = text.strip_prefix('=').map_or((false, text), |rest| (true, rest));
        let starts = [("{v}", Shape::Vector), ("{}", Shape::Fragment), ("[", Shape::Address), ("#", Shape::Constant)];
        let mut starts = starts.into_iter().chain([("name", Shape::Label), ("...", Shape::Rest)]);
        let (shape, text) =
            starts.find_map(|(start, shape)| Some((shape, text.strip_prefix(start)?))).unwrap_or((Shape::Scalar, text));
        let is_detail = |c: char| c.is_ascii_alphanumeric() || (c == '|' && shape == Shape::Constant);
        let (detail, marks) = text.split_at(text.find(|c| !is_detail(c)).unwrap_or(text.len()));
        let number = |mark| marks.split_once(mark)?.1.trim_end_matches('?').parse().ok();
        Self {
            shape,
            detail,
            written,
            never_constant: marks.contains('!'),
            below: number('<'),
            multiple_of: number('*'),
            marks,
        }
    }
}

pub(super) fn is_type(word: &str) -> bool {
    const ONLY_NAMED: [&str; 8] = ["b1", "u2", "s2", "u4", "s4", "b128", "u16x2", "s16x2"];
    Type::named(word).is_some() || ONLY_NAMED.contains(&word)
}

/// The forms of an opcode; none if the table does not know it.
pub(super) fn forms(opcode: &str) -> &'static [Form] {
    static LINES: LazyLock<Vec<String>> = LazyLock::new(|| expand(include_str!("forms.txt")));
    static FORMS: LazyLock<HashMap<&str, Vec<Form>>> = LazyLock::new(|| {
        let mut forms: HashMap<_, Vec<_>> = HashMap::new();
        for (opcode, form) in LINES.iter().flat_map(|line| parse(line)) {
            forms.entry(opcode).or_default().push(form);
        }
        forms
    });
    FORMS.get(opcode).map_or(&[], Vec::as_slice)
}

/// The lines that hold forms, with each `$name` replaced by its definition.
fn expand(text: &str) -> Vec<String> {
    let mut definitions = HashMap::<&str, String>::new();
    let mut lines = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let definition = line.strip_prefix('$').and_then(|line| line.split_once(" = "));
        let mut pieces = definition.map_or(line, |(_, meaning)| meaning).split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(piece.len()));
            expanded.extend([&definitions[name], rest]);
        }
        match definition {
            Some((name, _)) => _ = definitions.insert(name, expanded),
            None => lines.push(expanded),
        }
    }
    lines
}

/// A form for each opcode of the line.
fn parse(line: &'static str) -> impl Iterator<Item = (&'static str, Form)> {
    let (head, operands) = line.split_once(" :").unwrap_or((line, ""));
    let (names, modifiers) = head.split_once(' ').unwrap_or((head, ""));
    names.split('|').map(choice).map(move |(name, mut needs)| {
        let mut slots = Vec::new();
        for word in modifiers.split_whitespace() {
            if word.starts_with('@') {
                needs = needs.and(choice(word).1);
            } else {
                let choices = word.trim_end_matches('?').split('|').map(choice).collect();
                slots.push(Slot { choices, optional: word.ends_with('?') });
            }
        }
        let (types, modifiers) = slots.into_iter().partition(|slot| is_type(slot.choices[0].0));
        let mut name: Vec<_> = name.split('.').collect();
        let operands = operands.split_whitespace().map(Wanted::parse).collect();
        (name.remove(0), Form { name, types, modifiers, operands, needs })
    })
}

/// `bf16@80@7.0`
pub(super) fn choice(text: &'static str) -> (&'static str, Level) {
    let mut parts = text.split('@');
    let (word, mut needs) = (parts.next().unwrap_or_default(), Level::default());
    for part in parts {
        needs.is_specific |= part.ends_with('a');
        let number = part.replace(['.', 'a'], "").parse().expect("the table is well formed");
        *(if part.contains('.') { &mut needs.version } else { &mut needs.target }) = number;
    }
    (word, needs)
}
