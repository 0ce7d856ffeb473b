//! Arithmetic in twice the precision of a double.

use super::super::fma;
use core::ops::{Add, Mul, Neg};

/// A number as the sum of two doubles, for steps that need more than 53 bits.
#[derive(Clone, Copy)]
pub(super) struct Wide(pub f64, pub f64);

pub(super) fn wide(x: f64) -> Wide {
    Wide(x, 0.0)
}

pub(super) fn sum(a: f64, b: f64) -> Wide {
    let high = a + b;
    let from_b = high - a;
    Wide(high, (a - (high - from_b)) + (b - from_b))
}

impl Add for Wide {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let Wide(high, low) = sum(self.0, other.0);
        sum(high, low + self.1 + other.1)
    }
}

impl Mul for Wide {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        // As an fma, the product cannot be fused into a later sum.
        let high = fma(self.0, other.0, 0.0);
        let low = fma(self.0, other.0, -high);
        sum(high, fma(self.0, other.1, fma(self.1, other.0, low)))
    }
}

impl Neg for Wide {
    type Output = Self;
    fn neg(self) -> Self {
        Wide(-self.0, -self.1)
    }
}
