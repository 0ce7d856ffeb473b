//! C's math functions, and CUDA's additions to them.
//!
//! The CPU uses the C library. A GPU uses an instruction where there is one, and otherwise
//! `soft_math`, which computes single precision by way of double.

#[cfg(target_arch = "nvptx64")]
use super::soft_math;
use core::f64::consts::PI;

/// A function of the C library, with what stands for it on a GPU.
macro_rules! function {
    ($name:ident($($operand:ident: $type:ty),+) -> $result:ty = $on_gpu:expr) => {
        #[inline]
        pub fn $name($($operand: $type),+) -> $result {
            #[cfg(target_arch = "nvptx64")]
            return $on_gpu;
            #[cfg(not(target_arch = "nvptx64"))]
            {
                extern "C" {
                    fn $name($($operand: $type),+) -> $result;
                }
                unsafe { $name($($operand),+) }
            }
        }
    };
}

#[cfg(target_arch = "nvptx64")]
macro_rules! ptx {
    ($instruction:expr, $class:ident, $($operand:ident),+) => {
        unsafe {
            let result;
            core::arch::asm!(
                concat!($instruction, " {}", $(", {", stringify!($operand), "}",)+ ";"),
                out($class) result, $($operand = in($class) $operand,)+ options(pure, nomem)
            );
            result
        }
    };
}

macro_rules! instructions {
    ($($double:ident $single:ident($($x:ident),+) = $ptx64:literal $ptx32:literal;)*) => {$(
        function!($double($($x: f64),+) -> f64 = ptx!($ptx64, reg64, $($x),+));
        function!($single($($x: f32),+) -> f32 = ptx!($ptx32, reg32, $($x),+));
    )*};
}
instructions! {
    sqrt sqrtf(x) = "sqrt.rn.f64" "sqrt.rn.f32";
    fabs fabsf(x) = "abs.f64" "abs.f32";
    floor floorf(x) = "cvt.rmi.f64.f64" "cvt.rmi.f32.f32";
    ceil ceilf(x) = "cvt.rpi.f64.f64" "cvt.rpi.f32.f32";
    trunc truncf(x) = "cvt.rzi.f64.f64" "cvt.rzi.f32.f32";
    rint rintf(x) = "cvt.rni.f64.f64" "cvt.rni.f32.f32";
    nearbyint nearbyintf(x) = "cvt.rni.f64.f64" "cvt.rni.f32.f32";
    fmin fminf(x, y) = "min.f64" "min.f32";
    fmax fmaxf(x, y) = "max.f64" "max.f32";
    fma fmaf(x, y, z) = "fma.rn.f64" "fma.rn.f32";
}

macro_rules! computed {
    ($(($($x:ident),+): $double:ident $single:ident;)*) => {$(
        function!($double($($x: f64),+) -> f64 = soft_math::$double($($x),+));
        function!($single($($x: f32),+) -> f32 = $double($($x as f64),+) as f32);
    )*};
}
macro_rules! unary {
    ($($double:ident $single:ident,)*) => { computed! { $((x): $double $single;)* } };
}
macro_rules! binary {
    ($($double:ident $single:ident,)*) => { computed! { $((x, y): $double $single;)* } };
}
unary! {
    cbrt cbrtf, expm1 expm1f, log logf, log2 log2f, log10 log10f, log1p log1pf, logb logbf,
    sin sinf, cos cosf, tan tanf, asin asinf, acos acosf, atan atanf,
    sinh sinhf, cosh coshf, tanh tanhf, asinh asinhf, acosh acoshf, atanh atanhf,
    erf erff, erfc erfcf, tgamma tgammaf, lgamma lgammaf, round roundf,
}
binary! {
    pow powf, hypot hypotf, atan2 atan2f, fmod fmodf, remainder remainderf, fdim fdimf,
}

function! { exp(x: f64) -> f64 = soft_math::exp(x) }
function! { exp2(x: f64) -> f64 = soft_math::exp2(x) }
function! { exp2f(x: f32) -> f32 = ptx!("ex2.approx.f32", reg32, x) }
function! { expf(x: f32) -> f32 = soft_math::expf(x) }
function! { copysign(x: f64, y: f64) -> f64 = x.copysign(y) }
function! { copysignf(x: f32, y: f32) -> f32 = x.copysign(y) }
function! { ilogb(x: f64) -> i32 = soft_math::ilogb(x) }
function! { ilogbf(x: f32) -> i32 = ilogb(x as f64) }
function! { ldexp(x: f64, n: i32) -> f64 = soft_math::ldexp(x, n) }
function! { ldexpf(x: f32, n: i32) -> f32 = ldexp(x as f64, n) as f32 }
pub use self::{ldexp as scalbn, ldexpf as scalbnf};

macro_rules! for_each_width {
    ($float:ty: $nextafter:ident $frexp:ident $modf:ident) => {
        pub fn $nextafter(x: $float, y: $float) -> $float {
            if x.is_nan() || y.is_nan() {
                x + y
            } else if x == y {
                y
            } else if x == 0.0 {
                <$float>::from_bits(1).copysign(y)
            } else if (x < y) == (x > 0.0) {
                <$float>::from_bits(x.to_bits() + 1)
            } else {
                <$float>::from_bits(x.to_bits() - 1)
            }
        }

        pub unsafe fn $frexp(x: $float, exponent: *mut i32) -> $float {
            *exponent = if x == 0.0 || !x.is_finite() {
                0
            } else {
                ilogb(x as f64) + 1
            };
            ldexp(x as f64, -*exponent) as $float
        }

        pub unsafe fn $modf(x: $float, whole: *mut $float) -> $float {
            *whole = trunc(x as f64) as $float;
            (if x.is_infinite() { 0.0 } else { x - *whole }).copysign(x)
        }
    };
}
for_each_width! { f64: nextafter frexp modf }
for_each_width! { f32: nextafterf frexpf modff }

pub fn exp10(x: f64) -> f64 {
    pow(10.0, x)
}

pub fn rsqrt(x: f64) -> f64 {
    1.0 / sqrt(x)
}

pub fn sinpi(x: f64) -> f64 {
    let turn = x - 2.0 * rint(0.5 * x);
    let folded = fmin(turn.abs(), 1.0 - turn.abs());
    sin(PI * folded).copysign(if folded == 0.0 { x } else { turn })
}

pub fn cospi(x: f64) -> f64 {
    sinpi(0.5 - (x - 2.0 * rint(0.5 * x)).abs())
}

/// Single-precision functions that a GPU approximates with an instruction or two.
macro_rules! approximate {
    ($($name:ident($($x:ident),+) = $on_cpu:expr, $on_gpu:expr;)*) => {$(
        #[inline]
        pub fn $name($($x: f32),+) -> f32 {
            #[cfg(target_arch = "nvptx64")]
            return $on_gpu;
            #[cfg(not(target_arch = "nvptx64"))]
            return $on_cpu;
        }
    )*};
}
approximate! {
    rsqrtf(x) = rsqrt(x as f64) as f32, ptx!("rsqrt.approx.f32", reg32, x);
    fast_expf(x) = expf(x), exp2f(x * core::f32::consts::LOG2_E);
    fast_exp10f(x) = exp10f(x), exp2f(x * core::f32::consts::LOG2_10);
    fast_log2f(x) = log2f(x), ptx!("lg2.approx.f32", reg32, x);
    fast_logf(x) = logf(x), fast_log2f(x) * core::f32::consts::LN_2;
    fast_log10f(x) = log10f(x), fast_log2f(x) * core::f32::consts::LOG10_2;
    fast_sinf(x) = sinf(x), ptx!("sin.approx.f32", reg32, x);
    fast_cosf(x) = cosf(x), ptx!("cos.approx.f32", reg32, x);
    fast_tanf(x) = tanf(x), fast_sinf(x) / fast_cosf(x);
    fast_powf(x, y) = powf(x, y), exp2f(y * fast_log2f(x));
}

macro_rules! by_way_of_double {
    ($($single:ident = $double:ident;)*) => {$(
        pub fn $single(x: f32) -> f32 {
            $double(x as f64) as f32
        }
    )*};
}
by_way_of_double! {
    exp10f = exp10;
    sinpif = sinpi;
    cospif = cospi;
}

macro_rules! classes {
    ($($name:ident = $method:ident;)*) => {$(
        pub fn $name(x: impl Into<f64>) -> bool {
            x.into().$method()
        }
    )*};
}
classes! {
    isnan = is_nan;
    isinf = is_infinite;
    isfinite = is_finite;
    signbit = is_sign_negative;
}
