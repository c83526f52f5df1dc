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
u64 affine_meet(u64 lo, u64 hi) { u64 n = 0; while (lo < hi) { lo++; hi--; n += 2; } return n + lo; }
u8 affine_odd_stride(u8 x, u8 goal) { u8 n = 0; while (x != goal) { x += 37; n++; } return n; }
i64 affine_symbolic_stride(i64 a, i64 b, i64 d) { i64 i = a; if (d < 1) return 0; do i += d; while (i <= b); return i; }

u64 poly_wide_product(int n) { u64 s = 0; for (int i = 1; i <= n; i++) s += (u64)i * (i + 1) * (i - 3); return s; }
u32 poly_strided_squares(u32 n, u32 x, u32 d) { u32 s = 0; while (n--) { s += x * x - x; x -= d; } return s; }
u16 poly_narrow_fifth(u64 n) { u16 s = 0; for (u64 i = 0; i != n; i++) s += i * i * i * i * i; return s; }
u64 poly_signed_casts(short n) { u64 s = 0; for (short i = -5; i < n; i++) s += (i64)i * i * i; return s; }
u32 poly_running(u32 n, u32 d) { u32 a = 1, b = 2, c = 3; for (u32 i = 0; i < n; i++) { c += b * a; b += a; a += d; } return c; }

u64 nest_upper_triangle(int n) { u64 s = 0; for (int i = 0; i < n; i++) for (int j = i; j < n; j++) s += (i64)i * j; return s; }
u32 nest_band(int n, int w) { u32 s = 0; for (int i = 0; i < n; i++) for (int j = 0; j < w && j <= i; j++) s += j; return s; }
u32 nest_by_three(int n) { u32 s = 0; for (int i = n; i > 0; i--) for (int j = 0; j < i; j += 3) s++; return s; }
u64 nest_three_deep(u32 n) { u64 s = 0; for (u32 i = 0; i < n; i++) for (u32 j = 0; j < i; j++) for (u32 k = j; k < i; k++) s += k; return s; }
u32 nest_clipped_below(int n, int m) { u32 s = 0; for (int i = 0; i < n; i++) for (int j = i; j < m; j++) s += i; return s; }

u64 geometric_hash(u32 n, u64 h, u8 c) { for (u32 i = 0; i < n; i++) h = (h << 5) + h + c; return h; }
u32 geometric_series(u32 r, int n) { u32 s = 0, p = 1; while (n-- > 0) { s += p; p *= r; } return s; }
u16 geometric_fill(u32 n) { u16 m = 0; for (u32 i = 0; i < n; i++) m = m << 2 | 1; return m; }
u32 geometric_lcg(u32 x, u64 n) { do x = x * 22695477u + 1; while (n-- > 1); return x; }
u64 geometric_quadruple(u64 x, u8 n) { for (u8 i = 0; i < n; i++) x = x * 4 + 3; return x; }

u64 coupled_pell(u32 n) { u64 a = 0, b = 1; for (; n; n--) { u64 t = 2 * b + a; a = b; b = t; } return a; }
u32 coupled_lucas(u32 p, u32 q, u64 n) { u32 a = 2, b = p; do { u32 t = p * b - q * a + 1; a = b; b = t; } while (--n); return b; }
u8 coupled_bytes(u8 x, u8 y, int n) { for (int i = 0; i < n; i++) { x += y; y += 3 * x; } return x ^ y; }
u32 coupled_padovan(int n) { u32 a = 1, b = 1, c = 1; while (n-- > 0) { u32 t = a + b; a = b; b = c; c = t; } return a; }
u64 coupled_complex(u64 p, u64 q, u32 n) { u64 re = 1, im = 0; for (u32 i = 0; i < n; i++) { u64 t = re * p - im * q; im = re * q + im * p; re = t; } return re + 3 * im; }

int shift_log2(u64 x) { int n = -1; while (x) { x >>= 1; n++; } return n; }
int shift_hex_digits(u32 x) { int n = 0; do { n++; x /= 16; } while (x != 0); return n; }
int shift_normalise(u32 x) { int n = 0; if (!x) return 32; while (!(x & 0x80000000u)) { x <<= 1; n++; } return n; }
int shift_add_bits(u32 x) { int n = 0; for (; x; x >>= 1) n += x & 1; return n; }
int shift_decimal_digits(u32 x) { int n = 1; while (x >= 10) { x /= 10; n++; } return n; }
u32 shift_round_up(u32 x) { u32 p = 1; if (x > 1u << 31) return 0; while (p < x) p <<= 1; return p; }
int shift_clear_lowest(u16 x) { int n = 0; while (x) { x &= x - 1; n += 2; } return n; }
int shift_varint_bytes(u64 x) { int n = 1; while (x > 127) { x >>= 7; n++; } return n; }
int shift_out_left(u64 x) { int n = 0; while (x) { x <<= 1; n++; } return n; }

u32 wraparound_neighbours(int n, u32 before) { u32 s = 0; for (int i = 0; i < n; i++) { s += before * i; before = 2 * i + 1; } return s; }
u64 wraparound_three_late(u64 n, u64 a, u64 b, u64 c) { for (u64 i = 0; i < n; i++) { a = b; b = c; c = i * i; } return a; }
u32 wraparound_separator(u32 n, u32 w) { u32 s = 0; _Bool first = 1; for (u32 i = 0; i < n; i++) { if (!first) s += 2; s += w; first = 0; } return s; }
u32 wraparound_previous(int n) { u32 s = 0; int prev = n - 1; for (int i = 0; i < n; i++) { s += (u32)prev * i; prev = i; } return s; }
u16 wraparound_two_late(u16 n, u16 a, u16 b) { u16 s = 0; for (u16 i = 0; i != n; i++) { s += a; a = b; b = 3 * i; } return s; }

i64 periodic_alternating(int n) { i64 s = 0; int sign = 1; for (int i = 0; i < n; i++) { s += sign * (i64)i; sign = -sign; } return s; }
u32 periodic_clock(u32 n) { u32 m = 0, h = 0; while (n--) if (++m == 60) { m = 0; h++; } return h * 100 + m; }
u32 periodic_turns(u32 n, u32 a, u32 b) { u32 s = 0; _Bool t = 0; for (u32 i = 0; i < n; i++) { s += t ? a : b; t = !t; } return s; }
u32 periodic_rotate_bits(u32 x, u32 n) { for (u32 i = 0; i < n; i++) x = x << 3 | x >> 29; return x; }
u32 periodic_ring(u32 n) { u32 p = 0; for (u32 i = 0; i < n; i++) p = (p + 1) % 7; return p; }
u32 periodic_rotate_three(u32 a, u32 b, u32 c, u64 n) { u32 s = 0; while (n--) { u32 t = a; a = b; b = c; c = t; s += a; } return s + b; }
u32 periodic_xor_toggle(u32 x, u32 k, int n) { u32 s = 0; for (int i = 0; i < n; i++) { x ^= k; s += x; } return s; }
u32 periodic_countdown(u32 n) { u32 c = 4, s = 0; for (u32 i = 0; i < n; i++) { s += c; c = c == 0 ? 4 : c - 1; } return s; }

u64 conditional_window(i64 n, i64 lo, i64 hi) { u64 s = 0; for (i64 i = 0; i < n; i++) if (i >= lo && i < hi) s += i; return s; }
u32 conditional_three_or_five(u32 n) { u32 s = 0; for (u32 i = 1; i < n; i++) if (i % 3 == 0 || i % 5 == 0) s += i; return s; }
u32 conditional_skip_one(int n, int k) { u32 s = 0; for (int i = n; i > 0; i--) { if (i == k) continue; s += (u32)i * i; } return s; }
u32 conditional_distance(int n, int k) { u32 s = 0; for (int i = 0; i < n; i++) s += i < k ? k - i : i - k; return s; }
u64 conditional_odd_squares(u32 n) { u64 s = 0; for (u32 i = 0; i < n; i++) if (i & 1) s += (u64)i * i; else s -= 1; return s; }
u32 conditional_symbolic_modulus(u32 n, u32 m) { u32 c = 0; for (u32 i = 0; i < n; i++) if (i % m == 0) c++; return c; }
u32 conditional_scaled_threshold(int n, int t) { u32 s = 0; for (int i = 0; i < n; i++) if (3 * i + 1 > t) s += i; return s; }

int monotone_min(int n, int a, int b) { int m = 1000; for (int i = 0; i < n; i++) { int v = a - b * i; if (v < m) m = v; } return m; }
int monotone_seen(u32 n, u32 k) { int seen = 0; for (u32 i = 0; i < n; i++) seen |= i == k; return seen; }
u32 monotone_drain(u32 level, u32 n) { while (n--) level = level > 5 ? level - 5 : 0; return level; }
int monotone_last_multiple(int n) { int last = -1; for (int i = 0; i < n; i++) if (i % 4 == 1) last = i; return last; }
i64 monotone_max(i64 n, i64 m) { for (i64 i = 0; i < n; i++) if (5 * i - 2 > m) m = 5 * i - 2; return m; }
int monotone_last_below(int n, int t) { int last = -1; for (int i = 0; i < n; i++) if (i < t) last = i; return last; }
int monotone_climb(int x, int cap, u32 n) { for (u32 i = 0; i < n; i++) if (x < cap) x++; return x; }
_Bool monotone_all(u64 a, u64 b, u64 t) { _Bool ok = 1; for (u64 i = a; i < b; i++) ok = ok && i <= t; return ok; }

u64 divrem_reduce(u64 x) { u64 q = 0; while (x >= 1000) { x -= 1000; q++; } return q ^ x; }
int divrem_wrap_angle(int a, int m) { if (m < 1) return 0; while (a < 0) a += m; return a; }
u64 divrem_blocks(u32 n, u32 d) { u64 s = 0; for (u32 i = 0; i < n; i++) s += i / d; return s; }
u32 divrem_low_bits(u32 a, u32 b) { u32 s = 0; for (u32 i = a; i < b; i++) s += (i & 7) + (i >> 2); return s; }
u32 divrem_subtract(u32 a, u32 b) { u32 q = 0; if (!b) return 0; while (a >= b) { a -= b; q++; } return q * 31 + a; }
u64 divrem_remainders(u32 n, u32 m) { u64 s = 0; for (u32 i = 0; i < n; i++) s += i % m; return s; }
int divrem_signed_thirds(int n) { int s = 0; for (int i = 0; i < n; i++) s += i / 3 - i % 5; return s; }
