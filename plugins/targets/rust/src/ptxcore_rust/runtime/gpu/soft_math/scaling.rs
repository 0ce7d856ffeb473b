//! Exponents, scaling, rounding and remainders.

use super::super::{fma, sqrt, trunc};
use super::{INFINITY, NAN};

pub(super) fn power_of_two(n: i32) -> f64 {
    f64::from_bits(((n + 1023) as u64) << 52)
}

pub fn ilogb(x: f64) -> i32 {
    let bits = x.abs().to_bits();
    match bits >> 52 {
        _ if x == 0.0 || x.is_nan() => i32::MIN,
        0x7ff => i32::MAX,
        0 => -1011 - bits.leading_zeros() as i32,
        exponent => exponent as i32 - 1023,
    }
}

pub fn logb(x: f64) -> f64 {
    if x == 0.0 {
        -INFINITY
    } else if x.is_finite() {
        ilogb(x) as f64
    } else {
        x * x
    }
}

pub fn ldexp(x: f64, n: i32) -> f64 {
    let (mut x, mut n) = (x, n.clamp(-2200, 2200));
    while n.abs() > 1022 {
        // Steps down stop short of the subnormals, so that only the last product rounds.
        let step = if n > 0 { 1022 } else { -969 };
        (x, n) = (x * power_of_two(step), n - step);
    }
    x * power_of_two(n)
}

pub fn round(x: f64) -> f64 {
    trunc(x + (0.5 - f64::EPSILON / 4.0).copysign(x))
}

pub fn fdim(x: f64, y: f64) -> f64 {
    if x <= y {
        0.0
    } else {
        x - y
    }
}

pub fn fmod(x: f64, y: f64) -> f64 {
    if !x.is_finite() || y.is_nan() || y == 0.0 {
        return NAN;
    }
    let (mut rest, y) = (x.abs(), y.abs());
    while rest >= y {
        let multiple = ldexp(y, ilogb(rest) - ilogb(y));
        rest -= if multiple > rest {
            multiple / 2.0
        } else {
            multiple
        };
    }
    rest.copysign(x)
}

pub fn remainder(x: f64, y: f64) -> f64 {
    let y = y.abs();
    let mut rest = fmod(x.abs(), 2.0 * y);
    if 2.0 * rest > y {
        rest -= y;
        if 2.0 * rest >= y {
            rest -= y;
        }
    }
    rest * 1f64.copysign(x)
}

pub fn hypot(x: f64, y: f64) -> f64 {
    if x.is_infinite() || y.is_infinite() {
        return INFINITY;
    }
    let n = ilogb(x.abs().max(y.abs())).clamp(-1000, 1000);
    let (x, y) = (x * power_of_two(-n), y * power_of_two(-n));
    sqrt(fma(x, x, y * y)) * power_of_two(n)
}
