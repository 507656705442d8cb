//! The grammar of a JSON number.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

/// What a number's last byte was.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Digits {
    Minus,
    Zero,
    Whole,
    Point,
    Fraction,
    E,
    ExponentSign,
    Exponent,
}

impl Digits {
    /// Reads on from `at` as far as the grammar allows. Returns that offset, and the last byte's kind.
    #[inline(always)]
    pub fn run(mut self, bytes: &[u8], mut at: usize) -> (usize, Self) {
        loop {
            if self.is_run() {
                while bytes.get(at).is_some_and(u8::is_ascii_digit) {
                    at += 1;
                }
            }
            match bytes.get(at).and_then(|&byte| self.then(byte)) {
                Some(next) => (at, self) = (at + 1, next),
                None => return (at, self),
            }
        }
    }

    #[inline(always)]
    fn then(self, byte: u8) -> Option<Self> {
        Some(match (self, byte) {
            (Self::Minus, b'0') => Self::Zero,
            (Self::Minus | Self::Whole, b'0'..=b'9') => Self::Whole,
            (Self::Zero | Self::Whole, b'.') => Self::Point,
            (Self::Point | Self::Fraction, b'0'..=b'9') => Self::Fraction,
            (Self::Zero | Self::Whole | Self::Fraction, b'e' | b'E') => Self::E,
            (Self::E, b'+' | b'-') => Self::ExponentSign,
            (Self::E | Self::ExponentSign | Self::Exponent, b'0'..=b'9') => Self::Exponent,
            _ => return None,
        })
    }

    /// Whether more digits leave it as it is.
    fn is_run(self) -> bool {
        matches!(self, Self::Whole | Self::Fraction | Self::Exponent)
    }

    pub fn may_end(self) -> bool {
        matches!(
            self,
            Self::Zero | Self::Whole | Self::Fraction | Self::Exponent
        )
    }
}

#[inline(always)]
pub fn leading_digits(bytes: &[u8; 16]) -> usize {
    dispatch!(Level::baseline(), simd => {
        (u8x16::from_slice(simd, bytes) - b'0').simd_le(9).to_bitmask().trailing_ones() as usize
    })
}
