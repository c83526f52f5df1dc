// Loops with a closed form, named after their family. See docs/closed-forms.md.
#include <stdint.h>
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;

u32 affine_down_by_stride(int top, int floor, int step) { u32 n = 0; if (step <= 0) return 0; for (int i = top; i >= floor; i -= step) n += 3; return n; }
u32 affine_chase(int hare, int tortoise) { u32 n = 0; while (hare < tortoise) { hare += 7; tortoise += 2; n++; } return n; }
u32 affine_until_wrap(u16 x) { u32 n = 0; do { x += 24; n++; } while (x >= 24); return n; }

u64 poly_wide_product(int n) { u64 s = 0; for (int i = 1; i <= n; i++) s += (u64)i * (i + 1) * (i - 3); return s; }
u32 poly_strided_squares(u32 n, u32 x, u32 d) { u32 s = 0; while (n--) { s += x * x - x; x -= d; } return s; }
u16 poly_narrow_fifth(u64 n) { u16 s = 0; for (u64 i = 0; i != n; i++) s += i * i * i * i * i; return s; }

u64 nest_upper_triangle(int n) { u64 s = 0; for (int i = 0; i < n; i++) for (int j = i; j < n; j++) s += (i64)i * j; return s; }
u32 nest_band(int n, int w) { u32 s = 0; for (int i = 0; i < n; i++) for (int j = 0; j < w && j <= i; j++) s += j; return s; }
u32 nest_by_three(int n) { u32 s = 0; for (int i = n; i > 0; i--) for (int j = 0; j < i; j += 3) s++; return s; }

u64 geometric_hash(u32 n, u64 h, u8 c) { for (u32 i = 0; i < n; i++) h = (h << 5) + h + c; return h; }
u32 geometric_series(u32 r, int n) { u32 s = 0, p = 1; while (n-- > 0) { s += p; p *= r; } return s; }
u16 geometric_fill(u32 n) { u16 m = 0; for (u32 i = 0; i < n; i++) m = m << 2 | 1; return m; }

u64 coupled_pell(u32 n) { u64 a = 0, b = 1; for (; n; n--) { u64 t = 2 * b + a; a = b; b = t; } return a; }
u32 coupled_lucas(u32 p, u32 q, u64 n) { u32 a = 2, b = p; do { u32 t = p * b - q * a + 1; a = b; b = t; } while (--n); return b; }
u8 coupled_bytes(u8 x, u8 y, int n) { for (int i = 0; i < n; i++) { x += y; y += 3 * x; } return x ^ y; }

int shift_log2(u64 x) { int n = -1; while (x) { x >>= 1; n++; } return n; }
int shift_hex_digits(u32 x) { int n = 0; do { n++; x /= 16; } while (x != 0); return n; }
int shift_normalise(u32 x) { int n = 0; if (!x) return 32; while (!(x & 0x80000000u)) { x <<= 1; n++; } return n; }
int shift_add_bits(u32 x) { int n = 0; for (; x; x >>= 1) n += x & 1; return n; }
int shift_decimal_digits(u32 x) { int n = 1; while (x >= 10) { x /= 10; n++; } return n; }

u32 wraparound_neighbours(int n, u32 before) { u32 s = 0; for (int i = 0; i < n; i++) { s += before * i; before = 2 * i + 1; } return s; }
u64 wraparound_three_late(u64 n, u64 a, u64 b, u64 c) { for (u64 i = 0; i < n; i++) { a = b; b = c; c = i * i; } return a; }
u32 wraparound_separator(u32 n, u32 w) { u32 s = 0; _Bool first = 1; for (u32 i = 0; i < n; i++) { if (!first) s += 2; s += w; first = 0; } return s; }

i64 periodic_alternating(int n) { i64 s = 0; int sign = 1; for (int i = 0; i < n; i++) { s += sign * (i64)i; sign = -sign; } return s; }
u32 periodic_clock(u32 n) { u32 m = 0, h = 0; while (n--) if (++m == 60) { m = 0; h++; } return h * 100 + m; }
u32 periodic_turns(u32 n, u32 a, u32 b) { u32 s = 0; _Bool t = 0; for (u32 i = 0; i < n; i++) { s += t ? a : b; t = !t; } return s; }
u32 periodic_rotate_bits(u32 x, u32 n) { for (u32 i = 0; i < n; i++) x = x << 3 | x >> 29; return x; }
u32 periodic_ring(u32 n) { u32 p = 0; for (u32 i = 0; i < n; i++) p = (p + 1) % 7; return p; }

u64 conditional_window(i64 n, i64 lo, i64 hi) { u64 s = 0; for (i64 i = 0; i < n; i++) if (i >= lo && i < hi) s += i; return s; }
u32 conditional_three_or_five(u32 n) { u32 s = 0; for (u32 i = 1; i < n; i++) if (i % 3 == 0 || i % 5 == 0) s += i; return s; }
u32 conditional_skip_one(int n, int k) { u32 s = 0; for (int i = n; i > 0; i--) { if (i == k) continue; s += (u32)i * i; } return s; }
u32 conditional_distance(int n, int k) { u32 s = 0; for (int i = 0; i < n; i++) s += i < k ? k - i : i - k; return s; }

int monotone_min(int n, int a, int b) { int m = 1000; for (int i = 0; i < n; i++) { int v = a - b * i; if (v < m) m = v; } return m; }
int monotone_seen(u32 n, u32 k) { int seen = 0; for (u32 i = 0; i < n; i++) seen |= i == k; return seen; }
u32 monotone_drain(u32 level, u32 n) { while (n--) level = level > 5 ? level - 5 : 0; return level; }
int monotone_last_multiple(int n) { int last = -1; for (int i = 0; i < n; i++) if (i % 4 == 1) last = i; return last; }

u64 divrem_reduce(u64 x) { u64 q = 0; while (x >= 1000) { x -= 1000; q++; } return q ^ x; }
int divrem_wrap_angle(int a, int m) { if (m < 1) return 0; while (a < 0) a += m; return a; }
u64 divrem_blocks(u32 n, u32 d) { u64 s = 0; for (u32 i = 0; i < n; i++) s += i / d; return s; }
u32 divrem_low_bits(u32 a, u32 b) { u32 s = 0; for (u32 i = a; i < b; i++) s += (i & 7) + (i >> 2); return s; }
