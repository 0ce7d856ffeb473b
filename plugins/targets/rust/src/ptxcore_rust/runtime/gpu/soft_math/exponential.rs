//! Exponentials, logarithms and powers.

use super::super::{exp2f, fma, fmaf, rint, sqrt, trunc};
use super::scaling::{ilogb, ldexp, power_of_two};
use super::series::{factorial, series};
use super::wide::{sum, wide, Wide};
use super::{INFINITY, NAN};
use core::f64::consts::*;

pub(super) const WIDE_LN_2: Wide = Wide(LN_2, 2.3190468138462996e-17);

pub fn cbrt(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() {
        return x;
    }
    exp_wide(log_wide(x.abs()) * Wide(1.0 / 3.0, 1.850371707708594e-17)).copysign(x)
}

/// `n` and `m` such that `exp(x)` is `2^n * (1 + m)`.
fn exp_parts(x: Wide) -> (i32, f64) {
    let n = rint(x.0 * LOG2_E);
    let (r, low) = (fma(-n, LN_2, x.0), fma(-n, WIDE_LN_2.1, x.1));
    let tail = r * r * series!(r, 12, |n| 1.0 / factorial(n + 2));
    (n as i32, r + fma(low, 1.0 + r + tail, tail))
}

pub(super) fn exp_wide(x: Wide) -> f64 {
    if x.0.abs() > 800.0 {
        return if x.0 > 0.0 { INFINITY } else { 0.0 };
    }
    let (n, m) = exp_parts(x);
    ldexp(1.0 + m, n)
}

pub fn exp(x: f64) -> f64 {
    exp_wide(wide(x))
}

pub fn exp2(x: f64) -> f64 {
    exp_wide(wide(x.clamp(-2000.0, 2000.0)) * WIDE_LN_2)
}

pub fn expf(x: f32) -> f32 {
    const HIGH: f32 = LOG2_E as f32;
    let x = x.clamp(-110.0, 110.0);
    let n = (x * HIGH) as i32 / 2;
    let rest = fmaf(
        x,
        (LOG2_E - HIGH as f64) as f32,
        fmaf(x, HIGH, (-2 * n) as f32),
    );
    let scale = f32::from_bits(((n + 127) as u32) << 23);
    exp2f(rest) * scale * scale
}

pub fn expm1(x: f64) -> f64 {
    if x == 0.0 {
        return x;
    } else if x.abs() > 40.0 {
        return exp(x) - 1.0;
    }
    let (n, m) = exp_parts(wide(x));
    fma(power_of_two(n), m, power_of_two(n) - 1.0)
}

/// For a positive, finite `x`: with `x = 2^n * m`, `log(m)` is `2 * atanh((m - 1) / (m + 1))`.
pub(super) fn log_wide(x: f64) -> Wide {
    let mut n = ilogb(x);
    let mut m = ldexp(x, -n);
    if m > SQRT_2 {
        (m, n) = (m / 2.0, n + 1);
    }
    let below = sum(m, 1.0);
    let high = (m - 1.0) / below.0;
    let s = Wide(
        high,
        fma(-high, below.1, fma(-high, below.0, m - 1.0)) / below.0,
    );
    let square = s * s;
    let tail = square.0 * series!(square.0, 11, |n| 1.0 / (2 * n + 5) as f64);
    let half = s + s * square * (Wide(1.0 / 3.0, 1.850371707708594e-17) + wide(tail));
    wide(n as f64) * WIDE_LN_2 + Wide(2.0 * half.0, 2.0 * half.1)
}

fn scaled_log(x: f64, scale: Wide) -> f64 {
    if x == 0.0 {
        -INFINITY
    } else if x > 0.0 && x < INFINITY {
        (log_wide(x) * scale).0
    } else {
        sqrt(x)
    }
}

pub fn log(x: f64) -> f64 {
    scaled_log(x, wide(1.0))
}

pub fn log2(x: f64) -> f64 {
    scaled_log(x, Wide(LOG2_E, 2.0355273740931033e-17))
}

pub fn log10(x: f64) -> f64 {
    scaled_log(x, Wide(LOG10_E, 1.098319650216765e-17))
}

pub fn log1p(x: f64) -> f64 {
    let Wide(high, low) = sum(1.0, x);
    if high == 1.0 {
        x
    } else if high > 0.0 && high < INFINITY {
        log(high) + low / high
    } else {
        log(high)
    }
}

pub fn pow(x: f64, y: f64) -> f64 {
    if y == 0.0 || x == 1.0 {
        return 1.0;
    } else if x.is_nan() || y.is_nan() || (x < 0.0 && x.is_finite() && trunc(y) != y) {
        return NAN;
    }
    let size = if x == -1.0 {
        1.0
    } else if x == 0.0 || x.is_infinite() || y.abs() > 1e30 {
        if (x.abs() > 1.0) == (y > 0.0) {
            INFINITY
        } else {
            0.0
        }
    } else {
        exp_wide(log_wide(x.abs()) * wide(y))
    };
    let odd = trunc(y) == y && trunc(y / 2.0) != y / 2.0;
    if odd {
        size.copysign(x)
    } else {
        size
    }
}
