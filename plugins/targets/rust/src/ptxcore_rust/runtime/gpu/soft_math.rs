//! The math functions that a GPU has no instruction for, from series and identities.

use super::{exp2f, floor, fma, fmaf, rint, sinpi, sqrt, trunc};
use core::f64::consts::*;
use core::ops::{Add, Mul, Neg};

const INFINITY: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// A number as the sum of two doubles, for steps that need more than 53 bits.
#[derive(Clone, Copy)]
struct Wide(f64, f64);

const WIDE_LN_2: Wide = Wide(LN_2, 2.3190468138462996e-17);
const HALF_PI: Wide = Wide(FRAC_PI_2, 6.123233995736766e-17);

fn wide(x: f64) -> Wide {
    Wide(x, 0.0)
}

fn sum(a: f64, b: f64) -> Wide {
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

fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
    coefficients
        .iter()
        .rev()
        .fold(0.0, |total, &c| fma(total, x, c))
}

/// The sum of `coefficient * x^n` over the first `terms` values of `n`.
macro_rules! series {
    ($x:expr, $terms:literal, |$n:ident| $coefficient:expr) => {
        polynomial(
            $x,
            &const {
                let (mut table, mut $n) = ([0.0; $terms], 0);
                while $n < $terms {
                    table[$n] = $coefficient;
                    $n += 1;
                }
                table
            },
        )
    };
}

const fn factorial(n: usize) -> f64 {
    if n == 0 {
        1.0
    } else {
        n as f64 * factorial(n - 1)
    }
}

fn power_of_two(n: i32) -> f64 {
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

fn exp_wide(x: Wide) -> f64 {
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
fn log_wide(x: f64) -> Wide {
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
