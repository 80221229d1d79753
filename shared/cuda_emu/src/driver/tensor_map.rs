//! Makes the tensor maps that Hopper's tensor copies read.

use emulator::TensorMap;

use super::{In, Out, Result, Status, card};

type Bytes = [u8; TensorMap::BYTES];

/// The first `count` of the caller's numbers, and then zeros.
///
/// # Safety
/// The caller's array must have that many, if that is no more than `N`.
unsafe fn first<T: Copy + Default, const N: usize>(numbers: In<T>, count: u32) -> Result<[T; N]> {
    let mut all = [T::default(); N];
    for (index, place) in all.iter_mut().enumerate().take(count as usize) {
        // SAFETY: `index` is less than `count`.
        *place = unsafe { numbers.at(index) }?;
    }
    Ok(all)
}

/// What both kinds of map have: all but the box.
fn tensor(
    rank: u32,
    address: u64,
    [sizes, strides]: [In<u64>; 2],
    steps: In<u32>,
    codes: [u32; 4],
) -> Result<TensorMap> {
    let [element, interleave, swizzle, fill] = codes;
    // SAFETY: a tensor has a size and a step for each dimension, and a stride for each but the first.
    let (sizes, strides, steps) =
        unsafe { (first(sizes, rank)?, first(strides, rank.max(1) - 1)?, first(steps, rank)?) };
    let rank = rank as usize;
    Ok(TensorMap { address, element, rank, sizes, strides, steps, interleave, swizzle, fill, ..TensorMap::default() })
}

fn give(place: Out<Bytes>, map: &TensorMap) -> Result {
    let card = card()?;
    require!(card.is_hopper(), NOT_SUPPORTED, "the emulated {card} has no tensor maps: run as `--card h100`");
    map.check().map_err(|rule| Status::INVALID_VALUE.because(format!("this is no tensor map: {rule}")))?;
    place.set(map.to_bytes())
}

entry_points!(
    fn cuTensorMapEncodeTiled(
        place: Out<Bytes>,
        element: u32,
        rank: u32,
        address: u64,
        sizes: In<u64>,
        strides: In<u64>,
        box_sizes: In<u32>,
        steps: In<u32>,
        interleave: u32,
        swizzle: u32,
        _l2_promotion: u32,
        fill: u32,
    ) -> Result {
        let tensor = tensor(rank, address, [sizes, strides], steps, [element, interleave, swizzle, fill])?;
        // SAFETY: a box has a size for each dimension.
        give(place, &TensorMap { box_sizes: unsafe { first(box_sizes, rank) }?, ..tensor })
    }

    fn cuTensorMapEncodeIm2col(
        place: Out<Bytes>,
        element: u32,
        rank: u32,
        address: u64,
        sizes: In<u64>,
        strides: In<u64>,
        lower: In<i32>,
        upper: In<i32>,
        channels: u32,
        pixels: u32,
        steps: In<u32>,
        interleave: u32,
        swizzle: u32,
        _l2_promotion: u32,
        fill: u32,
    ) -> Result {
        let tensor = tensor(rank, address, [sizes, strides], steps, [element, interleave, swizzle, fill])?;
        // SAFETY: a corner has a coordinate for each dimension but the channels and the images.
        let corners = unsafe { [first(lower, rank.max(2) - 2)?, first(upper, rank.max(2) - 2)?] };
        give(place, &TensorMap { box_sizes: [channels, pixels, 0, 0, 0], corners: Some(corners), ..tensor })
    }

    fn cuTensorMapReplaceAddress(place: Out<Bytes>, address: u64) -> Result {
        let map = TensorMap::from_bytes(&place.get()?);
        give(place, &TensorMap { address, ..map })
    }
);
