//! Writing the text of a random function: instructions, variables and expressions.
//!
//! Variables are stack slots, as a front end would make them, so that any statement can stand in any
//! branch or loop. `mem2reg` turns them into phis afterwards.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use fastrand::Rng;
use mir_ir::{BinaryOp, Int, Intrinsic, Predicate, Sign};

/// Narrow widths reach their edges in few trips.
const WIDTHS: &[u32] =
    &[1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 8, 8, 8, 8, 8, 16, 32, 32, 32, 33, 64, 64, 65, 128];

/// An integer operand.
#[derive(Clone)]
pub struct Term {
    pub text: String,
    pub width: u32,
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// An integer in a stack slot.
#[derive(Clone, Copy)]
pub struct Variable {
    slot: u32,
    pub width: u32,
}

/// A loop that is being written.
#[derive(Default)]
pub struct Scope {
    /// The text that comes before the loop.
    pub before: String,
    /// The variables that its exit tests step.
    pub counters: Vec<Variable>,
    /// All of its variables.
    pub variables: Vec<Variable>,
    /// The invariants that it has used, which are likely to be used again.
    pub invariants: Vec<Term>,
    /// The label after it.
    pub exit: String,
}

pub struct Writer {
    pub rng: Rng,
    pub text: String,
    pub slots: String,
    pub parameters: Vec<Term>,
    pub declarations: BTreeSet<String>,
    /// The enclosing loops, outermost first.
    pub scopes: Vec<Scope>,
    /// The results of the loops so far.
    pub results: Vec<Term>,
    /// Where the next accumulator starts, so that it carries on from that of an outer loop.
    pub carried: Option<Term>,
    /// The width of most values.
    pub width: u32,
    /// The reading of most comparisons and extensions.
    pub sign: Sign,
    /// The percentage of instructions that get a flag.
    flag_rate: u8,
    names: u32,
}

impl Writer {
    pub fn new(mut rng: Rng) -> Writer {
        let (text, slots, parameters, declarations, scopes, results, carried) = Default::default();
        let (width, sign) = (WIDTHS[rng.usize(..WIDTHS.len())], Sign::BOTH[rng.usize(..2)]);
        let flag_rate = [0, 0, 5, 10, 35][rng.usize(..5)];
        Writer {
            rng,
            text,
            slots,
            parameters,
            declarations,
            scopes,
            results,
            carried,
            width,
            sign,
            flag_rate,
            names: 0,
        }
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    pub fn any_width(&mut self) -> u32 {
        if self.chance(70) { self.width } else { self.pick(WIDTHS) }
    }

    pub fn any_sign(&mut self) -> Sign {
        if self.chance(85) { self.sign } else { self.sign.other() }
    }

    pub fn line(&mut self, line: impl fmt::Display) {
        _ = writeln!(self.text, "  {line}");
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn start(&mut self, label: &str) {
        _ = writeln!(self.text, "{label}:");
    }

    /// Writes an instruction with a result; the width of a pointer is given as zero.
    pub fn emit(&mut self, width: u32, instruction: impl fmt::Display) -> Term {
        let text = self.name("%v");
        self.line(format_args!("{text} = {instruction}"));
        Term { text, width }
    }

    /// Goes on if `condition` holds, and else leaves for `label`.
    pub fn leave_unless(&mut self, condition: &Term, label: &str) {
        let next = self.name("on");
        self.branch(condition, [&next, label], "");
        self.start(&next);
    }

    pub fn branch(&mut self, condition: &Term, [yes, no]: [&str; 2], metadata: &str) {
        if self.chance(5) {
            let opposite = self.binary(BinaryOp::Xor, condition, &number(1, 1));
            self.line(format_args!("br i1 {opposite}, label %{no}, label %{yes}{metadata}"));
        } else {
            self.line(format_args!("br i1 {condition}, label %{yes}, label %{no}{metadata}"));
        }
    }

    /// Has `write` write before the innermost loop.
    pub fn before_loop<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let Some(mut scope) = self.scopes.pop() else { return write(self) };
        std::mem::swap(&mut self.text, &mut scope.before);
        let result = write(self);
        std::mem::swap(&mut self.text, &mut scope.before);
        self.scopes.push(scope);
        result
    }

    pub fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("statements are written inside a loop")
    }

    /// A variable of the innermost loop that starts at `first`, an invariant.
    pub fn variable_from(&mut self, first: &Term) -> Variable {
        self.names += 1;
        let variable = Variable { slot: self.names, width: first.width };
        _ = writeln!(self.slots, "  %x{} = alloca i{}", variable.slot, variable.width);
        self.before_loop(|writer| writer.set(variable, first));
        self.scope().variables.push(variable);
        variable
    }

    pub fn variable(&mut self, width: u32) -> Variable {
        let first = match self.carried.take() {
            Some(carried) => self.before_loop(|writer| writer.resize(&carried, width)),
            None => self.operand(width, 55),
        };
        self.variable_from(&first)
    }

    pub fn get(&mut self, Variable { slot, width }: Variable) -> Term {
        self.emit(width, format_args!("load i{width}, ptr %x{slot}"))
    }

    pub fn set(&mut self, Variable { slot, width }: Variable, value: &Term) {
        self.line(format_args!("store i{width} {value}, ptr %x{slot}"));
    }

    /// `variable = variable op operand`
    pub fn update(&mut self, variable: Variable, op: BinaryOp, operand: &Term) {
        let old = self.get(variable);
        let new = self.binary(op, &old, operand);
        self.set(variable, &new);
    }

    /// Some of the `allowed` flags, each with a space after it.
    pub fn flags(&mut self, allowed: &[&str]) -> String {
        allowed
            .iter()
            .filter(|_| self.chance(self.flag_rate))
            .map(|flag| format!("{flag} "))
            .collect()
    }

    pub fn binary(&mut self, op: BinaryOp, a: &Term, b: &Term) -> Term {
        let flags = match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl => {
                self.flags(&["nuw", "nsw"])
            }
            BinaryOp::Or => self.flags(&["disjoint"]),
            BinaryOp::And | BinaryOp::Xor | BinaryOp::URem | BinaryOp::SRem => String::new(),
            _ if self.chance(30) => self.flags(&["exact"]),
            _ => String::new(),
        };
        self.flagged(op, &flags, a, b)
    }

    pub fn flagged(&mut self, op: BinaryOp, flags: &str, a: &Term, b: &Term) -> Term {
        let (a, b) = if op.is_commutative() && self.chance(15) { (b, a) } else { (a, b) };
        self.emit(a.width, format_args!("{} {flags}i{} {a}, {b}", op.keyword(), a.width))
    }

    pub fn compare(&mut self, predicate: Predicate, a: &Term, b: &Term) -> Term {
        let (predicate, a, b) =
            if self.chance(20) { (predicate.swapped(), b, a) } else { (predicate, a, b) };
        let flags = if self.chance(30) { self.flags(&["samesign"]) } else { String::new() };
        let ty = if a.width == 0 { "ptr".into() } else { format!("i{}", a.width) };
        self.emit(1, format_args!("icmp {flags}{} {ty} {a}, {b}", predicate.keyword()))
    }

    pub fn select(&mut self, condition: &Term, a: &Term, b: &Term) -> Term {
        self.emit(a.width, format_args!("select i1 {condition}, i{0} {a}, i{0} {b}", a.width))
    }

    /// `a && b`, with or without the short circuit.
    pub fn both(&mut self, a: &Term, b: &Term) -> Term {
        if self.chance(50) {
            self.binary(BinaryOp::And, a, b)
        } else {
            self.select(a, b, &number(1, 0))
        }
    }

    pub fn resize(&mut self, term: &Term, width: u32) -> Term {
        let sign = self.any_sign();
        self.extend(term, width, sign)
    }

    pub fn extend(&mut self, term: &Term, width: u32, sign: Sign) -> Term {
        let (cast, flags): (_, &[_]) = match sign {
            _ if term.width == width => return term.clone(),
            _ if term.width > width => ("trunc", &["nuw", "nsw"]),
            Sign::Signed => ("sext", &[]),
            Sign::Unsigned => ("zext", &["nneg"]),
        };
        let flags = if self.chance(40) { self.flags(flags) } else { String::new() };
        self.emit(width, format_args!("{cast} {flags}i{} {term} to i{width}", term.width))
    }

    /// The text of a call of an intrinsic, which is declared too.
    fn intrinsic_call(&mut self, intrinsic: Intrinsic, result: &str, operands: &[&Term]) -> String {
        let callee = format!("{result} @llvm.{}.i{}", intrinsic.keyword(), operands[0].width);
        let list =
            |show: fn(&&Term) -> String| operands.iter().map(show).collect::<Vec<_>>().join(", ");
        self.declarations
            .insert(format!("declare {callee}({})", list(|term| format!("i{}", term.width))));
        format!("call {callee}({})", list(|term| format!("i{} {term}", term.width)))
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[&Term]) -> Term {
        let call = self.intrinsic_call(intrinsic, &format!("i{}", operands[0].width), operands);
        self.emit(operands[0].width, call)
    }

    /// The wrapped result of a `with.overflow` intrinsic, and whether it is the true one.
    pub fn checked(&mut self, op: BinaryOp, a: &Term, b: &Term) -> [Term; 2] {
        let (wanted, pair) = (Some((op, self.any_sign())), format!("{{ i{}, i1 }}", a.width));
        let intrinsic = Intrinsic::ALL.iter().find(|intrinsic| intrinsic.checked_op() == wanted);
        let call =
            self.intrinsic_call(*intrinsic.expect("the operation can overflow"), &pair, &[a, b]);
        let both = self.emit(0, call);
        let wrapped = self.emit(1, format_args!("extractvalue {pair} {both}, 1"));
        let fits = self.binary(BinaryOp::Xor, &wrapped, &number(1, 1));
        [self.emit(a.width, format_args!("extractvalue {pair} {both}, 0")), fits]
    }
}

pub fn number(width: u32, value: i128) -> Term {
    Term { text: Int::new(width, value).to_string(), width }
}
