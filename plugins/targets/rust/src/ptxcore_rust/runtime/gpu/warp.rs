//! Votes and shuffles. `mask` has a bit for each lane that takes part.

use super::backend::{ballot_sync, shuffle, syncthreads_count};

pub fn syncthreads_and(predicate: i32) -> i32 {
    (syncthreads_count((predicate == 0) as i32) == 0) as i32
}

pub fn syncthreads_or(predicate: i32) -> i32 {
    (syncthreads_count(predicate) != 0) as i32
}

pub fn any_sync(mask: u32, predicate: i32) -> i32 {
    (ballot_sync(mask, predicate) != 0) as i32
}

pub fn all_sync(mask: u32, predicate: i32) -> i32 {
    (ballot_sync(mask, (predicate == 0) as i32) == 0) as i32
}

/// A number of 32 or 64 bits.
pub trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! words {
    ($($number:ty: $bits:ty),*) => {$(
        impl Word for $number {
            fn to_word(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()) as u64
            }
            fn from_word(word: u64) -> Self {
                Self::from_ne_bytes((word as $bits).to_ne_bytes())
            }
        }
    )*};
}
words!(i32: u32, u32: u32, f32: u32, i64: u64, u64: u64, f64: u64);

pub(super) enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

pub fn shfl_sync<T: Word>(mask: u32, value: T, source: i32, width: i32) -> T {
    shuffle(Shuffle::Index, mask, value, source as u32, width as u32)
}

pub fn shfl_up_sync<T: Word>(mask: u32, value: T, delta: u32, width: i32) -> T {
    shuffle(Shuffle::Up, mask, value, delta, width as u32)
}

pub fn shfl_down_sync<T: Word>(mask: u32, value: T, delta: u32, width: i32) -> T {
    shuffle(Shuffle::Down, mask, value, delta, width as u32)
}

pub fn shfl_xor_sync<T: Word>(mask: u32, value: T, flip: i32, width: i32) -> T {
    shuffle(Shuffle::Xor, mask, value, flip as u32, width as u32)
}
