//! Square-and-multiply: `M^n v` in one trip for each bit of `n`.
//!
//! ```text
//! do { if (n & 1) v = M v;  M = M M;  n >>= 1; } while (n != 0);
//! ```
//!
//! An entry that is 0 or 1 in every square of `M` gets no phi and no product. The loop is not linear
//! in its own phis, so the pass leaves it alone when it meets it again.

use mir_ir::{BinaryOp, CastOp, Int, Predicate, Type, Value};
use mir_scev::{MatrixPower, Step};

use super::Emitter;

/// For each entry of the matrix, `Some(false)` if it is 0 in every square and `Some(true)` if 1.
fn fixed_entries(power: &MatrixPower, steps: &[Step]) -> Vec<Option<bool>> {
    let bit = |&id: &usize| match &steps[id] {
        Step::Constant(int) if int.is_zero() || int.is_one() => Some(int.is_one()),
        _ => None,
    };
    let (mut fixed, rows): (Vec<_>, _) =
        (power.matrix.iter().map(bit).collect(), power.vector.len());
    let changes = |fixed: &[Option<bool>], entry: usize| {
        let product = |[a, b]: [usize; 2]| Some(u32::from(fixed[a]? && fixed[b]?));
        let squared: Option<u32> = products(fixed, rows, entry).map(product).sum();
        fixed[entry].is_some_and(|bit| squared != Some(bit.into()))
    };
    while let Some(entry) = (0..fixed.len()).find(|&entry| changes(&fixed, entry)) {
        fixed[entry] = None;
    }
    fixed
}

/// The pairs of entries whose products add up to `entry` of the square, apart from zeros.
fn products(fixed: &[Option<bool>], rows: usize, entry: usize) -> impl Iterator<Item = [usize; 2]> {
    let pairs = (0..rows).map(move |k| [entry / rows * rows + k, k * rows + entry % rows]);
    pairs.filter(|pair| pair.iter().all(|&factor| fixed[factor] != Some(false)))
}

/// A bound on the instructions of the loop.
pub(super) fn size(power: &MatrixPower, steps: &[Step]) -> usize {
    let (fixed, rows) = (fixed_entries(power, steps), power.vector.len());
    let varying = (0..fixed.len()).filter(|&entry| fixed[entry].is_none());
    let squaring: usize = varying.map(|entry| 2 * products(&fixed, rows, entry).count()).sum();
    squaring + 2 * fixed.iter().filter(|&&entry| entry != Some(false)).count() + 2 * rows + 6
}

impl Emitter<'_> {
    /// Emits the loop, and returns the rows of its result.
    pub(super) fn power(
        &mut self,
        power: &MatrixPower,
        steps: &[Step],
        values: &[Value],
    ) -> Vec<Value> {
        let (fixed, rows, before) = (fixed_entries(power, steps), power.vector.len(), self.block);
        let body = self.function.add_block_before(self.header, "square");
        self.emit(|build| build.jump(body));
        self.block = body;
        let mut phi = |start: usize, name| {
            let ty = self.function.ty(values[start]);
            let phi = self.emit(|build| build.phi(ty, name));
            self.function.phi_mut(phi).set(before, values[start]);
            phi
        };
        let exponent = phi(power.exponent, "exponent");
        let vector: Vec<_> = power.vector.iter().map(|&start| phi(start, "state")).collect();
        let entry = |(&start, fixed): (&usize, &Option<bool>)| {
            if fixed.is_some() { values[start] } else { phi(start, "matrix") }
        };
        let matrix: Vec<_> = power.matrix.iter().zip(&fixed).map(entry).collect();

        let is_odd = self.emit(|build| build.cast(CastOp::Trunc, exponent, Type::BOOL, "odd"));
        let mut result = Vec::new();
        for (row, &old) in vector.iter().enumerate() {
            let new =
                self.dot(matrix[row * rows..].iter().zip(&vector).map(|(&a, &b)| [a, b]), old);
            result.push(if new == old {
                old
            } else {
                self.emit(|build| build.select(is_odd, [new, old], ""))
            });
            self.function.phi_mut(old).set(body, result[row]);
        }
        for entry in (0..fixed.len()).filter(|&entry| fixed[entry].is_none()) {
            let pairs = products(&fixed, rows, entry).map(|pair| pair.map(|factor| matrix[factor]));
            let squared = self.dot(pairs, matrix[entry]);
            self.function.phi_mut(matrix[entry]).set(body, squared);
        }

        let [zero, one] = [0, 1].map(|value| self.constant_like(exponent, value));
        let half = self.binary(BinaryOp::LShr, [exponent, one]);
        self.function.phi_mut(exponent).set(body, half);
        let more = self.emit(|build| build.icmp(Predicate::Ne, [half, zero], "more"));
        let after = self.function.add_block_before(self.header, "squared");
        self.emit(|build| build.branch(more, [body, after]));
        self.block = after;
        result
    }

    fn constant_like(&mut self, like: Value, value: i128) -> Value {
        let width = if let Type::Int(width) = self.function.ty(like) { width } else { 1 };
        self.function.int(Int::new(width, value))
    }

    /// The sum of the products of `pairs`, which have the type of `like`.
    fn dot(&mut self, pairs: impl Iterator<Item = [Value; 2]>, like: Value) -> Value {
        let [zero, one] = [0, 1].map(|value| self.constant_like(like, value));
        pairs.filter(|pair| !pair.contains(&zero)).fold(zero, |sum, pair| {
            let product = match pair {
                [unit, other] | [other, unit] if unit == one => other,
                _ => self.binary(BinaryOp::Mul, pair),
            };
            if sum == zero { product } else { self.binary(BinaryOp::Add, [sum, product]) }
        })
    }
}
