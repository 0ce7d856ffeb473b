//! The hyperbolic functions and their inverses.

use super::super::{fma, sqrt};
use super::exponential::{exp_wide, expm1, log, log1p, WIDE_LN_2};
use super::wide::wide;
use super::NAN;
use core::f64::consts::LN_2;

pub fn sinh(x: f64) -> f64 {
    if x.abs() > 40.0 {
        return cosh(x).copysign(x);
    }
    let m = expm1(x.abs());
    (0.5 * (m + m / (m + 1.0))).copysign(x)
}

pub fn cosh(x: f64) -> f64 {
    let half = exp_wide(wide(x.abs().clamp(0.0, 1000.0)) + -WIDE_LN_2);
    half + 0.25 / half
}

pub fn tanh(x: f64) -> f64 {
    let m = expm1(2.0 * x.abs().clamp(0.0, 20.0));
    (m / (m + 2.0)).copysign(x)
}

pub fn asinh(x: f64) -> f64 {
    let a = x.abs();
    let size = if a > 1e9 {
        log(a) + LN_2
    } else {
        log1p(a + a * a / (1.0 + sqrt(fma(a, a, 1.0))))
    };
    size.copysign(x)
}

pub fn acosh(x: f64) -> f64 {
    if x < 1.0 {
        NAN
    } else if x > 1e9 {
        log(x) + LN_2
    } else {
        log1p(x - 1.0 + sqrt(fma(x, x, -1.0)))
    }
}

pub fn atanh(x: f64) -> f64 {
    let a = x.abs();
    (0.5 * log1p(2.0 * a / (1.0 - a))).copysign(x)
}
