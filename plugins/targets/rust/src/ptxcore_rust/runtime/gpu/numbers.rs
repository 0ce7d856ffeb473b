//! Integer division, wide products and half-precision conversions.

pub trait Integer {
    fn quotient(self, divisor: Self) -> Self;
    fn rest(self, divisor: Self) -> Self;
}

macro_rules! integers {
    ($($number:ty),*) => {$(
        impl Integer for $number {
            #[inline]
            fn quotient(self, divisor: Self) -> Self {
                if divisor == 0 { !0 } else { self.wrapping_div(divisor) }
            }
            #[inline]
            fn rest(self, divisor: Self) -> Self {
                if divisor == 0 { self } else { self.wrapping_rem(divisor) }
            }
        }
    )*};
}
integers!(i32, u32, i64, u64);

/// `a / b`, which does not stop a kernel when `b` is zero: the result is then all ones.
pub fn div<T: Integer>(a: T, b: T) -> T {
    a.quotient(b)
}

/// `a % b`, or `a` when `b` is zero.
pub fn rem<T: Integer>(a: T, b: T) -> T {
    a.rest(b)
}

pub fn mulhi(a: i32, b: i32) -> i32 {
    ((a as i64 * b as i64) >> 32) as i32
}

pub fn umulhi(a: u32, b: u32) -> u32 {
    ((a as u64 * b as u64) >> 32) as u32
}

pub fn mul64hi(a: i64, b: i64) -> i64 {
    ((a as i128 * b as i128) >> 64) as i64
}

pub fn umul64hi(a: u64, b: u64) -> u64 {
    ((a as u128 * b as u128) >> 64) as u64
}

#[cfg(not(target_arch = "nvptx64"))]
pub fn half_bits_to_float(bits: u16) -> f32 {
    let magnitude = (bits as u32 & 0x7fff) << 13;
    let value = if bits & 0x7c00 == 0x7c00 {
        magnitude | 0x7f80_0000
    } else {
        (f32::from_bits(magnitude) * f32::from_bits((127 + 112) << 23)).to_bits()
    };
    f32::from_bits(value | (bits as u32 & 0x8000) << 16)
}

/// Rounds to nearest, ties to even.
#[cfg(not(target_arch = "nvptx64"))]
pub fn float_to_half_bits(value: f32) -> u16 {
    let bits = value.abs().to_bits();
    let magnitude = if value.is_nan() {
        return 0x7fff;
    } else if value.abs() >= 65520.0 {
        0x7c00
    } else if bits < (127 - 14) << 23 {
        // The last place of 0.5 is that of a subnormal half, so the sum does the rounding.
        (value.abs() + 0.5).to_bits() - 0.5f32.to_bits()
    } else {
        (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13
    };
    (magnitude | value.to_bits() >> 16 & 0x8000) as u16
}
