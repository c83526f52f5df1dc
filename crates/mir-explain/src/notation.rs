//! Expressions and ranges as a person would write them.
//!
//! | The analysis prints | This writes |
//! |---|---|
//! | `{%a,+,4}<%loop>` | `%a + 4*k` |
//! | `(-1 + (1 smax %n))` | `smax(1, %n) - 1` |
//! | `[1,-2147483648)` | `1 to 2147483647` |

use mir_ir::{CastOp, Int, Sign, Whole};
use mir_scev::{Expr, Kind, Range};
use mir_ssa::Loop;

use crate::Narrator;

/// A larger expression teaches nothing. The limit also bounds the recursion here.
pub(crate) const MAX_NODES: u32 = 200;

/// One summand, with its sign set apart.
struct Term {
    is_negative: bool,
    text: String,
}

impl Narrator<'_> {
    pub(crate) fn loop_name(&self, l: Loop) -> String {
        self.names.block(self.flow.header(l))
    }

    /// What the iteration number of `l` is called: `k`, or `k1`, `k2` and so on in a nest.
    pub(crate) fn iteration(&self, l: Loop) -> String {
        match self.flow.depth(l) {
            1 if self.flow.children(l).is_empty() => "k".into(),
            depth => format!("k{depth}"),
        }
    }

    /// `e`, with its constants signed.
    pub(crate) fn formula(&self, e: Expr) -> String {
        if self.scev.size(e) > MAX_NODES {
            return format!("an expression of {} terms", self.scev.size(e));
        }
        let mut text = String::new();
        for term in self.terms(e) {
            text += match (text.is_empty(), term.is_negative) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &term.text;
        }
        text
    }

    /// The same, but a constant on its own is read as `sign`.
    pub(crate) fn reading(&self, e: Expr, sign: Sign) -> String {
        self.scev.as_constant(e).map_or_else(|| self.formula(e), |int| int.to_big(sign).to_string())
    }

    fn terms(&self, e: Expr) -> Vec<Term> {
        let (scev, operands) = (self.scev, self.scev.operands(e));
        let call = |name: &str, sign| {
            let arguments: Vec<_> = operands.iter().map(|&part| self.reading(part, sign)).collect();
            format!("{name}({})", arguments.join(", "))
        };
        let cast = |name| format!("{name}({} to i{})", self.with_width(operands[0]), scev.width(e));
        let infix = |op| format!("{} {op} {}", self.factor(operands[0]), self.factor(operands[1]));
        let text = match *scev.kind(e) {
            Kind::Constant(_) | Kind::Mul => return vec![self.product(e, None)],
            Kind::Add => {
                let last_first = operands.iter().rev();
                let mut terms: Vec<_> = last_first.flat_map(|&part| self.terms(part)).collect();
                terms.sort_by_key(|term| term.is_negative);
                return terms;
            }
            Kind::Recurrence(l) => return self.polynomial(operands, &self.iteration(l)),
            Kind::Value(value) => self.names.value(value),
            Kind::Global(global) => format!("@{}", self.function.context().global(global).name),
            Kind::Trunc => cast("trunc"),
            Kind::Extend(sign) => cast(CastOp::extension(sign).keyword()),
            Kind::UDiv => infix("/u"),
            Kind::URem => infix("%u"),
            Kind::Max(Sign::Signed) => call("smax", Sign::Signed),
            Kind::Min(Sign::Signed) => call("smin", Sign::Signed),
            Kind::Max(Sign::Unsigned) => call("umax", Sign::Unsigned),
            Kind::Min(Sign::Unsigned) => call("umin", Sign::Unsigned),
            Kind::MinSeq => call("umin_seq", Sign::Unsigned),
            Kind::CountBits(count) => call(count.intrinsic().keyword(), Sign::Unsigned),
            _ => scev.display(e, &self.names).to_string(),
        };
        vec![Term { is_negative: false, text }]
    }

    /// `e`, after its type unless a name or a cast in it shows that.
    fn with_width(&self, e: Expr) -> String {
        let shows_width = |&part: &Expr| {
            matches!(
                self.scev.kind(part),
                Kind::Value(_) | Kind::Global(_) | Kind::Trunc | Kind::Extend(_)
            )
        };
        match self.parts(e).iter().any(shows_width) {
            true => self.formula(e),
            false => format!("i{} {}", self.scev.width(e), self.formula(e)),
        }
    }

    /// `{a,+,b,+,c}` is `a + b*k + c*k*(k-1)/2`.
    fn polynomial(&self, operands: &[Expr], k: &str) -> Vec<Term> {
        let is_zero = |e| self.scev.as_constant(e).is_some_and(Int::is_zero);
        let parts = operands.iter().enumerate().filter(|&(_, &operand)| !is_zero(operand));
        parts
            .flat_map(|(degree, &operand)| match degree {
                0 => self.terms(operand),
                1 => vec![self.product(operand, Some(k.into()))],
                2 => vec![match self.half(operand) {
                    Some(half) => self.product(half, Some(format!("{k}*({k}-1)"))),
                    None => self.product(operand, Some(format!("{k}*({k}-1)/2"))),
                }],
                _ => vec![self.product(operand, Some(format!("choose({k}, {degree})")))],
            })
            .collect()
    }

    /// Half of `e`, if that is an even constant.
    fn half(&self, e: Expr) -> Option<Expr> {
        let even = self.scev.as_constant(e).filter(|int| !int.bit(0))?;
        Some(self.scev.int(even.width(), even.shr(1, Sign::Signed).to_i128(Sign::Signed)?))
    }

    /// `e` as a product, with `last` as one more factor.
    fn product(&self, e: Expr, last: Option<String>) -> Term {
        let all = if *self.scev.kind(e) == Kind::Mul { self.scev.operands(e) } else { &[e] };
        let (number, rest) = match self.scev.as_constant(all[0]) {
            Some(int) if int.width() == 1 => (int.to_big(Sign::Unsigned), &all[1..]),
            Some(int) => (int.to_big(Sign::Signed), &all[1..]),
            None => (Whole::ONE, all),
        };
        let mut factors: Vec<_> = rest.iter().map(|&part| self.factor(part)).chain(last).collect();
        let size = number.to_string().replace('-', "");
        if size != "1" || factors.is_empty() {
            factors.insert(0, size);
        }
        Term { is_negative: number < Whole::ZERO, text: factors.join("*") }
    }

    /// `e`, in parentheses unless it reads as one piece.
    fn factor(&self, e: Expr) -> String {
        let text = self.reading(e, Sign::Unsigned);
        match self.scev.kind(e) {
            Kind::Recurrence(_) if text.chars().all(char::is_alphanumeric) => text,
            Kind::Add | Kind::Mul | Kind::UDiv | Kind::URem | Kind::Recurrence(_) => {
                format!("({text})")
            }
            _ => text,
        }
    }

    /// Every part of `e`, the whole first; none if it is too large to be shown.
    pub(crate) fn parts(&self, e: Expr) -> Vec<Expr> {
        let mut parts = Vec::from_iter((self.scev.size(e) <= MAX_NODES).then_some(e));
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            parts.extend(self.scev.operands(part));
            next += 1;
        }
        parts
    }
}

pub(crate) fn sign_name(sign: Sign) -> &'static str {
    if sign == Sign::Signed { "signed" } else { "unsigned" }
}

/// `0 to 18, a multiple of 2`, with both ends included; `None` if nothing is known.
pub(crate) fn natural_range(range: &Range) -> Option<String> {
    let width = range.width();
    if let Some(only) = range.as_constant() {
        return Some(format!("always {only}"));
    }
    let span = |sign| format!("{} to {}", range.min(sign), range.max(sign));
    // An end that only the zeros at the bottom keep from the type's own says nothing more.
    let step = Whole::ONE << range.trailing_zeros() as usize;
    let is_bounded = |&sign: &Sign| {
        *range.min(sign) > Int::min(width, sign).to_big(sign)
            || range.max(sign) + &step <= Int::max(width, sign).to_big(sign)
    };
    let readings = Sign::BOTH.into_iter().filter(is_bounded);
    let mut parts: Vec<_> = match range.is_non_negative() {
        true => vec![span(Sign::Unsigned)],
        false => readings.map(|sign| format!("{} as {}", span(sign), sign_name(sign))).collect(),
    };
    parts.extend((step > Whole::ONE).then(|| format!("a multiple of {step}")));
    (!parts.is_empty()).then(|| parts.join(", "))
}
