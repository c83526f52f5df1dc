//! What a loop does on each trip.

use mir_ir::BinaryOp::{Add, And, Mul, Or, SDiv, SRem, Shl, Sub, UDiv, URem, Xor};
use mir_ir::{Intrinsic, Predicate, Sign};

use super::writer::{Term, Variable, Writer, number};

type Statements = &'static [(u32, fn(&mut Writer))];

/// Statements that may have a closed form, each with its weight.
pub const SOLVABLE: Statements = &[
    (10, polynomial_sum),
    (3, cascade),
    (4, geometric),
    (3, coupled),
    (4, delayed),
    (3, toggle),
    (2, rotation),
    (3, resetting_counter),
    (7, conditional),
    (5, extreme),
    (3, clamped_step),
    (4, quotient_sum),
    (3, twin_counter),
    (7, nest),
];

/// Statements that give the other passes something to widen, simplify, hoist or reduce.
pub const OTHERS: Statements = &[
    (8, any_update),
    (6, comparison),
    (3, cast_comparison),
    (4, counter_operation),
    (3, neighbours),
    (4, unchanged),
    (6, twin_counter),
    (8, array_read),
    (8, array_write),
    (3, pointer_walk),
    (7, range_check),
    (4, early_exit),
    (2, switch_exit),
    (2, checked_arithmetic),
    (4, call),
    (2, assumption),
    (5, branching),
    (5, nest),
];

impl Writer {
    fn accumulator(&mut self) -> Variable {
        let width = if self.chance(25) { self.pick(&[32, 64]) } else { self.any_width() };
        self.variable(width)
    }

    fn accumulate(&mut self, term: &Term) {
        let (sum, op) = (self.variable(term.width), self.pick(&[Add, Add, Add, Xor]));
        self.update(sum, op, term);
    }

    /// Mixes `term` into a result that depends on each trip's.
    fn remember(&mut self, term: &Term) {
        let history = self.variable_from(&number(32, 0));
        let (old, bits) = (self.get(history), self.extend(term, 32, Sign::Unsigned));
        let scaled = self.flagged(Mul, "", &old, &number(32, 3));
        let new = self.flagged(Xor, "", &scaled, &bits);
        self.set(history, &new);
    }

    /// A test of a counter: against a threshold, for one value, or of a remainder.
    fn condition(&mut self) -> Term {
        let (width, sign) = (self.any_width(), self.any_sign());
        let value = self.affine(width);
        if self.chance(70) {
            let predicate = self.pick(Predicate::ALL).with_sign(sign);
            let bound = if self.chance(10) { self.affine(width) } else { self.operand(width, 35) };
            return self.compare(predicate, &value, &bound);
        }
        let (op, modulus) = (self.pick(&[URem, SRem, And]), self.small(width));
        let residue = self.binary(op, &value, &modulus);
        let (predicate, wanted) =
            (self.pick(&[Predicate::Eq, Predicate::Ne]), self.pick(&[0, 0, 1, 2]));
        self.compare(predicate, &residue, &number(width, wanted))
    }

    /// `if condition { arm(true) } else { arm(false) }`
    fn diamond(&mut self, condition: &Term, mut arm: impl FnMut(&mut Self, bool)) {
        let [yes, no, join] = ["then", "else", "join"].map(|stem| self.name(stem));
        self.branch(condition, [&yes, &no], "");
        for (label, holds) in [(yes, true), (no, false)] {
            self.start(&label);
            arm(self, holds);
            self.line(format_args!("br label %{join}"));
        }
        self.start(&join);
    }

    /// `variable = condition ? new : other`, by a select or by a branch.
    fn assign_if(&mut self, variable: Variable, condition: &Term, [new, other]: [&Term; 2]) {
        if self.chance(60) {
            let chosen = self.select(condition, new, other);
            return self.set(variable, &chosen);
        }
        self.diamond(condition, |writer, holds| {
            writer.set(variable, if holds { new } else { other })
        });
    }

    /// The address of element `index` of an array of integers of `width` bits.
    pub fn address(&mut self, base: &str, width: u32, index: &Term) -> Term {
        let index = if self.chance(75) { self.resize(index, 64) } else { index.clone() };
        let flags = if self.chance(50) { "inbounds ".into() } else { self.flags(&["nusw"]) };
        let flags = flags + &self.flags(&["nuw"]);
        self.emit(
            0,
            format_args!("getelementptr {flags}i{width}, ptr {base}, i{} {index}", index.width),
        )
    }

    /// A stack slot that holds `first` when the innermost loop starts.
    pub fn pointer_variable(&mut self, first: &str) -> String {
        let slot = self.name("%cursor");
        self.slots += &format!("  {slot} = alloca ptr\n");
        self.before_loop(|writer| writer.line(format_args!("store ptr {first}, ptr {slot}")));
        slot
    }

    fn element(&mut self, width: u32) -> Term {
        let index_width = self.pick(&[self.width, self.width, 64]);
        let index = match self.rng.u8(..10) {
            0 => self.operand(index_width, 70),
            1 => self.expression(index_width, 1),
            _ => self.affine(index_width),
        };
        let base = self.pick(&["%p", "%p", "%q", "@cells"]);
        self.address(base, width, &index)
    }

    /// Leaves this loop or an outer one, returns or traps, unless `condition` holds.
    fn escape_unless(&mut self, condition: &Term) {
        let label = self.name("escape");
        let next = self.name("on");
        self.branch(condition, [&next, &label], "");
        self.start(&label);
        match self.rng.u8(..10) {
            ..3 => {
                let callee = self.pick(&["llvm.trap", "panic"]);
                self.line(format_args!("call void @{callee}()\n  unreachable"));
            }
            3..6 => {
                let result = self.operand(64, 100);
                let result = if self.chance(50) { self.expression(64, 0) } else { result };
                self.line(format_args!("ret i64 {result}"));
            }
            _ => {
                let exit = self.scopes[self.rng.usize(..self.scopes.len())].exit.clone();
                self.line(format_args!("br label %{exit}"));
            }
        }
        self.start(&next);
    }
}

/// `s += i * i * (i + c)`
fn polynomial_sum(writer: &mut Writer) {
    let sum = writer.accumulator();
    let width = if writer.chance(80) { sum.width } else { writer.width };
    let mut term = if writer.chance(25) { writer.operand(width, 60) } else { writer.affine(width) };
    for _ in 0..writer.pick(&[0, 0, 0, 1, 1, 2, 3]) {
        let factor = writer.affine(width);
        term = writer.binary(Mul, &term, &factor);
    }
    let (op, term) = (writer.pick(&[Add, Add, Add, Sub]), writer.resize(&term, sum.width));
    writer.update(sum, op, &term);
}

/// `c += k; b += c; a += b`
fn cascade(writer: &mut Writer) {
    let width = writer.any_width();
    let mut step = writer.operand(width, 60);
    for _ in 0..writer.rng.u8(2..5) {
        let sum = writer.variable(width);
        let old = writer.get(sum);
        writer.update(sum, Add, &step);
        step = if writer.chance(50) { old } else { writer.get(sum) };
    }
}

/// `x = a * x + b`, `x = 31 * x + i`, `x <<= 1`
fn geometric(writer: &mut Writer) {
    let x = writer.accumulator();
    let (op, factor) = match writer.chance(70) {
        true => (Mul, writer.operand(x.width, 65)),
        false => (Shl, writer.shift_amount(x.width)),
    };
    writer.update(x, op, &factor);
    let addend = match writer.rng.u8(..3) {
        0 => return,
        1 => writer.operand(x.width, 60),
        _ => writer.affine(x.width),
    };
    let op = writer.pick(&[Add, Add, Add, Sub, Or]);
    writer.update(x, op, &addend);
}

/// `(a, b) = (b, a + k * b)`, or any other linear map of two or three variables.
fn coupled(writer: &mut Writer) {
    let width = writer.any_width();
    let variables: Vec<_> = (0..writer.rng.u8(2..4)).map(|_| writer.variable(width)).collect();
    let old: Vec<_> = variables.iter().map(|&variable| writer.get(variable)).collect();
    for (index, &variable) in variables.iter().enumerate() {
        let mut new = old[(index + 1) % old.len()].clone();
        if index + 1 == old.len() || writer.chance(30) {
            let (other, factor) = (writer.pick(&old), writer.operand(width, 70));
            let other = if writer.chance(50) { writer.binary(Mul, &other, &factor) } else { other };
            let op = writer.pick(&[Add, Add, Sub]);
            new = writer.binary(op, &new, &other);
        }
        writer.set(variable, &new);
    }
}

/// `s += older; older = old; old = i`
fn delayed(writer: &mut Writer) {
    let width = writer.any_width();
    let mut value =
        if writer.chance(20) { writer.operand(width, 50) } else { writer.affine(width) };
    for _ in 0..writer.pick(&[1, 1, 2, 3]) {
        let holder = writer.variable(width);
        let old = writer.get(holder);
        writer.set(holder, &value);
        value = old;
    }
    if writer.chance(70) {
        writer.accumulate(&value);
    }
}

/// `x ^= k`, `x = k - x`, `x |= k`, `x &= k`
fn toggle(writer: &mut Writer) {
    let x = writer.accumulator();
    let operand =
        if writer.chance(15) { writer.affine(x.width) } else { writer.operand(x.width, 50) };
    let (op, old) = (writer.pick(&[Xor, Xor, Sub, Sub, Or, And]), writer.get(x));
    let new = writer.binary(op, &operand, &old);
    writer.set(x, &new);
    if writer.chance(40) {
        writer.accumulate(&old);
    }
}

/// `(a, b, c) = (b, c, a); s += a`
fn rotation(writer: &mut Writer) {
    let width = writer.any_width();
    let variables: Vec<_> = (0..writer.rng.u8(2..5)).map(|_| writer.variable(width)).collect();
    let mut values: Vec<_> = variables.iter().map(|&variable| writer.get(variable)).collect();
    values.rotate_left(1);
    variables.iter().zip(&values).for_each(|(&variable, value)| writer.set(variable, value));
    if writer.chance(50) {
        writer.accumulate(&values[0]);
    }
}

/// `if (++k == m) { k = 0; laps++; }`, or `k = (k + 1) % m`
fn resetting_counter(writer: &mut Writer) {
    let (width, sign) = (writer.any_width(), writer.any_sign());
    let (zero, period) = (number(width, 0), writer.divisor(width));
    let k = if writer.chance(70) { writer.variable_from(&zero) } else { writer.variable(width) };
    writer.update(k, Add, &number(width, 1));
    let next = writer.get(k);
    if writer.chance(25) {
        writer.update(k, URem, &period);
    } else {
        let predicate = writer.pick(&[Predicate::Eq, Predicate::less(sign).negated()]);
        let is_full = writer.compare(predicate, &next, &period);
        writer.assign_if(k, &is_full, [&zero, &next]);
        if writer.chance(40) {
            let lap = writer.extend(&is_full, width, Sign::Unsigned);
            writer.accumulate(&lap);
        }
    }
    if writer.chance(30) {
        writer.accumulate(&next);
    }
}

/// `if (i < k) s += i; else s -= 2`, and `if (i < k) last = i`
fn conditional(writer: &mut Writer) {
    let (x, condition) = (writer.accumulator(), writer.condition());
    let old = writer.get(x);
    let arm = |writer: &mut Writer| {
        let term =
            if writer.chance(40) { writer.operand(x.width, 70) } else { writer.affine(x.width) };
        if writer.chance(25) { term } else { writer.binary(Add, &old, &term) }
    };
    let new = arm(writer);
    let other = if writer.chance(30) { arm(writer) } else { old.clone() };
    writer.assign_if(x, &condition, [&new, &other]);
}

/// `m = max(m, a * i + b)`, and `seen |= i == k`
fn extreme(writer: &mut Writer) {
    if writer.chance(25) {
        let (flag, condition, op) =
            (writer.variable(1), writer.condition(), writer.pick(&[Or, And]));
        return writer.update(flag, op, &condition);
    }
    let best = writer.accumulator();
    let candidate = writer.affine(best.width);
    keep_extreme(writer, best, &candidate);
}

fn keep_extreme(writer: &mut Writer, best: Variable, candidate: &Term) {
    let intrinsic =
        writer.pick(&[Intrinsic::SMax, Intrinsic::SMin, Intrinsic::UMax, Intrinsic::UMin]);
    let old = writer.get(best);
    if let Some(predicate) = intrinsic.picks().filter(|_| writer.chance(40)) {
        let stays = writer.compare(predicate, &old, candidate);
        return writer.assign_if(best, &stays, [&old, candidate]);
    }
    let new = writer.intrinsic(intrinsic, &[&old, candidate]);
    writer.set(best, &new);
}

/// `x = min(x + d, cap)`, `if (x < cap) x += d`, and saturating steps
fn clamped_step(writer: &mut Writer) {
    let x = writer.accumulator();
    let (stride, cap, old) = (writer.divisor(x.width), writer.operand(x.width, 40), writer.get(x));
    let op = writer.pick(&[Add, Add, Sub]);
    let moved = writer.binary(op, &old, &stride);
    match writer.rng.u8(..4) {
        0 => {
            let intrinsic =
                writer.pick(&[Intrinsic::UAddSat, Intrinsic::USubSat, Intrinsic::SAddSat]);
            let new = writer.intrinsic(intrinsic, &[&old, &stride]);
            writer.set(x, &new);
        }
        1 => {
            let predicate = writer.pick(Predicate::ALL);
            let has_room = writer.compare(predicate, &old, &cap);
            writer.assign_if(x, &has_room, [&moved, &old]);
        }
        _ => {
            writer.set(x, &moved);
            keep_extreme(writer, x, &cap);
        }
    }
}

/// `s += i / k`, `s += i % k`, `s += i >> c`, `s += i & c`
fn quotient_sum(writer: &mut Writer) {
    let width = writer.any_width();
    let (op, dividend) =
        (writer.pick(&[UDiv, URem, SDiv, SRem, And, mir_ir::BinaryOp::LShr]), writer.affine(width));
    let divisor = if op.division_sign().is_some() {
        writer.divisor(width)
    } else {
        writer.shift_amount(width)
    };
    let part = writer.binary(op, &dividend, &divisor);
    writer.accumulate(&part);
}

/// A second counter, often equal to one that is there, with flags of its own.
fn twin_counter(writer: &mut Writer) {
    let width = writer.any_width();
    let first = match writer.scope().counters.first().copied().filter(|_| writer.chance(60)) {
        Some(model) => writer.before_loop(|writer| {
            let first = writer.get(model);
            writer.resize(&first, width)
        }),
        None => writer.operand(width, 70),
    };
    let twin = writer.variable_from(&first);
    let stride = if writer.chance(75) {
        number(width, writer.pick(&[1, 1, 1, -1, 2]))
    } else {
        writer.operand(width, 50)
    };
    let (flags, old) = (writer.pick(&["", "", "nsw ", "nuw ", "nuw nsw "]), writer.get(twin));
    let new = writer.flagged(Add, flags, &old, &stride);
    writer.set(twin, &new);
    writer.scope().counters.push(twin);
    if writer.chance(50) {
        let wide = writer.resize(&old, 64);
        writer.accumulate(&wide);
    }
}

/// An inner loop that carries on a variable of this one.
fn nest(writer: &mut Writer) {
    if writer.scopes.len() >= 3 {
        return polynomial_sum(writer);
    }
    let total = writer.accumulator();
    let (old, carries) = (writer.get(total), writer.chance(70));
    let result = writer.any_loop(carries.then_some(old));
    let result = writer.resize(&result, total.width);
    if carries { writer.set(total, &result) } else { writer.update(total, Add, &result) }
}

fn any_update(writer: &mut Writer) {
    let x = writer.accumulator();
    let value = writer.expression(x.width, 2);
    let op = writer.pick(&[Add, Add, Xor]);
    if writer.chance(40) { writer.set(x, &value) } else { writer.update(x, op, &value) }
}

/// Keeps each outcome of a comparison that may be decided or invariant.
fn comparison(writer: &mut Writer) {
    let condition = writer.condition();
    writer.remember(&condition);
}

/// `(long)i < (long)n` and `(char)i == c`, with any mixture of signs
fn cast_comparison(writer: &mut Writer) {
    let (from, to) = (writer.any_width(), writer.pick(&[4, 8, 16, 64]));
    let limit = writer.operand(from, 30);
    let limit = writer.before_loop(|writer| writer.resize(&limit, to));
    let (counter, predicate) = (writer.counter(from), writer.pick(Predicate::ALL));
    let cast = writer.resize(&counter, to);
    let holds = writer.compare(predicate, &cast, &limit);
    writer.remember(&holds);
}

/// `i % n`, `i / n`, `min(i, n)`, `(i + n) - i`: the range of `i` may make each needless.
fn counter_operation(writer: &mut Writer) {
    let width = writer.any_width();
    let (counter, other) = (writer.counter(width), writer.operand(width, 50));
    let result = match writer.rng.u8(..5) {
        ..2 => {
            let op = writer.pick(&[URem, SRem, SRem, SDiv]);
            writer.binary(op, &counter, &other)
        }
        2..4 => {
            use Intrinsic::{SAddSat, SMax, SMin, UAddSat, UMax, UMin, USubSat};
            let intrinsic = writer.pick(&[SMin, SMax, UMin, UMax, SAddSat, UAddSat, USubSat]);
            writer.intrinsic(intrinsic, &[&counter, &other])
        }
        _ => {
            let sum = writer.binary(Add, &counter, &other);
            writer.binary(Sub, &sum, &counter)
        }
    };
    writer.remember(&result);
}

/// `depth++; depth--`: a variable that each trip leaves as it was, which may be an outer counter.
fn unchanged(writer: &mut Writer) {
    let (width, sign) = (writer.width, writer.any_sign());
    let (first, stride) = (writer.invariant(width), writer.operand(width, 80));
    let (depth, bound) = (writer.variable_from(&first), writer.operand(width, 80));
    let old = writer.get(depth);
    if writer.chance(50) {
        writer.update(depth, Add, &stride);
        writer.update(depth, Sub, &stride);
    } else {
        writer.update(depth, Add, &number(width, 0));
    }
    let is_below = writer.compare(Predicate::less(sign), &old, &bound);
    writer.remember(&is_below);
}

/// `p[k * i] = p[k * i + 1] ^ q[i]`, at the width of an address, for `loop-reduce` to group
fn neighbours(writer: &mut Writer) {
    let (index, width) = (writer.variable_from(&number(64, 0)), writer.pick(&[8, 16, 32]));
    let (i, stride) = (writer.get(index), writer.pick(&[1, 2, 3, 5]));
    let first = writer.binary(Mul, &i, &number(64, stride));
    let second = writer.binary(Add, &first, &number(64, 1));
    let [to, from, other] = [("%p", first), ("%p", second), ("%q", i)]
        .map(|(base, at)| writer.address(base, width, &at));
    let [a, b] = [from, other]
        .map(|at| writer.emit(width, format_args!("load i{width}, ptr {at}, align 1")));
    let item = writer.binary(Xor, &a, &b);
    writer.line(format_args!("store i{width} {item}, ptr {to}, align 1"));
    writer.update(index, Add, &number(64, 1));
}

fn array_read(writer: &mut Writer) {
    let width = writer.pick(&[8, 16, 32]);
    let (address, volatile) =
        (writer.element(width), if writer.chance(5) { "volatile " } else { "" });
    let item = writer.emit(width, format_args!("load {volatile}i{width}, ptr {address}, align 1"));
    writer.accumulate(&item);
}

fn array_write(writer: &mut Writer) {
    let width = writer.pick(&[8, 16, 32]);
    let (address, item) = (writer.element(width), writer.expression(width, 1));
    writer.line(format_args!("store i{width} {item}, ptr {address}, align 1"));
}

/// `*q = i; q += c`
fn pointer_walk(writer: &mut Writer) {
    let (cursor, width) = (writer.pointer_variable("%q"), writer.pick(&[8, 16, 32]));
    let (at, item) = (writer.emit(0, format_args!("load ptr, ptr {cursor}")), writer.affine(width));
    writer.line(format_args!("store i{width} {item}, ptr {at}, align 1"));
    let stride = number(64, writer.pick(&[1, 1, 2, -1]));
    let next = writer.address(&at.text, width, &stride);
    writer.line(format_args!("store ptr {next}, ptr {cursor}"));
}

/// `assert!(i + c < length)`
fn range_check(writer: &mut Writer) {
    let width = writer.pick(&[writer.width, writer.width, 64]);
    let (index, length) = (writer.affine(width), writer.operand(width, 20));
    let inside = writer.compare(Predicate::Ult, &index, &length);
    writer.escape_unless(&inside);
}

fn early_exit(writer: &mut Writer) {
    let condition = if writer.chance(70) { writer.condition() } else { writer.expression(1, 2) };
    writer.escape_unless(&condition);
}

fn switch_exit(writer: &mut Writer) {
    let width = writer.any_width();
    let (value, next, exit) =
        (writer.affine(width), writer.name("on"), writer.scope().exit.clone());
    let (default, first) = (writer.pick(&[&next, &next, &next, &exit]), writer.rng.i128(-2..12));
    let cases: String = (0..writer.pick(&[1, 1, 2]))
        .map(|index| {
            let target = if (index == 0) == (default == &next) {
                &exit
            } else {
                writer.pick(&[&next, &exit])
            };
            format!(" i{width} {}, label %{target}", number(width, first + 3 * index))
        })
        .collect();
    writer.line(format_args!("switch i{width} {value}, label %{default} [{cases} ]"));
    writer.start(&next);
}

fn checked_arithmetic(writer: &mut Writer) {
    let width = writer.any_width();
    let (op, a, b) =
        (writer.pick(&[Add, Sub, Mul]), writer.affine(width), writer.operand(width, 80));
    let [result, fits] = writer.checked(op, &a, &b);
    writer.escape_unless(&fits);
    writer.accumulate(&result);
}

/// Of a function that may do anything, of one that comes back, or of one with no effects.
fn call(writer: &mut Writer) {
    let (callee, argument) =
        (writer.pick(&["observe", "observe", "log", "pure"]), writer.expression(64, 1));
    let promise = if writer.chance(30) { "noundef " } else { "" };
    let result = writer.emit(64, format_args!("call i64 @{callee}(i64 {promise}{argument})"));
    if callee == "pure" {
        writer.accumulate(&result);
    }
}

fn assumption(writer: &mut Writer) {
    let (width, predicate) = (
        writer.any_width(),
        writer.pick(&[Predicate::Ne, Predicate::Ule, Predicate::Sle, Predicate::Sge]),
    );
    let (value, bound) = (writer.affine(width), writer.operand(width, 50));
    let holds = writer.compare(predicate, &value, &bound);
    writer.line(format_args!("call void @llvm.assume(i1 {holds})"));
}

/// Statements that do not run on every trip.
fn branching(writer: &mut Writer) {
    let condition = writer.condition();
    writer.diamond(&condition, |writer, holds| {
        if holds || writer.chance(30) {
            writer.statement(50);
        }
    });
}
