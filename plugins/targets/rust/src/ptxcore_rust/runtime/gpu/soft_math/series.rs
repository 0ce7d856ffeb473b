//! Power series whose coefficients are worked out when compiling.

use super::super::fma;

pub(super) fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
    coefficients
        .iter()
        .rev()
        .fold(0.0, |total, &c| fma(total, x, c))
}

/// The sum of `coefficient * x^n` over the first `terms` values of `n`.
macro_rules! series {
    ($x:expr, $terms:literal, |$n:ident| $coefficient:expr) => {
        super::series::polynomial(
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
pub(super) use series;

pub(super) const fn factorial(n: usize) -> f64 {
    if n == 0 {
        1.0
    } else {
        n as f64 * factorial(n - 1)
    }
}
