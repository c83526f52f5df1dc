//! Loops with a closed form, named after their family. See docs/closed-forms.md.

#[unsafe(no_mangle)]
pub fn range_signed_inclusive(a: i64, b: i64) -> i64 {
    let mut s = 0i64;
    for i in a..=b {
        s = s.wrapping_add(i.wrapping_mul(i));
    }
    s
}

#[unsafe(no_mangle)]
pub fn range_bytes_widened(a: u8, b: u8) -> u32 {
    let mut s = 0;
    for i in a..=b {
        s += u32::from(i);
    }
    s
}

#[unsafe(no_mangle)]
pub fn range_reversed_steps(n: u32) -> u64 {
    let mut s = 0;
    for i in (0..n).rev().step_by(4) {
        s += u64::from(i);
    }
    s
}

#[unsafe(no_mangle)]
pub fn range_inclusive_steps(a: usize, b: usize, step: usize) -> usize {
    let mut s = 0usize;
    for i in (a..=b).step_by(step | 1) {
        s = s.wrapping_add(i);
    }
    s
}

#[unsafe(no_mangle)]
pub fn nest_inclusive(n: u32) -> u32 {
    let mut s = 0u32;
    for i in 1..=n {
        for j in 1..=i {
            s = s.wrapping_add(j);
        }
    }
    s
}

#[unsafe(no_mangle)]
pub fn geometric_inclusive(n: u16, x: u64) -> u64 {
    let mut h = 1u64;
    for i in (1..=n).rev() {
        h = h.wrapping_mul(x).wrapping_add(i.into());
    }
    h
}

#[unsafe(no_mangle)]
pub fn coupled_wide_fibonacci(n: u64) -> u128 {
    (0..n).fold((0u128, 1u128), |(a, b), _| (b, a.wrapping_add(b))).0
}

#[unsafe(no_mangle)]
pub fn shift_trailing_ones(mut x: u64) -> u32 {
    let mut n = 0;
    while x & 1 == 1 {
        x >>= 1;
        n += 1;
    }
    n
}

#[unsafe(no_mangle)]
pub fn conditional_evens(n: u64) -> u64 {
    let mut s = 0u64;
    for i in 1..=n {
        if i % 2 == 0 {
            s = s.wrapping_add(i);
        }
    }
    s
}

#[unsafe(no_mangle)]
pub fn monotone_saturating(mut x: u16, step: u16, n: u32) -> u16 {
    for _ in 0..n {
        x = x.saturating_add(step);
    }
    x
}

#[unsafe(no_mangle)]
pub fn range_reversed_inclusive(a: i32, b: i32) -> i64 {
    let mut s = 0i64;
    for i in (a..=b).rev() {
        s = s.wrapping_add(i64::from(i) * 3 + 1);
    }
    s
}

#[unsafe(no_mangle)]
pub fn range_stepped_squares(a: u32, b: u32) -> u32 {
    let mut s = 0u32;
    for i in (a..b).step_by(6) {
        s = s.wrapping_add(i.wrapping_mul(i));
    }
    s
}

#[unsafe(no_mangle)]
pub fn range_inclusive_by_two(n: u64) -> u64 {
    let mut s = 0u64;
    for i in (1..=n).step_by(2) {
        s = s.wrapping_add(i);
    }
    s
}

#[unsafe(no_mangle)]
pub fn periodic_swaps(mut a: u64, mut b: u64, n: u16) -> u64 {
    for _ in 0..=n {
        (a, b) = (b, a);
    }
    a.wrapping_sub(b << 1)
}

#[unsafe(no_mangle)]
pub fn wraparound_inclusive(n: u32) -> u32 {
    let (mut s, mut before) = (0u32, 9u32);
    for i in 0..=n {
        s = s.wrapping_add(before);
        before = i;
    }
    s
}

#[unsafe(no_mangle)]
pub fn divrem_inclusive_quotients(n: u32) -> u64 {
    let mut s = 0u64;
    for i in 1..=n {
        s += u64::from(i / 10);
    }
    s
}
