//! The circular functions and their inverses.

use super::super::{floor, fma, rint, sqrt};
use super::scaling::{ilogb, power_of_two};
use super::series::{factorial, series};
use super::wide::{sum, wide, Wide};
use core::f64::consts::*;

const HALF_PI: Wide = Wide(FRAC_PI_2, 6.123233995736766e-17);

/// The bits of 2 / pi, after a word of zeros.
static TWO_OVER_PI: [u64; 20] = [
    0x0000000000000000,
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

/// `n` and a small `r` such that `|x|` is `n * pi / 2 + r`, give or take whole turns.
fn quadrant(x: f64) -> (u32, f64) {
    let x = x.abs();
    if x < 1e9 || !x.is_finite() {
        let n = rint(x * FRAC_2_PI);
        let r = fma(-n, HALF_PI.1, fma(-n, HALF_PI.0, x));
        return (n as u32, fma(-n, -1.4973849048591698e-33, r));
    }
    // Earlier bits of 2 / pi add only whole turns, and those after these 192 are too small.
    let first = (ilogb(x) + 10) as usize;
    let mantissa = (x.to_bits() & (u64::MAX >> 12) | 1 << 52) as u128;
    let product = |word: usize| {
        let at = |word: usize| TWO_OVER_PI[(first / 64 + word).min(19)];
        mantissa * (at(word) << (first % 64) | at(word + 1) >> 1 >> (63 - first % 64)) as u128
    };
    let turns = (product(0) << 64).wrapping_add(product(1) + (product(2) >> 64));
    let part = |shift: u32| (turns << 2 >> shift) as u64 & ((1 << 43) - 1);
    let top = (((turns << 2) as i128) >> 86) as i64 as f64 * power_of_two(-42);
    let fraction =
        sum(top, part(43) as f64 * power_of_two(-85)) + wide(part(0) as f64 * power_of_two(-128));
    (
        (turns.wrapping_add(1 << 125) >> 126) as u32,
        (fraction * HALF_PI).0,
    )
}

/// `sin(n * pi / 2 + r)`
fn sine(n: u32, r: f64) -> f64 {
    let z = -r * r;
    let value = if n & 1 == 0 {
        fma(r * z, series!(z, 8, |n| 1.0 / factorial(2 * n + 3)), r)
    } else {
        series!(z, 9, |n| 1.0 / factorial(2 * n))
    };
    if n & 2 == 0 {
        value
    } else {
        -value
    }
}

pub fn sin(x: f64) -> f64 {
    let (n, r) = quadrant(x);
    sine(n, r) * 1f64.copysign(x)
}

pub fn cos(x: f64) -> f64 {
    let (n, r) = quadrant(x);
    sine(n + 1, r)
}

pub fn tan(x: f64) -> f64 {
    let (n, r) = quadrant(x);
    sine(n, r) / sine(n + 1, r) * 1f64.copysign(x)
}

pub fn atan2(y: f64, x: f64) -> f64 {
    static OF_QUARTERS: [f64; 5] = [
        0.0,
        0.24497866312686414,
        0.4636476090008061,
        0.6435011087932844,
        FRAC_PI_4,
    ];
    let (rise, run) = (y.abs(), x.abs());
    let slope = if rise == run {
        (rise != 0.0) as u8 as f64
    } else if rise > run {
        run / rise
    } else {
        rise / run
    };
    let quarters = floor(4.0 * slope);
    let t = (slope - quarters / 4.0) / fma(slope, quarters / 4.0, 1.0);
    let rest = fma(
        -t * t * t,
        series!(-t * t, 13, |n| 1.0 / (2 * n + 3) as f64),
        t,
    );
    let mut angle = sum(OF_QUARTERS[(quarters as usize).min(4)], rest);
    if rise > run {
        angle = HALF_PI + -angle;
    }
    if x.is_sign_negative() {
        angle = HALF_PI + HALF_PI + -angle;
    }
    angle.0.copysign(y)
}

pub fn atan(x: f64) -> f64 {
    atan2(x, 1.0)
}

pub fn asin(x: f64) -> f64 {
    atan2(x, sqrt(fma(-x, x, 1.0)))
}

pub fn acos(x: f64) -> f64 {
    atan2(sqrt(fma(-x, x, 1.0)), x)
}
