//! The words for each reason why a fact holds.
//!
//! The reasons may grow, so each `match` needs a last arm. The lints below make it an error for a
//! reason that exists today to end up there.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

use mir_ir::{Block, Inst, Names, Predicate, Sign, Value};
use mir_scev::{Evidence, Expr, Kind, NoWrap, Point, Proof, Rule, WhyNoWrap};
use mir_ssa::Loop;
use rustc_hash::FxHashSet;

use crate::Narrator;
use crate::needed_flags::{About, Claim};
use crate::notation::{natural_range, sign_name};
use crate::note::{Note, kind_of};

/// How many of the values behind an exit test are searched for a name.
const MAX_CONE: usize = 32;

/// How many bytes of an instruction are quoted.
const MAX_QUOTED: usize = 400;

/// Ends a fact that rests on one value's flags, and so says nothing of the value's twins.
const OR_POISON: &str = ", or else it is poison";

impl Narrator<'_> {
    /// The terminator of `block` and the values that feed it, the nearest first.
    pub(crate) fn cone(&self, block: Block) -> Vec<Value> {
        let mut cone = Vec::from_iter(self.function.terminator(block).map(|(value, _)| value));
        for next in 0..MAX_CONE {
            let Some(&value) = cone.get(next) else { break };
            if self.function.phi(value).is_none() {
                cone.extend(self.function.operands(value).iter().take(MAX_CONE));
            }
        }
        cone
    }

    /// The value by which the test at the end of `block` reads `e`.
    pub(crate) fn tested(&self, e: Expr, block: Block) -> Option<Value> {
        let is_it = |&value: &Value| {
            self.function.as_int(value).is_none() && self.scev.expr(value) == Some(e)
        };
        self.cone(block).into_iter().find(is_it)
    }

    /// What the test at the end of `block` calls `e`; or else its formula, read as `sign`.
    pub(crate) fn named(&self, e: Expr, block: Block, sign: Sign) -> String {
        self.tested(e, block).map_or_else(|| self.reading(e, sign), |value| self.names.value(value))
    }

    /// `%next (= 2 + 2*k)`
    pub(crate) fn defined(&self, e: Expr, block: Block, sign: Sign) -> String {
        let (name, formula) = (self.named(e, block, sign), self.reading(e, sign));
        if name == formula { name } else { format!("{name} (= {formula})") }
    }

    /// How the way out of `l` from `block` was counted.
    pub(crate) fn rule(&self, rule: Rule, l: Loop, block: Block) -> Note {
        let going_on = |counter, relation: &str, bound, sign| {
            let [counter, bound] = [counter, bound].map(|e| self.defined(e, block, sign));
            Note::because(format!("the loop goes on while {counter} {relation} {bound}"))
        };
        let text = match rule {
            Rule::ReachesValue { counter, bound, evidence } => {
                let note = going_on(counter, "differs from", bound, Sign::Signed);
                let evidence = self.evidence(evidence, [counter, bound]);
                return note.with(self.order_read_as_equality(counter, block)).with([evidence]);
            }
            Rule::LeavesValue { counter, bound } => {
                return going_on(counter, "equals", bound, Sign::Signed);
            }
            Rule::PassesBound { counter, bound, predicate, evidence } => {
                let sign = predicate.sign().unwrap_or(Sign::Signed);
                let mut note = going_on(counter, relation(predicate), bound, sign);
                note.text += &format!(", as {} numbers", sign_name(sign));
                return note.with([self.evidence(evidence, [counter, bound])]);
            }
            Rule::AtOnce => "the test fails the first time that it is made".into(),
            Rule::MustEnd => "the test never changes, and the loop is promised to end".into(),
            Rule::Bisection { counter } => format!(
                "the test comes down to one of {}, which is made of constants, so bisection finds \
                 the first trip that fails it",
                self.defined(counter, block, Sign::Signed)
            ),
            Rule::ShiftsOut(phi) => {
                format!("{} is shifted on each trip, and runs out of bits", self.names.value(phi))
            }
            Rule::BruteForce => "the test depends on constants alone, so the loop was run".into(),
            Rule::FirstFlip { is_sure } => {
                let text = "what the test reads has a closed form, which gives the first trip that fails it";
                let endless = "runs in which it never fails do not count, as `mustprogress` or \
                    `willreturn` forbids them";
                let endless = (!is_sure).then(|| Note::new("note", endless));
                let flags = self.needed_flags(Claim { l, block, about: About::Count });
                return Note::because(text).with(endless).with(flags);
            }
            Rule::Earliest => "it joins several tests, and the first to fail ends the loop".into(),
            Rule::Together => "two tests must fail, and they first do so on the same trip".into(),
            _ => kind_of(&rule),
        };
        Note::because(text)
    }

    /// Says why `%i ule 254` is told as a test against -1, if that is how `block` tests `counter`.
    fn order_read_as_equality(&self, counter: Expr, block: Block) -> Option<Note> {
        let &Inst::Branch(test, _) = self.function.terminator(block)?.1 else { return None };
        let &Inst::ICmp(predicate, sides) = self.function.inst(test)? else { return None };
        (predicate.sign().is_some() && sides.contains(&self.tested(counter, block)?))
            .then(|| Note::because(format!("no other number leads out by `{}`", self.brief(test))))
    }

    fn evidence(&self, evidence: Evidence, [counter, bound]: [Expr; 2]) -> Note {
        let both_move = matches!(self.scev.kind(bound), Kind::Recurrence(_))
            && self.scev.kind(bound) == self.scev.kind(counter);
        let note = |why: &str| Note::because(format!("the counter cannot miss the bound: {why}"));
        match evidence {
            Evidence::UnitStep if both_move => note("the gap between them moves by one"),
            Evidence::UnitStep => note("it moves by one, and so takes every value"),
            Evidence::Divides if both_move => {
                note("each power of two in the step of the gap between them divides that gap")
            }
            Evidence::Divides => note("each power of two in its step divides the distance"),
            Evidence::Room => note("there is room for a step beyond it"),
            // Telling these in full would seem to rest the count on itself.
            Evidence::NoWrap(WhyNoWrap::Ranges | WhyNoWrap::TripCount) => {
                note("a bound on the trips, found first, rules out a wrap")
            }
            Evidence::NoWrap(why) if both_move => {
                note("neither wraps; for one of them, this is why").with([self.why_no_wrap(why)])
            }
            Evidence::NoWrap(why) => note("it does not wrap").with([self.why_no_wrap(why)]),
            Evidence::MustEnd => Note::new(
                "note",
                "runs in which the counter misses the bound do not count: they would never end, \
                 which `mustprogress` or `willreturn` forbids",
            ),
            _ => note(&kind_of(&evidence)),
        }
    }

    /// What each no-wrap flag on the recurrence `value` promises, and why it holds.
    pub(crate) fn promises(&self, value: Value) -> Vec<Note> {
        let Some(e) = self.scev.expr(value) else { return Vec::new() };
        let width = self.scev.width(e);
        let promise = |(kind, flag, text): (NoWrap, &'static str, String)| {
            let always = self.scev.no_wrap(e, kind);
            let why = always.or_else(|| self.scev.value_no_wrap(value, kind))?;
            let unless = if always.is_some() { "" } else { OR_POISON };
            Some(Note::new(flag, text + unless).with([self.why_no_wrap(why)]))
        };
        let [nuw, nsw, nusw] = [
            (
                NoWrap::Unsigned,
                "nuw",
                format!("no step to the next trip overflows an unsigned i{width}"),
            ),
            (
                NoWrap::Signed,
                "nsw",
                format!("no step to the next trip overflows a signed i{width}"),
            ),
            (NoWrap::Offset, "nusw", "no step to the next trip crosses zero".into()),
        ]
        .map(promise);
        nuw.or(nusw).into_iter().chain(nsw).collect()
    }

    fn why_no_wrap(&self, why: WhyNoWrap) -> Note {
        // The words for arithmetic name the counts, and those may rest on this very fact.
        let grounds = |proof| (proof != Proof::Arithmetic).then(|| self.proof(proof));
        match why {
            WhyNoWrap::Ranges => {
                Note::because("the loop makes too few trips for that, given its start and step")
            }
            WhyNoWrap::TripCount => Note::because("a counted exit ends the loop in time"),
            WhyNoWrap::Room(proof) => {
                Note::because("the back edge is taken only while there is room for another step")
                    .with(grounds(proof))
            }
            WhyNoWrap::RoomBeforeTest(proof) => {
                Note::because("every trip that this test decides has room for the step")
                    .with(grounds(proof))
            }
            WhyNoWrap::Poison { value, user } => {
                let name = self.names.value(value);
                let user = Note::because(format!("`{}` must not get poison", self.brief(user)))
                    .at(self.position(user));
                Note::because(format!("a wrap would make {name} poison, and the run undefined"))
                    .at(self.position(value))
                    .with([user])
            }
            WhyNoWrap::Flag(value) => {
                Note::because(format!("a wrap makes `{}` poison", self.brief(value)))
                    .at(self.position(value))
            }
            _ => Note::because(kind_of(&why)),
        }
    }

    /// Why the comparison `test` always gives `answer`.
    pub(crate) fn why_decided(&self, test: Value, answer: bool) -> Option<Note> {
        let &Inst::ICmp(predicate, [a, b]) = self.function.inst(test)? else { return None };
        let holding = if answer { predicate } else { predicate.negated() };
        let sides = [self.scev.expr(a)?, self.scev.expr(b)?];
        Some(self.proof(self.scev.prove(
            holding,
            sides,
            Point::In(self.function.block_of(test)?),
        )?))
    }

    /// The range of `value`, which its own flags may make narrower than that of its expression.
    pub(crate) fn range_note(&self, value: Value) -> Option<Note> {
        let own = natural_range(&self.scev.value_range(value)?)?;
        let always = natural_range(self.scev.range(self.scev.expr(value)?));
        let unless = if always.as_ref() == Some(&own) { "" } else { OR_POISON };
        Some(Note::new("range", own + unless))
    }

    /// The range of each operand of `value` that has one, where `value` stands.
    pub(crate) fn operand_ranges(&self, value: Value) -> Vec<Note> {
        let range = |&operand: &Value| {
            let e = self.scev.expr(operand).filter(|&e| self.scev.as_constant(e).is_none())?;
            let range = self.scev.range_at(e, Point::In(self.function.block_of(value)?));
            let text = format!("{} is {}", self.names.value(operand), natural_range(&range)?);
            Some(Note::new("range", text))
        };
        self.function.operands(value).iter().filter_map(range).collect()
    }

    /// The same, and the range of each counter among them whose own flags tell more.
    pub(crate) fn operand_ranges_with_flags(&self, value: Value) -> Vec<Note> {
        let scev = self.scev;
        let by_flags = |&operand: &Value| {
            let (e, own) = (scev.expr(operand)?, scev.value_range(operand)?);
            let shared = scev.range_at(e, Point::In(self.function.block_of(value)?));
            let is_narrower =
                |sign| own.min(sign) > shared.min(sign) || own.max(sign) < shared.max(sign);
            Sign::BOTH.into_iter().find(|&sign| is_narrower(sign))?;
            let mut unshared = NoWrap::ALL.into_iter().filter(|&it| scev.no_wrap(e, it).is_none());
            let why = unshared.find_map(|kind| scev.value_no_wrap(operand, kind))?;
            let (name, range) = (self.names.value(operand), natural_range(&own)?);
            let note = Note::new("range", format!("{name} is {range}{OR_POISON}"));
            Some(note.with([self.why_no_wrap(why)]))
        };
        let mut notes = self.operand_ranges(value);
        notes.extend(self.function.operands(value).iter().filter_map(by_flags));
        notes
    }

    fn proof(&self, proof: Proof) -> Note {
        match proof {
            Proof::Identical => Note::because("both sides are the same expression"),
            Proof::Ranges => Note::because("the ranges of the two sides decide it"),
            Proof::Arithmetic => Note::because("that follows from the formulas and the counts"),
            Proof::Guard(guard) => {
                let test = match self.function.inst(guard) {
                    Some(&Inst::Branch(condition, _)) => condition,
                    _ => guard,
                };
                Note::because(format!(
                    "the tests on the way settle it, the nearest being `{}`",
                    self.brief(test)
                ))
                .at(self.position(test))
            }
            Proof::Induction(l) => Note::because(format!(
                "it is so when {} is entered, and each trip keeps it so",
                self.loop_name(l)
            )),
            _ => Note::because(kind_of(&proof)),
        }
    }

    pub(crate) fn brief(&self, value: Value) -> String {
        brief(&self.names, value)
    }

    /// The parts of the exits' counts that the test of a bound added to the program's own values.
    fn added_by_bounds(&self) -> FxHashSet<Expr> {
        let mut added = FxHashSet::default();
        for exit in self.flow.loops().flat_map(|l| self.scev.counts(l).exits()) {
            if let (Ok(count), Some(Rule::PassesBound { counter, bound, .. })) =
                (exit.exact(), exit.rule())
            {
                let mut own = [self.parts(counter), self.parts(bound)].concat();
                let parts = self.parts(count);
                // A max in a divisor keeps the step from being zero.
                let quotients = parts.iter().filter(|&&part| *self.scev.kind(part) == Kind::UDiv);
                own.extend(quotients.flat_map(|&it| self.parts(self.scev.operands(it)[1])));
                added.extend(parts.into_iter().filter(|part| !own.contains(part)));
            }
        }
        added
    }

    /// What the odd parts of `e` are for. `e` is a trip count or follows from one.
    pub(crate) fn glossary(&self, e: Expr) -> Vec<Note> {
        let (scev, mut notes) = (self.scev, Vec::<Note>::new());
        let is_one = |&e: &Expr| scev.as_constant(e).is_some_and(mir_ir::Int::is_one);
        let is_at_most_one =
            |e| *scev.kind(e) == Kind::Min(Sign::Unsigned) && scev.operands(e).iter().any(is_one);
        for part in self.parts(e) {
            let (kind, operands) = (scev.kind(part), scev.operands(part));
            let text = if *kind == Kind::Trunc
                && let quotient = operands[0]
                && *scev.kind(quotient) == Kind::UDiv
                && *scev.kind(scev.operands(quotient)[0]) == Kind::Mul
                && !scev.width(quotient).is_power_of_two()
            {
                let [wide, narrow] = [quotient, part].map(|e| scev.width(e));
                format!(
                    "the i{wide} is for a sum such as k*(k-1)/2: dividing brings high bits down, so \
                     the product must keep more than {narrow} bits until then"
                )
            } else if is_at_most_one(part) {
                let divides = self.parts(e).into_iter().any(|it| {
                    *scev.kind(it) == Kind::UDiv
                        && self.parts(scev.operands(it)[0]).into_iter().any(is_at_most_one)
                });
                let purpose =
                    if divides { "; it rounds a quotient up without overflow" } else { "" };
                format!("umin(1, d) is 0 if d is, and else 1{purpose}")
            } else if matches!(kind, Kind::Max(_) | Kind::Min(_))
                && self.added_by_bounds.get_or_init(|| self.added_by_bounds()).contains(&part)
            {
                "a max or min covers the case that the bound is already passed when the loop starts; \
                 a test before the loop that rules this out makes it go"
                    .into()
            } else if *kind == Kind::MinSeq {
                "umin_seq is the least of its operands, and ignores any poison after a zero".into()
            } else if *kind == Kind::UDiv && scev.width(part) == scev.width(e) {
                "/u divides unsigned numbers and rounds down".into()
            } else {
                continue;
            };
            if notes.iter().all(|note| note.text != text) {
                notes.push(Note::new("note", text));
            }
        }
        notes
    }
}

fn relation(predicate: Predicate) -> &'static str {
    match predicate.truth_table() {
        [true, false, false] => "is below",
        [true, true, false] => "is at most",
        [false, false, true] => "is above",
        [false, true, true] => "is at least",
        [_, true, _] => "equals",
        _ => "differs from",
    }
}

/// An instruction on one line, without its metadata.
pub(crate) fn brief(names: &Names, value: Value) -> String {
    let text = names.inst(value);
    let line = text.lines().next().unwrap_or_default();
    let (line, rest) = line.split_at(line.floor_char_boundary(MAX_QUOTED));
    let is_outside_names = |&at: &usize| line[..at].matches('"').count() % 2 == 0;
    match line.match_indices(", !").map(|(at, _)| at).find(is_outside_names) {
        Some(metadata) => line[..metadata].into(),
        None if rest.is_empty() => line.trim_end_matches(" [").into(),
        None => format!("{line} ..."),
    }
}
