//! A scheme for multiplying matrices of blocks, as a table of factors.

use lesson::{Error, Result};

/// A thread holds a value from every block in its registers, and the kernel is unrolled over every product.
const MOST_BLOCKS: usize = 6;
const MOST_PRODUCTS: usize = MOST_BLOCKS.pow(3);

/// A table that is known to be right.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// How many blocks M, N and K are each cut into.
    blocks: [usize; 3],
    /// For each product, the coefficients of the blocks of A, of B and of C, each row after row.
    products: Vec<[Vec<i32>; 3]>,
}

/// The rows and columns of A, B and C.
pub fn shapes([m, n, k]: [usize; 3]) -> [[usize; 2]; 3] {
    [[m, k], [k, n], [m, n]]
}

impl Table {
    /// One block, one product.
    pub fn classical() -> Self {
        Self { blocks: [1; 3], products: vec![[vec![1], vec![1], vec![1]]] }
    }

    /// Reads the format of the files in `tables/`, and proves the table right.
    pub fn parse(text: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or("").trim());
        let mut lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
        let (number, first) = lines.next().ok_or_else(|| Error::input("the table is empty"))?;
        let blocks = numbers::<usize>(first).and_then(|blocks| <[usize; 3]>::try_from(blocks).ok());
        let blocks =
            blocks.filter(|blocks| blocks.iter().all(|count| (1..=MOST_BLOCKS).contains(count))).ok_or_else(|| {
                Error::input(format!(
                    "line {number} must give the blocks along M, N and K, each from 1 to {MOST_BLOCKS}"
                ))
            })?;

        let lengths @ [a, b, c] = shapes(blocks).map(|[rows, cols]| rows * cols);
        let product = |line: &str| {
            let parts = line.split('|').map(|part| Some(numbers::<i8>(part)?.into_iter().map(i32::from).collect()));
            let parts: [Vec<i32>; 3] = parts.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            (parts.each_ref().map(Vec::len) == lengths).then_some(parts)
        };
        let products = lines.map(|(number, line)| {
            let wanted = || format!("line {number} must have {a} | {b} | {c} whole numbers, each from -128 to 127");
            product(line).ok_or_else(|| Error::input(wanted()))
        });
        let table = Self { blocks, products: products.collect::<Result<_>>()? };
        if table.rank() > MOST_PRODUCTS {
            return Err(Error::input(format!(
                "the table has {} products, and the limit is {MOST_PRODUCTS}",
                table.rank()
            )));
        }
        table.proved()
    }

    /// The scheme that uses `inner` for each of this one's products.
    pub fn nested(&self, inner: &Self) -> Result<Self> {
        let nest = |outer_factors: &[Vec<i32>; 3], inner_factors: &[Vec<i32>; 3]| {
            std::array::from_fn(|matrix| {
                let ([down, across], [rows, cols]) = (shapes(self.blocks)[matrix], shapes(inner.blocks)[matrix]);
                let places = (0..down * rows).flat_map(|y| (0..across * cols).map(move |x| (y, x)));
                let (outer, inner) = (&outer_factors[matrix], &inner_factors[matrix]);
                places.map(|(y, x)| outer[y / rows * across + x / cols] * inner[y % rows * cols + x % cols]).collect()
            })
        };
        let products = self.products.iter().flat_map(|outer| inner.products.iter().map(|inner| nest(outer, inner)));
        Self { blocks: std::array::from_fn(|i| self.blocks[i] * inner.blocks[i]), products: products.collect() }
            .proved()
    }

    /// Multiplies the table out, in whole numbers. Block (i, j) of C must get A(i, l) · B(l, j) once for each l, and
    /// nothing else. These are Brent's equations.
    fn proved(self) -> Result<Self> {
        let [m, n, k] = self.blocks;
        for (a, b, c) in (0..m * k).flat_map(|a| (0..k * n).flat_map(move |b| (0..m * n).map(move |c| (a, b, c)))) {
            let times: i32 = self.products.iter().map(|[u, v, w]| u[a] * v[b] * w[c]).sum();
            let wanted = i32::from(a / k == c / n && a % k == b / n && b % n == c % n);
            if times != wanted {
                let [a, b, c] =
                    [(a, k), (b, n), (c, n)].map(|(at, cols)| format!("{}{}", at / cols + 1, at % cols + 1));
                return Err(Error::input(format!(
                    "the table is no matrix product: A{a}·B{b} counts {times} times in C{c}, and should count {wanted}"
                )));
            }
        }
        Ok(self)
    }

    /// The number of products.
    pub fn rank(&self) -> usize {
        self.products.len()
    }

    /// The size of each product, for matrices of this size.
    pub fn block_size(&self, size: [usize; 3]) -> [usize; 3] {
        std::array::from_fn(|i| size[i].div_ceil(self.blocks[i]))
    }

    /// The most products of a block of A and a block of B that go into one block of C, those that cancel included.
    /// Each brings its rounding errors with it, and those do not cancel.
    pub fn growth(&self) -> f64 {
        let weight = |factor: &[i32]| factor.iter().map(|x| f64::from(x.abs())).sum::<f64>();
        let of_block = |c: usize| self.products.iter().map(|[u, v, w]| weight(u) * weight(v) * weight(&w[c..=c])).sum();
        (0..self.blocks[0] * self.blocks[1]).map(of_block).fold(0.0, f64::max)
    }

    /// A bound on the additions that a value passes through outside the products.
    pub fn additions(&self) -> usize {
        let [m, n, k] = self.blocks;
        m * k + k * n + self.rank()
    }

    /// The text of `table.cuh`.
    pub fn header(&self) -> String {
        let ([m, n, k], rank) = (self.blocks, self.rank());
        let mut text = format!("constexpr int BLOCKS_M = {m}, BLOCKS_N = {n}, BLOCKS_K = {k}, RANK = {rank};\n");
        for (matrix, name) in ["U", "V", "W"].into_iter().enumerate() {
            let rows: Vec<_> = self.products.iter().map(|product| &product[matrix]).collect();
            let values = format!("{rows:?}").replace('[', "{").replace(']', "}");
            text += &format!("__device__ constexpr int {name}[RANK][{}] = {values};\n", rows[0].len());
        }
        text
    }
}

fn numbers<T: std::str::FromStr>(text: &str) -> Option<Vec<T>> {
    text.split_whitespace().map(|word| word.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strassen() -> Table {
        Table::parse(crate::STRASSEN).unwrap()
    }

    #[test]
    fn nesting_multiplies_the_rank_and_the_growth() {
        let twice = strassen().nested(&strassen()).unwrap();
        assert_eq!([strassen(), twice].map(|table| (table.rank(), table.growth())), [(7, 12.0), (49, 144.0)]);
        let oblong = Table::parse(crate::OBLONG).unwrap().nested(&strassen()).unwrap();
        assert_eq!((oblong.blocks, oblong.rank()), ([4, 6, 4], 77));
    }

    #[test]
    fn the_proof_notices_a_change_to_any_one_number() {
        for (r, matrix, block) in (0..7 * 3 * 4).map(|i| (i / 12, i / 4 % 3, i % 4)) {
            let mut table = strassen();
            table.products[r][matrix][block] += 1;
            assert!(table.proved().is_err(), "{r} {matrix} {block}");
        }
    }

    #[test]
    fn a_bad_table_is_refused_with_the_cause() {
        let too_long = format!("1 1 1\n{}", "0|0|0\n".repeat(217));
        for (text, cause) in [
            ("# nothing", "empty"),
            ("2 2", "line 1 must give the blocks"),
            ("1 7 1", "from 1 to 6"),
            ("1 1 1", "A11·B11 counts 0 times in C11"),
            ("1 1 1\n\n1 | 1", "line 3 must have 1 | 1 | 1"),
            ("1 1 1\n1 | 0.5 | 2", "whole numbers"),
            (&too_long, "217 products"),
        ] {
            let error = Table::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
