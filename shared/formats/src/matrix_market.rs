//! Matrix Market files (`.mtx`), read as SciPy's `mmread` reads them.
//!
//! Coordinate and array files; real, integer and pattern values; general, symmetric and skew-symmetric matrices.
//! Entries may come in any order, and duplicates are added up. The zeros of an array file are dropped.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use lesson::{Error, Result, check_host_memory};

use crate::Csr;

/// A row, a column and a value.
type Entry = (u32, u32, f64);

/// The rows and the columns of the file's matrix, from its header alone.
pub fn shape(path: &Path) -> Result<Vec<usize>> {
    Lines::open(path)
        .and_then(|mut lines| Header::read(&mut lines))
        .map(|header| header.shape.into())
        .map_err(|error| error.about(path.display()))
}

/// Whether a file starts as a Matrix Market file does, or else is named as one.
pub fn is_one(path: &Path) -> bool {
    let first_line = Lines::open(path).and_then(|mut lines| lines.advance(true).map(|_| lines.text));
    first_line.is_ok_and(|line| line.trim_ascii().to_ascii_lowercase().starts_with(b"%%matrixmarket"))
        || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mtx"))
}

/// The file's matrix, with both halves of a symmetric one.
pub fn read(path: &Path) -> Result<Csr> {
    Lines::open(path).and_then(|mut lines| read_matrix(&mut lines)).map_err(|error| error.about(path.display()))
}

struct Lines {
    file: BufReader<File>,
    number: usize,
    text: Vec<u8>,
}

impl Lines {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::input(error.to_string()))?;
        Ok(Self { file: BufReader::new(file), number: 0, text: Vec::new() })
    }

    /// Moves to the next line that is not blank, nor a comment unless `any`. Returns false at the end of the file.
    fn advance(&mut self, any: bool) -> Result<bool> {
        loop {
            self.text.clear();
            if self.file.read_until(b'\n', &mut self.text).map_err(|error| Error::input(error.to_string()))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if self.number == 1 && self.text.starts_with("\u{feff}".as_bytes()) {
                self.text.drain(..3);
            }
            if self.text.trim_ascii().first().is_some_and(|&first| any || first != b'%') {
                return Ok(true);
            }
        }
    }

    fn words(&self) -> Result<Vec<&str>> {
        let text =
            str::from_utf8(&self.text).map_err(|_| self.error("it is not text; unpack a compressed file first"))?;
        Ok(text.split_ascii_whitespace().collect())
    }

    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::input(format!("line {}: {cause}", self.number.max(1)))
    }

    fn count(&self, word: &str) -> Result<usize> {
        word.parse().map_err(|_| self.error(format!("`{word}` is not a whole number from 0 up")))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

struct Header {
    is_array: bool,
    has_values: bool,
    symmetry: Symmetry,
    shape: [usize; 2],
    /// The entries that the file lists.
    listed: usize,
}

impl Header {
    fn read(lines: &mut Lines) -> Result<Self> {
        lines.advance(true)?;
        let banner = lines.words()?.join(" ").to_ascii_lowercase();
        let ["%%matrixmarket", "matrix", layout, field, symmetry] = banner.split(' ').collect::<Vec<_>>()[..] else {
            return Err(lines.error("it must start like `%%MatrixMarket matrix coordinate real general`"));
        };
        let is_array = match layout {
            "coordinate" => false,
            "array" => true,
            _ => return Err(lines.error(format!("the layout is `{layout}`, not coordinate or array"))),
        };
        let has_values = match field {
            "real" | "double" | "integer" | "unsigned-integer" => true,
            "pattern" if !is_array => false,
            _ => {
                return Err(
                    lines.error(format!("the values are `{field}`, not real, integer or (in coordinates) pattern"))
                );
            }
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => return Err(lines.error(format!("`{symmetry}` is not general, symmetric or skew-symmetric"))),
        };

        if !lines.advance(false)? {
            return Err(lines.error("the file ends before the matrix's size"));
        }
        let sizes: Vec<usize> = lines.words()?.into_iter().map(|word| lines.count(word)).collect::<Result<_>>()?;
        let (rows, columns, listed) = match (is_array, &sizes[..], symmetry) {
            (false, &[rows, columns, listed], _) => (rows, columns, listed),
            (true, &[rows, columns], Symmetry::General) => (rows, columns, rows.saturating_mul(columns)),
            (true, &[rows, columns], Symmetry::Symmetric) => {
                (rows, columns, rows.saturating_mul(rows.saturating_add(1)) / 2)
            }
            (true, &[rows, columns], Symmetry::Skew) => {
                (rows, columns, rows.saturating_mul(rows.saturating_sub(1)) / 2)
            }
            (true, ..) => return Err(lines.error("expected the numbers of rows and columns")),
            (false, ..) => return Err(lines.error("expected the numbers of rows, columns and entries")),
        };
        if symmetry != Symmetry::General && rows != columns {
            return Err(lines.error(format!("a symmetric matrix must be square, not {rows}x{columns}")));
        }
        // Each entry is held as read and once more in the result, mirrored or not.
        let held = listed as f64 * if symmetry == Symmetry::General { 1.0 } else { 2.0 };
        let fits = check_host_memory("the matrix", held * (size_of::<Entry>() + 8) as f64 + 4.0 * rows as f64);
        fits.and_then(|()| Csr::check_limit([rows, columns], listed)).map_err(|error| lines.error(error))?;
        Ok(Self { is_array, has_values, symmetry, shape: [rows, columns], listed })
    }

    /// The places of an array file's values: column after column, and of a symmetric matrix only the lower half.
    fn array_places(&self) -> impl Iterator<Item = [usize; 2]> {
        let first_row = |column: usize| match self.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => column,
            Symmetry::Skew => column + 1,
        };
        (0..self.shape[1]).flat_map(move |column| (first_row(column)..self.shape[0]).map(move |row| [row, column]))
    }

    /// The entry on the current line. `place` is given for an array file.
    fn entry(&self, lines: &Lines, place: Option<[usize; 2]>) -> Result<Entry> {
        let words = lines.words()?;
        let wanted = if self.is_array { 1 } else { 2 + usize::from(self.has_values) };
        if words.len() != wanted {
            return Err(lines.error(format!("expected {wanted} numbers, found {}", words.len())));
        }
        let index = |axis: usize| match lines.count(words[axis])? {
            number if (1..=self.shape[axis]).contains(&number) => Ok(number - 1),
            number => {
                Err(lines.error(format!("{} {number} is outside 1 to {}", ["row", "column"][axis], self.shape[axis])))
            }
        };
        let [row, column] = match place {
            Some(place) => place,
            None => [index(0)?, index(1)?],
        };
        let word = if self.has_values { words[wanted - 1] } else { "1" };
        // Fortran writes exponents with a D.
        let value = word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse());
        let value: f64 = value.map_err(|_| lines.error(format!("`{word}` is not a number")))?;
        // An infinity that is spelt out is meant.
        if (value as f32).is_infinite() && word.contains(|letter: char| letter.is_ascii_digit()) {
            return Err(lines.error(format!("{word} does not fit in f32")));
        }
        Ok((row as u32, column as u32, value))
    }
}

fn read_matrix(lines: &mut Lines) -> Result<Csr> {
    let header = Header::read(lines)?;
    let mut places = header.array_places();
    let mut entries: Vec<Entry> = Vec::new();
    for read in 0..header.listed {
        if !lines.advance(false)? {
            return Err(lines.error(format!("the file ends after {read} of its {} entries", header.listed)));
        }
        let (row, column, value) = header.entry(lines, if header.is_array { places.next() } else { None })?;
        if !header.is_array || value != 0.0 {
            entries.push((row, column, value));
            if header.symmetry != Symmetry::General && row != column {
                entries.push((column, row, if header.symmetry == Symmetry::Skew { -value } else { value }));
            }
        }
    }
    if lines.advance(false)? {
        return Err(lines.error(format!("there are more entries than the {} that the header gives", header.listed)));
    }
    Csr::check_limit(header.shape, entries.len())?;

    entries.sort_by_key(|&(row, column, _)| (row, column));
    let mut matrix =
        Csr { shape: header.shape, offsets: vec![0; header.shape[0] + 1], columns: Vec::new(), values: Vec::new() };
    for alike in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        matrix.offsets[alike[0].0 as usize + 1] += 1;
        matrix.columns.push(alike[0].1);
        let sum: f64 = alike.iter().map(|entry| entry.2).sum();
        if sum.is_finite() && (sum as f32).is_infinite() {
            let (row, column) = (alike[0].0 + 1, alike[0].1 + 1);
            return Err(Error::input(format!(
                "the entries at {row} {column} add up to {sum:e}, which does not fit in f32"
            )));
        }
        matrix.values.push(sum as f32);
    }
    (1..matrix.offsets.len()).for_each(|row| matrix.offsets[row] += matrix.offsets[row - 1]);
    Ok(matrix)
}
