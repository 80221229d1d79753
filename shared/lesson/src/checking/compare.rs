//! Compares every element of an output with its reference.

use std::fmt::Write;
use std::ops::Range;

use crate::element::{self, Element, ElementType, Number, Numeric};
use crate::{Error, Result, parallel};

const SHOWN: usize = 5;
const CHUNK: usize = 1 << 14;

pub(crate) trait Array: Sync {
    fn bytes(&self) -> &[u8];
}

impl<T: Element> Array for Vec<T> {
    fn bytes(&self) -> &[u8] {
        element::as_bytes(self)
    }
}

type Judge = dyn Fn(&[u8]) -> Result<f64> + Sync;

/// An [`Expected`](crate::Expected) without its type.
pub(crate) enum Reference {
    Exact(Box<dyn Array>),
    Near(Vec<f64>, Tolerance),
    Judged(Box<Judge>),
}

pub(crate) enum Tolerance {
    Uniform { relative: f64, absolute: f64 },
    Each(Vec<f64>),
    Sums { magnitudes: Vec<f64>, terms: f64, roundoff: f64, noise: bool },
}

impl Tolerance {
    #[inline]
    fn at(&self, index: usize, expected: f64) -> f64 {
        match self {
            Self::Uniform { relative, absolute } => relative * expected.abs() + absolute,
            Self::Each(bounds) => bounds[index],
            Self::Sums { magnitudes, terms, roundoff, noise } => {
                let worst_case = (terms + 1.0) * magnitudes[index];
                // Random rounding errors add up as the root of their number, each in proportion to its partial sum.
                // Those wander within about magnitude / √terms of a straight line to the result. The factors put a
                // false alarm below once in 10^15 elements.
                let random_walk = 3.0 * terms.sqrt();
                // A sum of very many terms of one sign grows until its last bit is near a term's size. The errors then
                // lean one way, by a share that goes as the square of that ratio. This is the larger past 130,000 terms.
                let drift = terms * terms * roundoff.min(f64::from(f32::EPSILON) / 2.0);
                let on_noise = 10.0 * magnitudes[index] + random_walk.max(drift) * expected.abs();
                // A product that underflows is rounded as if it were the least normal number.
                let underflow = if *roundoff < 1e-10 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
                roundoff * (if *noise { on_noise.min(worst_case) } else { worst_case } + terms * underflow)
            }
        }
    }

    /// A short cut, with no branch in its loop, for the usual chunk: all finite, and all within a uniform tolerance.
    fn plainly_met(&self, actual: &[f64], expected: &[f64]) -> Option<Tally> {
        let &Self::Uniform { relative, absolute } = self else { return None };
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let (mut met, mut largest_difference, mut largest_expected) = (true, 0.0, 0.0);
        for (actual, expected) in actual.iter().zip(expected) {
            let (difference, bound) = ((actual - expected).abs(), relative * expected.abs() + absolute);
            met &= (difference <= bound) & (bound < f64::INFINITY);
            largest_difference = larger(largest_difference, difference);
            largest_expected = larger(largest_expected, expected.abs());
        }
        met.then(|| Tally { largest_difference, largest_expected, ..Tally::default() })
    }

    fn covers(&self, len: usize) -> bool {
        match self {
            Self::Uniform { .. } => true,
            Self::Each(each) | Self::Sums { magnitudes: each, .. } => each.len() == len,
        }
    }
}

/// What the output's own type adds to a tolerance.
#[derive(Clone, Copy)]
struct Rounding([f64; 3]);

impl Rounding {
    fn of(element: ElementType) -> Self {
        Self(element.float_limits().unwrap_or([0.0, 0.0, f64::INFINITY]))
    }

    #[inline]
    fn widen(self, tolerance: f64, expected: f64) -> f64 {
        let Self([roundoff, least_normal, _]) = self;
        tolerance + roundoff * expected.abs().max(least_normal)
    }

    #[inline]
    fn accepts(self, actual: f64, expected: f64, tolerance: f64) -> bool {
        let bound = self.widen(tolerance, expected);
        if !expected.is_finite() {
            actual == expected || (actual.is_nan() && expected.is_nan())
        } else if actual.is_infinite() {
            bound.is_finite() && expected * actual.signum() + bound > self.0[2]
        } else {
            bound.is_finite() && (actual - expected).abs() <= bound
        }
    }
}

fn same_bits(element: ElementType, actual: &[u8], expected: &[u8]) -> bool {
    actual == expected || [actual, expected].iter().all(|bytes| element.read(bytes).to_f64().is_nan())
}

/// What a comparison of some elements found.
#[derive(Default)]
struct Tally {
    wrong: usize,
    unwritten: usize,
    first_wrong: Vec<usize>,
    largest_difference: f64,
    largest_expected: f64,
}

impl Tally {
    fn add(mut self, other: Self) -> Self {
        self.wrong += other.wrong;
        self.unwritten += other.unwritten;
        self.first_wrong.extend(other.first_wrong.iter().take(SHOWN - self.first_wrong.len()));
        self.largest_difference = self.largest_difference.max(other.largest_difference);
        self.largest_expected = self.largest_expected.max(other.largest_expected);
        self
    }
}

fn chunks<T: Send>(len: usize, each: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    parallel::map(len.div_ceil(CHUNK), |number| each(number * CHUNK..len.min((number + 1) * CHUNK)))
}

impl Reference {
    /// Says that the inputs were the run's own noise.
    pub fn assume_noise(&mut self) {
        if let Self::Near(_, Tolerance::Sums { noise, .. }) = self {
            *noise = true;
        }
    }

    /// Says that the terms of its sums are integers. No order of additions rounds those, as long as `f32` holds every
    /// partial sum.
    pub fn assume_integers(&mut self) {
        if let Self::Near(_, tolerance) = self
            && let Tolerance::Sums { magnitudes, .. } = tolerance
            && magnitudes.iter().all(|&magnitude| magnitude <= f64::from(1 << f32::MANTISSA_DIGITS))
        {
            *tolerance = Tolerance::Uniform { relative: 0.0, absolute: 0.0 };
        }
    }

    pub fn set_roundoff(&mut self, unit_roundoff: f64) {
        if let Self::Near(_, Tolerance::Sums { roundoff, .. }) = self {
            *roundoff = unit_roundoff;
        }
    }

    /// Whether an element that still held this byte throughout might be taken for right.
    pub fn might_accept(&self, element: ElementType, poison: u8) -> bool {
        let (size, poison) = (element.size(), [poison; 8]);
        let (rounding, value) = (Rounding::of(element), element.read(&poison).to_f64());
        let found = match self {
            Self::Judged(_) => return true,
            Self::Exact(array) => chunks(array.bytes().len(), |range| {
                array.bytes()[range].chunks(size).any(|expected| same_bits(element, &poison[..size], expected))
            }),
            Self::Near(values, tolerance) => chunks(values.len(), |mut range| {
                range.any(|i| rounding.accepts(value, values[i], tolerance.at(i, values[i])))
            }),
        };
        found.contains(&true)
    }

    /// Fails unless it has a value for each of `len` elements.
    pub fn check_length(&self, name: &str, element: ElementType, len: usize) -> Result<()> {
        let fits = match self {
            Self::Exact(array) => array.bytes().len() == len * element.size(),
            Self::Near(values, tolerance) => values.len() == len && tolerance.covers(len),
            Self::Judged(_) => true,
        };
        fits.then_some(())
            .ok_or_else(|| Error::failure(format!("{name} has {len} elements, and its reference has not")))
    }

    /// Returns the error if every element is right. `poison` is the byte that the output was filled with beforehand.
    pub fn check(
        &self,
        name: &str,
        shape: &[usize],
        element: ElementType,
        actual: &[u8],
        poison: Option<u8>,
    ) -> Result<f64> {
        if let Self::Judged(judge) = self {
            return judge(actual).map_err(|error| error.about(name));
        }
        let len = actual.len() / element.size();
        self.check_length(name, element, len)?;
        let tallies = chunks(len, |range| self.tally(range, element, actual, poison));
        let tally = tallies.into_iter().fold(Tally::default(), Tally::add);
        if tally.wrong == 0 {
            return Ok(
                tally.largest_difference / if tally.largest_expected > 0.0 { tally.largest_expected } else { 1.0 }
            );
        }

        let verb = if tally.wrong == 1 { "is" } else { "are" };
        let mut message = format!("{} of the {len} elements of {name} {verb} wrong", tally.wrong);
        if tally.unwritten > 0 {
            let _ = write!(message, ", {} still holding the poison put there beforehand", tally.unwritten);
        }
        for index in tally.first_wrong {
            let (place, got) = (element::coordinates(index, shape), element.read(&actual[index * element.size()..]));
            let _ = write!(message, "\n  {name}{place:?} is {got}, expected {}", self.describe(element, index));
        }
        Err(Error::failure(message))
    }

    fn tally(&self, range: Range<usize>, element: ElementType, actual: &[u8], poison: Option<u8>) -> Tally {
        let size = element.size();
        let bytes = range.start * size..range.end * size;
        let item = |index: usize| index * size..(index + 1) * size;
        let mut tally = Tally::default();
        let mut wrong = Vec::new();
        match self {
            Self::Exact(array) if array.bytes()[bytes.clone()] != actual[bytes.clone()] => {
                wrong.extend(range.filter(|&i| !same_bits(element, &actual[item(i)], &array.bytes()[item(i)])));
            }
            Self::Exact(_) | Self::Judged(_) => {}
            Self::Near(values, tolerance) => {
                let (rounding, mut wide) = (Rounding::of(element), vec![0.0; range.len()]);
                element.widen(&actual[bytes], &mut wide);
                if let Some(tally) = tolerance.plainly_met(&wide, &values[range.clone()]) {
                    return tally;
                }
                for ((index, &expected), got) in range.clone().zip(&values[range]).zip(wide) {
                    if !rounding.accepts(got, expected, tolerance.at(index, expected)) {
                        wrong.push(index);
                    } else if got.is_finite() {
                        tally.largest_difference = tally.largest_difference.max((got - expected).abs());
                        tally.largest_expected = tally.largest_expected.max(expected.abs());
                    }
                }
            }
        }
        tally.wrong = wrong.len();
        tally.unwritten = wrong.iter().filter(|&&i| actual[item(i)].iter().all(|&byte| Some(byte) == poison)).count();
        tally.first_wrong = wrong.iter().copied().take(SHOWN).collect();
        tally
    }

    fn describe(&self, element: ElementType, index: usize) -> String {
        match self {
            Self::Exact(array) => element.read(&array.bytes()[index * element.size()..]).to_string(),
            Self::Near(values, _) if !values[index].is_finite() => values[index].to_string(),
            Self::Near(values, tolerance) => {
                let expected = values[index];
                let bound = Rounding::of(element).widen(tolerance.at(index, expected), expected);
                let shown = if element == ElementType::F64 { expected } else { f64::from(expected as f32) };
                format!("{} ± {bound:.1e}", Number::Float(shown))
            }
            Self::Judged(_) => "something else".to_owned(),
        }
    }
}
