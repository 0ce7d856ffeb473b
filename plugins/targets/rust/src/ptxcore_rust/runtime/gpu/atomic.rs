//! Atomics on global or shared memory. Each gives the old value.

use super::Word;

pub trait Atomic: Word {
    unsafe fn add(address: *mut Self, value: Self) -> Self;
    unsafe fn exch(address: *mut Self, value: Self) -> Self;
}

pub trait AtomicInteger: Atomic {
    unsafe fn min(address: *mut Self, value: Self) -> Self;
    unsafe fn max(address: *mut Self, value: Self) -> Self;
    unsafe fn and(address: *mut Self, value: Self) -> Self;
    unsafe fn or(address: *mut Self, value: Self) -> Self;
    unsafe fn xor(address: *mut Self, value: Self) -> Self;
    unsafe fn cas(address: *mut Self, expected: Self, value: Self) -> Self;
}

/// One operation, as a PTX instruction and as the value that replaces the old one.
macro_rules! operation {
    ($name:ident($($operand:ident),+), $register:ident, [$($ptx:literal),+], $new:expr) => {
        #[inline]
        unsafe fn $name(address: *mut Self, $($operand: Self),+) -> Self {
            #[cfg(target_arch = "nvptx64")]
            {
                let old;
                core::arch::asm!(
                    concat!("atom.", $($ptx,)+ " {}, [{}]", $(", {", stringify!($operand), "}",)+ ";"),
                    out($register) old, in(reg64) address, $($operand = in($register) $operand),+
                );
                old
            }
            #[cfg(not(target_arch = "nvptx64"))]
            super::backend::update(address, $new)
        }
    };
}

macro_rules! floats {
    ($number:ty, $register:ident, $bits:literal) => {
        impl Atomic for $number {
            operation!(add(value), $register, ["add.f", $bits], |old| old + value);
            operation!(exch(value), $register, ["exch.b", $bits], |_| value);
        }
    };
}
floats!(f32, reg32, 32);
floats!(f64, reg64, 64);

macro_rules! integers {
    ($number:ty, $register:ident, $sign:literal, $bits:literal) => {
        impl Atomic for $number {
            operation! { add(value), $register, ["add.u", $bits], |old| old.wrapping_add(value) }
            operation! { exch(value), $register, ["exch.b", $bits], |_| value }
        }
        impl AtomicInteger for $number {
            operation! { min(value), $register, ["min.", $sign, $bits], |old| old.min(value) }
            operation! { max(value), $register, ["max.", $sign, $bits], |old| old.max(value) }
            operation! { and(value), $register, ["and.b", $bits], |old| old & value }
            operation! { or(value), $register, ["or.b", $bits], |old| old | value }
            operation! { xor(value), $register, ["xor.b", $bits], |old| old ^ value }
            operation! {
                cas(expected, value), $register, ["cas.b", $bits],
                |old| if old == expected { value } else { old }
            }
        }
    };
}
integers!(i32, reg32, "s", 32);
integers!(u32, reg32, "u", 32);
integers!(i64, reg64, "s", 64);
integers!(u64, reg64, "u", 64);

macro_rules! functions {
    ($($name:ident = $bound:ident::$method:ident;)*) => {$(
        pub unsafe fn $name<T: $bound>(address: *mut T, value: T) -> T {
            T::$method(address, value)
        }
    )*};
}
functions! {
    atomic_add = Atomic::add;
    atomic_exch = Atomic::exch;
    atomic_min = AtomicInteger::min;
    atomic_max = AtomicInteger::max;
    atomic_and = AtomicInteger::and;
    atomic_or = AtomicInteger::or;
    atomic_xor = AtomicInteger::xor;
}

pub unsafe fn atomic_sub<T: AtomicInteger>(address: *mut T, value: T) -> T {
    T::add(address, T::from_word(value.to_word().wrapping_neg()))
}

pub unsafe fn atomic_cas<T: AtomicInteger>(address: *mut T, expected: T, value: T) -> T {
    T::cas(address, expected, value)
}
