//! Expressions and the whole analysis as text, in the layout of LLVM's `print<scalar-evolution>`.
//!
//! `{0,+,4}<nuw><%loop>` starts at 0, adds 4 on each trip of `%loop`, and has no unsigned wrap.

use std::fmt::{self, Write};

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Inst, Int, Names, Sign, Value};
use mir_ssa::Loop;

use crate::facts::Interval;
use crate::{Expr, Kind, NoWrap, Range, Scev};

/// An expression with more nodes than this is shown as its size alone.
const MAX_PRINTED: u32 = 20_000;
/// A value's line tells how it varies in this many loops around it.
const MAX_DISPOSITIONS: usize = 16;

#[derive(Clone, Copy)]
struct Shown<'a> {
    scev: &'a Scev<'a>,
    names: &'a Names<'a>,
    expr: Expr,
    /// The pointer that is shown as itself, and not as its address.
    base: Option<Expr>,
    /// The value whose own flags are shown too.
    owner: Option<Value>,
    /// How often this part is written. A remainder is spelled with each operand twice.
    copies: u32,
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scev, names, expr, .. } = *self;
        let (function, width) = (scev.function, scev.width(expr));
        if scev.size(expr).saturating_mul(self.copies) > MAX_PRINTED {
            return write!(out, "<<{} terms>>", scev.size(expr));
        }
        let part = |index: usize| Shown { expr: scev.operands(expr)[index], owner: None, ..*self };
        let cast = |out: &mut fmt::Formatter<'_>, name: &str| {
            write!(
                out,
                "({name} i{} {} to i{width})",
                scev.width(part(0).expr),
                Shown { base: None, ..part(0) }
            )
        };
        let address = |out: &mut fmt::Formatter<'_>, name: String| match self.base == Some(expr) {
            true => out.write_str(&name),
            false => write!(out, "(ptrtoint ptr {name} to i{width})"),
        };
        let [open, between, close] = match *scev.kind(expr) {
            Kind::Constant(ref int) => return int.fmt(out),
            Kind::Value(value) if function.ty(value).is_ptr() => {
                return address(out, names.value(value));
            }
            Kind::Value(value) => return out.write_str(&names.value(value)),
            Kind::Global(global) => {
                return address(out, format!("@{}", function.context().global(global).name));
            }
            Kind::Trunc => return cast(out, "trunc"),
            Kind::Extend(sign) => return cast(out, mir_ir::CastOp::extension(sign).keyword()),
            Kind::CountBits(count) => {
                return write!(out, "{}({})", count.intrinsic().keyword(), part(0));
            }
            Kind::URem => {
                let [a, b] = [0, 1].map(|index| Shown { copies: 2 * self.copies, ..part(index) });
                return write!(out, "((-1 * ({a} /u {b}) * {b}) + {a})");
            }
            Kind::Add => ["(", " + ", ")"],
            Kind::Mul => ["(", " * ", ")"],
            Kind::UDiv => ["(", " /u ", ")"],
            Kind::Max(Unsigned) => ["(", " umax ", ")"],
            Kind::Max(Signed) => ["(", " smax ", ")"],
            Kind::Min(Unsigned) => ["(", " umin ", ")"],
            Kind::Min(Signed) => ["(", " smin ", ")"],
            Kind::MinSeq => ["(", " umin_seq ", ")"],
            Kind::Recurrence(_) => ["{", ",+,", "}"],
        };
        for index in 0..scev.operands(expr).len() {
            write!(out, "{}{}", if index == 0 { open } else { between }, part(index))?;
        }
        out.write_str(close)?;
        for (kind, flag) in [(NoWrap::Unsigned, "<nuw>"), (NoWrap::Signed, "<nsw>")] {
            let own = self.owner.and_then(|owner| scev.value_no_wrap(owner, kind));
            if own.or_else(|| scev.no_wrap(expr, kind)).is_some() {
                out.write_str(flag)?;
            }
        }
        match *scev.kind(expr) {
            Kind::Recurrence(l) => write!(out, "<{}>", names.block(scev.flow.header(l))),
            _ => Ok(()),
        }
    }
}

impl<'f> Scev<'f> {
    fn shown<'a>(&'a self, expr: Expr, names: &'a Names<'a>) -> Shown<'a> {
        Shown { scev: self, names, expr, base: None, owner: None, copies: 1 }
    }

    /// `e` as text, with the `names` of its function.
    pub fn display<'a>(&'a self, e: Expr, names: &'a Names<'a>) -> impl fmt::Display + 'a {
        self.shown(e, names)
    }

    /// The expression of `value` as text, with its own flags and its base as a pointer.
    pub fn display_value<'a>(
        &'a self,
        value: Value,
        names: &'a Names<'a>,
    ) -> Option<impl fmt::Display + 'a> {
        self.shown_value(value, names)
    }

    fn shown_value<'a>(&'a self, value: Value, names: &'a Names<'a>) -> Option<Shown<'a>> {
        let base = self.base(value).and_then(|base| Some(self.split_constant(self.expr(base)?).0));
        Some(Shown { base, owner: Some(value), ..self.shown(self.expr(value)?, names) })
    }

    /// Every expression and count of the function.
    pub fn report(&self) -> String {
        let mut out = String::new();
        // Writing to a string cannot fail.
        let _ = self.write_report(&mut out);
        out
    }

    fn write_report(&self, out: &mut String) -> fmt::Result {
        let (names, name) = (self.function.printed_names(), self.function.name());
        writeln!(
            out,
            "Printing analysis 'Scalar Evolution Analysis' for function '{}':",
            name.trim_matches('"')
        )?;
        writeln!(out, "Classifying expressions for: @{name}")?;
        for (value, inst) in self.function.all_insts() {
            if !matches!(inst, Inst::ICmp(..)) {
                self.write_value(out, value, &names)?;
            }
        }
        writeln!(out, "Determining loop execution counts for: @{name}")?;
        self.flow.loops().rev().try_for_each(|l| self.write_loop(out, l, &names))
    }

    fn write_value(&self, out: &mut String, value: Value, names: &Names) -> fmt::Result {
        let (Some(shown), Some(range)) = (self.shown_value(value, names), self.value_range(value))
        else {
            return Ok(());
        };
        let [unsigned, signed] = Sign::BOTH.map(|sign| half_open(&range, sign));
        write!(out, "  {}\n  -->  {shown} U: {unsigned} S: {signed}", names.inst(value))?;
        if let (Some(l), Some(block)) = (self.loop_of(value), self.function.block_of(value)) {
            match self.exit_value(value, l) {
                Ok(expr) => write!(out, "\t\tExits: {}", Shown { expr, owner: None, ..shown })?,
                Err(_) => write!(out, "\t\tExits: <<Unknown>>")?,
            }
            let dispositions = self.flow.loops_around(block).take(MAX_DISPOSITIONS).map(|l| {
                let disposition = match self.varying_part(shown.expr, l) {
                    Some(_) => "Variant",
                    None if self.is_invariant(shown.expr, l) => "Invariant",
                    None => "Computable",
                };
                format!("{}: {disposition}", names.block(self.flow.header(l)))
            });
            write!(
                out,
                "\t\tLoopDispositions: {{ {} }}",
                dispositions.collect::<Vec<_>>().join(", ")
            )?;
        }
        writeln!(out)
    }

    fn write_loop(&self, out: &mut String, l: Loop, names: &Names) -> fmt::Result {
        let (counts, header) = (self.counts(l), names.block(self.flow.header(l)));
        let has_one_exit = counts.exits().len() == 1;
        let typed = |count: Expr| match self.as_constant(count) {
            Some(int) => format!("{int:?}"),
            None => self.shown(count, names).to_string(),
        };
        let line = |out: &mut String, prefix: &str, what: &str, count: Option<Expr>| match count {
            Some(count) => writeln!(
                out,
                "Loop {header}: {prefix}{what}backedge-taken count is {}",
                typed(count)
            ),
            None => {
                writeln!(out, "Loop {header}: {prefix}Unpredictable {what}backedge-taken count.")
            }
        };
        let per_exit =
            |out: &mut String, what: &str, count: fn(&crate::ExitCount) -> Option<Expr>| {
                counts.exits().iter().filter(|_| !has_one_exit).try_for_each(|exit| {
                    let count = count(exit).map_or("***COULDNOTCOMPUTE***".into(), typed);
                    writeln!(
                        out,
                        "  {what}exit count for {}: {count}",
                        names.block(exit.block())[1..].trim_matches('"')
                    )
                })
            };
        let prefix = if has_one_exit { "" } else { "<multiple exits> " };
        line(out, prefix, "", counts.exact().ok())?;
        per_exit(out, "", |exit| exit.exact().ok())?;
        line(
            out,
            "",
            "constant max ",
            counts.constant_max().map(|most| self.constant(most.clone())),
        )?;
        line(out, "", "symbolic max ", counts.symbolic_max())?;
        per_exit(out, "symbolic max ", crate::ExitCount::symbolic_max)?;
        match counts.exact() {
            Ok(_) => writeln!(out, "Loop {header}: Trip multiple is {}", self.trip_multiple(l)),
            Err(_) => Ok(()),
        }
    }
}

/// An interval as LLVM writes it: the end is excluded, and both numbers are shown signed.
fn half_open(range: &Range, sign: Sign) -> String {
    let (width, interval) = (range.width(), range.reading(sign));
    if *interval == Interval::full(width, sign) {
        return "full-set".into();
    }
    let [low, end] =
        [&interval.low, &(&interval.high + 1)].map(|end| Int::wrap(width, end).to_big(Signed));
    format!("[{low},{end})")
}
