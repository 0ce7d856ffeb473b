//! The math functions that a GPU has no instruction for, from series and identities.

mod exponential;
mod hyperbolic;
mod scaling;
mod series;
mod special;
mod trigonometric;
mod wide;
pub use {exponential::*, hyperbolic::*, scaling::*, special::*, trigonometric::*};

const INFINITY: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
