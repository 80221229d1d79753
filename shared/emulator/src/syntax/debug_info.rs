//! Reads from a debug build's DWARF where each local variable lies.

use gimli::{AttributeValue, DebugAbbrev, DebugInfo, DebuggingInformationEntry, EndianSlice, LittleEndian, Operation};

use super::Number;
use super::lexer::{Parsed, Token, Tokens};

/// How many links are followed from a variable to its name or its size, since a malformed text may have a ring of them.
const MAX_LINKS: usize = 32;

type Bytes<'s> = EndianSlice<'s, LittleEndian>;
type Entry<'s> = DebuggingInformationEntry<Bytes<'s>>;

/// A variable of the source. The compiler keeps all those of a function in one `.local` array, its depot.
#[derive(Debug)]
pub(crate) struct SourceVariable<'a> {
    pub depot: &'a str,
    pub offset: usize,
    pub bytes: usize,
    pub name: String,
}

/// The sections that describe variables, assembled.
#[derive(Debug, Default)]
pub(crate) struct Sections<'a> {
    abbreviations: Vec<u8>,
    entries: Vec<u8>,
    /// The depots that are mentioned. Each has its place here, counted from 1, for an address.
    depots: Vec<&'a str>,
}

impl<'a> Tokens<'a> {
    /// Reads a `.section`.
    pub(super) fn section(&mut self, sections: &mut Sections<'a>) -> Parsed<()> {
        self.take();
        let bytes = match self.peek() {
            Token::Dotted("debug_abbrev") => &mut sections.abbreviations,
            Token::Dotted("debug_info") => &mut sections.entries,
            _ => return self.skip_past("}"),
        };
        let mut width = 0;
        while !self.accept_mark("}") {
            match self.take() {
                Token::End => return self.expected("`}`"),
                Token::Dotted(ty @ ("b8" | "b16" | "b32" | "b64")) => width = ty[1..].parse().unwrap_or(0) / 8,
                Token::Mark(",") => {}
                _ => continue,
            }
            let value = match self.peek() {
                Token::Number(Number::Integer(value)) => value,
                Token::Name(name) if name.starts_with("__local_depot") => {
                    sections.depots.push(name);
                    sections.depots.len() as i64
                }
                _ => 0,
            };
            bytes.extend(&value.to_le_bytes()[..width]);
        }
        Ok(())
    }
}

impl<'a> Sections<'a> {
    /// Those that can be made out. A kernel runs all the same without them.
    pub fn variables(&self) -> Vec<SourceVariable<'a>> {
        let mut variables = Vec::new();
        let mut units = DebugInfo::new(&self.entries, LittleEndian).units();
        while let Ok(Some(header)) = units.next() {
            let Ok(abbreviations) = header.abbreviations(&DebugAbbrev::new(&self.abbreviations, LittleEndian)) else {
                continue;
            };
            let unit = Unit { header, abbreviations };
            let mut entries = unit.header.entries(&unit.abbreviations);
            while let Ok(Some(entry)) = entries.next_dfs() {
                variables.extend(unit.variable(entry, &self.depots));
            }
        }
        variables
    }
}

struct Unit<'s> {
    header: gimli::UnitHeader<Bytes<'s>>,
    abbreviations: gimli::Abbreviations,
}

impl<'s> Unit<'s> {
    fn variable<'a>(&self, entry: &Entry<'s>, depots: &[&'a str]) -> Option<SourceVariable<'a>> {
        let mut location = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?.operations(self.header.encoding());
        let mut next = || location.next().ok().flatten();
        let (Operation::Address { address }, Operation::PlusConstant { value }, None) = (next()?, next()?, next())
        else {
            return None;
        };
        // An inlined function's variable is described once, for all the places that it was inlined at.
        let origin = self.linked(entry, gimli::DW_AT_abstract_origin);
        let entry = origin.as_ref().unwrap_or(entry);
        let AttributeValue::String(name) = entry.attr_value(gimli::DW_AT_name)? else { return None };
        Some(SourceVariable {
            depot: depots.get(usize::try_from(address).ok()?.checked_sub(1)?)?,
            offset: value.try_into().ok()?,
            bytes: self.size_of(entry)?,
            name: String::from_utf8_lossy(name.slice()).into_owned(),
        })
    }

    fn linked(&self, entry: &Entry<'s>, link: gimli::DwAt) -> Option<Entry<'s>> {
        let offset = match entry.attr_value(link)? {
            AttributeValue::UnitRef(offset) => offset,
            AttributeValue::DebugInfoRef(offset) => offset.to_unit_offset(&self.header)?,
            _ => return None,
        };
        self.header.entry(&self.abbreviations, offset).ok()
    }

    fn size_of(&self, variable: &Entry<'s>) -> Option<usize> {
        let (mut ty, mut count) = (self.linked(variable, gimli::DW_AT_type)?, 1u64);
        for _ in 0..MAX_LINKS {
            match ty.tag() {
                gimli::DW_TAG_array_type => count = count.checked_mul(self.elements_of(&ty)?)?,
                gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => {}
                _ => return count.checked_mul(ty.attr_value(gimli::DW_AT_byte_size)?.udata_value()?)?.try_into().ok(),
            }
            ty = self.linked(&ty, gimli::DW_AT_type)?;
        }
        None
    }

    /// An array has a child for each of its dimensions.
    fn elements_of(&self, array: &Entry<'s>) -> Option<u64> {
        let mut tree = self.header.entries_tree(&self.abbreviations, Some(array.offset())).ok()?;
        let (mut dimensions, mut count) = (tree.root().ok()?.children(), 1u64);
        while let Some(dimension) = dimensions.next().ok()? {
            count = count.checked_mul(dimension.entry().attr_value(gimli::DW_AT_count)?.udata_value()?)?;
        }
        Some(count)
    }
}
