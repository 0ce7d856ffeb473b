//! The error and gamma functions.

use super::super::{floor, fma, sinpi};
use super::exponential::{exp_wide, expm1, log, log_wide};
use super::series::{factorial, polynomial, series};
use super::wide::{wide, Wide};
use super::{INFINITY, NAN};
use core::f64::consts::*;

pub fn erf(x: f64) -> f64 {
    if x.abs() >= 1.0 {
        return (1.0 - erfc_tail(x.abs())).copysign(x);
    }
    x * series!(-x * x, 19, |n| FRAC_2_SQRT_PI
        / (factorial(n) * (2 * n + 1) as f64))
}

pub fn erfc(x: f64) -> f64 {
    if x > 0.5 {
        erfc_tail(x)
    } else {
        1.0 - erf(x)
    }
}

/// The trapezoidal rule, in steps of a half, on the integral of `exp(-t^2) / (t^2 + x^2)`.
fn erfc_tail(x: f64) -> f64 {
    const WEIGHTS: [f64; 13] = [
        0.7788007830714049,
        0.36787944117144233,
        0.10539922456186433,
        0.01831563888873418,
        0.0019304541362277093,
        0.00012340980408667956,
        4.785117392129009e-06,
        1.1253517471925912e-07,
        1.6052280551856116e-09,
        1.3887943864964021e-11,
        7.287724095819692e-14,
        2.3195228302435696e-16,
        4.4777324417183015e-19,
    ];
    let x = x.min(30.0);
    let term = |n: usize| WEIGHTS[n - 1] / fma(x, x, (n * n) as f64 / 4.0);
    let total = (1..14).rev().map(term).sum::<f64>() + 0.5 / (x * x);
    let pole = if x < TAU {
        2.0 / expm1(2.0 * TAU * x)
    } else {
        0.0
    };
    x * total / PI * exp_wide(wide(-x) * wide(x)) - pole
}

/// `log(|gamma(x)|)` away from the poles: Stirling's series, with reflection for negative `x`.
fn log_gamma(x: f64) -> Wide {
    const HALF_LOG_TAU: Wide = Wide(0.9189385332046728, -3.8782941580672414e-17);
    const STIRLING: [f64; 7] = [
        1.0 / 12.0,
        -1.0 / 360.0,
        1.0 / 1260.0,
        -1.0 / 1680.0,
        1.0 / 1188.0,
        -691.0 / 360360.0,
        1.0 / 156.0,
    ];
    let log = |x: Wide| log_wide(x.0) + wide(x.1 / x.0);
    if x.abs() < 1e-20 {
        return -log_wide(x.abs());
    }
    let (mut y, mut product) = (wide(x.abs()), wide(1.0));
    while y.0 < 16.0 {
        (product, y) = (product * y, y + wide(1.0));
    }
    let tail = wide(polynomial(1.0 / (y.0 * y.0), &STIRLING) / y.0);
    let value = (y + wide(-0.5)) * log(y) + -y + HALF_LOG_TAU + tail + -log(product);
    if x > 0.0 {
        value
    } else {
        -(value + log_wide((x * sinpi(x) / PI).abs()))
    }
}

pub fn lgamma(x: f64) -> f64 {
    if x == 1.0 || x == 2.0 {
        0.0
    } else if x <= 0.0 && x == floor(x) {
        INFINITY
    } else if x < 1e300 {
        log_gamma(x).0
    } else {
        x * (log(x) - 1.0)
    }
}

pub fn tgamma(x: f64) -> f64 {
    if x == 0.0 {
        1.0 / x
    } else if x.is_nan() || (x < 0.0 && x == floor(x)) {
        NAN
    } else {
        exp_wide(log_gamma(x.min(200.0))).copysign(if x < 0.0 { sinpi(x) } else { 1.0 })
    }
}
