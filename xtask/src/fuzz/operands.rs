//! Random operands: constants, parameters, invariants, and expressions of a loop's counters.

use mir_ir::{BinaryOp, Int, Intrinsic, Predicate};

use super::writer::{Term, Writer, number};

const MAX_PARAMETERS: usize = 4;

impl Writer {
    pub fn small(&mut self, width: u32) -> Term {
        number(width, self.pick(&[1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 10]))
    }

    pub fn constant(&mut self, width: u32) -> Term {
        let sign = self.any_sign();
        let landmark = match self.rng.u8(..16) {
            ..3 => return number(width, 0),
            3..9 => return self.small(width),
            9..11 => Int::new(width, self.rng.i128(-20..130)),
            11 => Int::new(width, self.rng.i128(..)),
            12 => Int::power_of_two(width, self.rng.u32(..width)),
            _ => Int::max(width, sign),
        };
        let offset = Int::new(width, self.pick(&[0, 0, 0, 1, 1, -1, -2, -5, 3]));
        Term { text: (&landmark + &offset).to_string(), width }
    }

    fn parameter(&mut self, width: u32) -> Term {
        let count = self.parameters.len();
        if count == 0 || (count < MAX_PARAMETERS && self.chance(75)) {
            let width = if self.chance(85) { width } else { self.any_width() };
            self.parameters.push(Term { text: format!("%a{count}"), width });
            return self.parameters[count].clone();
        }
        self.parameters[self.rng.usize(..count)].clone()
    }

    /// A constant in this percentage of cases, and else any invariant.
    pub fn operand(&mut self, width: u32, constants: u8) -> Term {
        if self.chance(constants) { self.constant(width) } else { self.invariant(width) }
    }

    /// A value that the innermost loop does not change.
    pub fn invariant(&mut self, width: u32) -> Term {
        let known = self.scopes.last().map(|scope| &scope.invariants);
        let used =
            known.and_then(|terms| self.rng.choice(terms)).cloned().filter(|_| self.chance(25));
        let term = self.before_loop(|writer| {
            let earlier = writer.rng.choice(&writer.results).cloned().filter(|_| writer.chance(40));
            let base = match used.or(earlier) {
                Some(term) => term,
                None if !writer.scopes.is_empty() && writer.chance(55) => writer.counter(width),
                None => writer.parameter(width),
            };
            let base = writer.resize(&base, width);
            if writer.chance(20) {
                writer.operation(&base, |writer| writer.operand(width, 75))
            } else {
                base
            }
        });
        if let Some(scope) = self.scopes.last_mut() {
            scope.invariants.push(term.clone());
        }
        term
    }

    /// An invariant that is seldom zero.
    pub fn divisor(&mut self, width: u32) -> Term {
        if self.chance(65) {
            return self.small(width);
        }
        let any = self.invariant(width);
        self.before_loop(|writer| match writer.rng.u8(..4) {
            0 => writer.binary(BinaryOp::Or, &any, &number(width, 1)),
            1 => writer.intrinsic(Intrinsic::UMax, &[&any, &number(width, 1)]),
            _ => any,
        })
    }

    pub fn shift_amount(&mut self, width: u32) -> Term {
        number(width, self.pick(&[1, 1, 1, 2, 3, 7]).min(width - 1).into())
    }

    /// The value of a counter of the innermost loop.
    pub fn counter(&mut self, width: u32) -> Term {
        let counters = self.scope().counters.clone();
        let Some(counter) = self.rng.choice(counters) else { return self.constant(width) };
        let value = self.get(counter);
        self.resize(&value, width)
    }

    /// A counter, perhaps scaled and offset before or after it is extended.
    pub fn affine(&mut self, width: u32) -> Term {
        let inner = if self.chance(60) { self.width } else { width };
        let mut term = self.counter(inner);
        if self.chance(25) {
            let (op, factor) = match self.chance(70) {
                true => (BinaryOp::Mul, self.operand(inner, 70)),
                false => (BinaryOp::Shl, self.shift_amount(inner)),
            };
            term = self.binary(op, &term, &factor);
        }
        if self.chance(35) {
            let (op, offset) = (
                self.pick(&[BinaryOp::Add, BinaryOp::Add, BinaryOp::Sub]),
                self.operand(inner, 60),
            );
            term = if self.chance(15) {
                self.binary(op, &offset, &term)
            } else {
                self.binary(op, &term, &offset)
            };
        }
        self.resize(&term, width)
    }

    /// Anything that the innermost loop can compute, with at most `depth` operations in a row.
    pub fn expression(&mut self, width: u32, depth: u32) -> Term {
        let variables = self.scope().variables.clone();
        match (self.rng.u8(..10), self.rng.choice(variables)) {
            (..6, _) if depth > 0 => {
                let inner = if self.chance(75) { width } else { self.any_width() };
                let first = self.expression(inner, depth - 1);
                let result = self.operation(&first, |writer| match writer.chance(50) {
                    true => writer.operand(inner, 60),
                    false => writer.expression(inner, depth - 1),
                });
                self.resize(&result, width)
            }
            (0 | 1 | 6, Some(variable)) => {
                let value = self.get(variable);
                self.resize(&value, width)
            }
            _ => self.affine(width),
        }
    }

    /// Any operation on `a`, and on what `other` makes if it needs a second operand.
    fn operation(&mut self, a: &Term, mut other: impl FnMut(&mut Self) -> Term) -> Term {
        use BinaryOp::{AShr, Add, And, LShr, Mul, Or, SDiv, SRem, Shl, Sub, UDiv, URem, Xor};
        let width = a.width;
        let (op, b) = match self.rng.u8(..40) {
            ..14 => (self.pick(&[Add, Add, Sub, Mul]), other(self)),
            14..17 => (self.pick(&[And, Or, Xor]), other(self)),
            17..19 => (
                self.pick(&[And, And, Or, Xor]),
                number(width, self.pick(&[1, 3, 7, 15, -1, -2, -4])),
            ),
            19..23 => (self.pick(&[Shl, LShr, AShr]), self.shift_amount(width)),
            23..27 => (self.pick(&[UDiv, SDiv, URem, SRem]), self.divisor(width)),
            27 => (self.pick(BinaryOp::ALL), other(self)),
            28..32 => {
                let (predicate, b) = (self.pick(Predicate::ALL), other(self));
                let condition = self.compare(predicate, a, &b);
                let arms =
                    if self.chance(50) { [a.clone(), b] } else { [other(self), other(self)] };
                return self.select(&condition, &arms[0], &arms[1]);
            }
            32..37 => {
                let is_binary =
                    |it: &&Intrinsic| it.picks().is_some() || it.saturating_op().is_some();
                let choices: Vec<_> = Intrinsic::ALL.iter().filter(is_binary).collect();
                let choices = if self.chance(50) { &choices[..4] } else { &choices };
                let (intrinsic, b) = (self.pick(choices), other(self));
                return self.intrinsic(*intrinsic, &[a, &b]);
            }
            37 => {
                let intrinsic =
                    self.pick(&[Intrinsic::Abs, Intrinsic::Abs, Intrinsic::Ctlz, Intrinsic::Cttz]);
                let is_strict = number(1, self.chance(30).into());
                return self.intrinsic(intrinsic, &[a, &is_strict]);
            }
            38 => return self.emit(width, format_args!("freeze i{width} {a}")),
            _ => {
                let narrow = self.rng.u32(1..=width);
                let low = self.resize(a, narrow);
                return self.resize(&low, width);
            }
        };
        self.binary(op, a, &b)
    }
}
