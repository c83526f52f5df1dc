//! The words for each cause of a missing formula, and for what would lift it.
//!
//! As in [`words`](crate::words), lints keep every cause out of the last arm of its `match`.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

use mir_ir::{BinaryOp, Function, Inst, Type, Value};
use mir_scev::Opaque;
use mir_ssa::{FlowCache, Loop, can_have_preheader, promote_slots};
use rustc_hash::FxHashSet;

use crate::Narrator;
use crate::note::{Note, kind_of};

/// How many steps a chain of unknown values is followed.
const MAX_CHAIN: usize = 4;
/// How many users of an address are searched for a store.
const MAX_USERS: usize = 1000;

pub(crate) const PROMOTE: &str = "mem2reg turns stack slots into values that the analysis can \
    follow, unless they escape, are indexed by a variable or are used in overlapping pieces: \
    name it in `-passes`, just before what needs it";

/// A value without a formula.
pub(crate) struct Link {
    value: Value,
    pub why: Opaque,
    /// The loop that it comes out of.
    left: Option<Loop>,
}

impl Narrator<'_> {
    /// `value` and the unknown values that it waits for, each with its cause, as `viewer` sees them.
    pub(crate) fn chain(&self, value: Value, mut viewer: Option<Loop>) -> Vec<Link> {
        let (mut chain, mut next) = (Vec::<Link>::new(), Some(value));
        while let Some(value) = next.filter(|_| chain.len() < MAX_CHAIN)
            && chain.iter().all(|link| link.value != value)
        {
            let (why, left) = match (self.scev.why_opaque(value), self.hiding_loop(value, viewer)) {
                (Some(why), hiding) => (why, self.loop_left_for(value).or(hiding)),
                // Without LCSSA, a value may have a formula in its own loop and none after it.
                (None, hiding @ Some(_)) => (Opaque::LoopResult, hiding),
                (None, None) => break,
            };
            chain.push(Link { value, why, left });
            (next, viewer) = match (why, self.carried_out(value)) {
                (Opaque::StepVaries(culprit), _) => (Some(culprit), self.loop_of(value)),
                (_, Some((inside, _))) => (Some(inside), self.loop_of(inside)),
                _ => break,
            };
        }
        chain
    }

    /// The outermost loop that holds `value` and not `viewer`.
    fn hiding_loop(&self, value: Value, viewer: Option<Loop>) -> Option<Loop> {
        let is_unseen = |&l: &Loop| viewer.is_none_or(|viewer| !self.flow.encloses(l, viewer));
        self.flow.loops_around(self.function.block_of(value)?).take_while(is_unseen).last()
    }

    /// The outermost loop that is left on some way to `phi`.
    fn loop_left_for(&self, phi: Value) -> Option<Loop> {
        let home = self.function.phi(phi).and(self.function.block_of(phi))?;
        self.flow.predecessors(home).iter().find_map(|&from| self.loop_left_between(from, home))
    }

    /// Why `value` has no formula in the loop `viewer`, or else outside all loops.
    pub(crate) fn why_unknown(&self, value: Value, viewer: Option<Loop>) -> Vec<Note> {
        let chain = self.chain(value, viewer);
        let help = chain.last().and_then(|root| self.lift(root.value, root.why, viewer));
        let note = |link: &Link| {
            Note::because(format!("{} {}", self.written_name(link.value), self.opaque(link)))
                .at(self.position(link.value))
        };
        chain.iter().map(note).chain(help).collect()
    }

    /// What is wrong with the `obstacle` that keeps `l` from a closed form.
    pub(crate) fn why_not_arithmetic(&self, obstacle: Value, l: Loop) -> Vec<Note> {
        let inst = self.function.inst(obstacle);
        let fault = match (inst, self.function.ty(obstacle)) {
            (Some(Inst::Load(..)), _) => "reads memory".into(),
            (Some(Inst::Call(_)), _) => "is a call".into(),
            (Some(Inst::Freeze(_)), _) => {
                "the solver cannot read; solving an inner loop may have added it".into()
            }
            (_, Type::Ptr(_)) => "is a pointer".into(),
            (_, Type::Float(_)) => "is a floating-point number".into(),
            (Some(Inst::Carried(_)), _) => "is no integer arithmetic".into(),
            (_, Type::Int(width)) => format!("has {width} bits"),
            _ => "is no integer".into(),
        };
        let culprit = match inst {
            Some(_) => format!("`{}`", self.brief(obstacle)),
            None => self.names.value(obstacle),
        };
        let cause = Note::because(format!("a branch or a result needs {culprit}, which {fault}"));
        let help = self.lift(obstacle, Opaque::Memory, Some(l));
        [cause.at(self.position(obstacle))].into_iter().chain(help).collect()
    }

    fn opaque(&self, &Link { value, why, left }: &Link) -> String {
        match why {
            Opaque::Input => "is an input".into(),
            Opaque::Memory => "is loaded from memory".into(),
            Opaque::Call => "is the result of a call".into(),
            Opaque::Operation if let Some(sum) = self.checked_arithmetic(value) => {
                format!("tells whether {sum} overflows")
            }
            Opaque::Operation => {
                let text = self.brief(value);
                let operation =
                    text.strip_prefix(&(self.names.value(value) + " = ")).unwrap_or(&text);
                format!("is `{operation}`, for which the algebra has no term")
            }
            Opaque::Choice => "is one of several values, chosen as the program runs".into(),
            Opaque::LoopResult => {
                let Some(l) = left else { return "comes out of a loop".into() };
                let lack = match self.scev.counts(l).exact() {
                    Ok(_) => "with an unknown or large exit value",
                    Err(_) => "which has no trip count",
                };
                format!("comes out of the loop {}, {lack}", self.loop_name(l))
            }
            Opaque::StepVaries(culprit) if culprit == value => {
                "changes by an amount that depends on its own value".into()
            }
            Opaque::StepVaries(culprit) => {
                format!("has a next value that depends on {}", self.written_name(culprit))
            }
            Opaque::Lags => "has a value on the first trip that does not fit the later ones".into(),
            Opaque::Unsolved => "has a step that is no small polynomial in the trip number".into(),
            Opaque::Irreducible => "lies on a cycle with two ways in, which is no loop".into(),
            Opaque::Undef => "uses `undef`, which may differ at each use".into(),
            Opaque::Unreachable => "is never reached".into(),
            Opaque::TooLarge => "would have an expression over the size limit".into(),
            Opaque::OutOfFocus => "is none of the phis that the analysis was asked about".into(),
            _ => kind_of(&why),
        }
    }

    /// `%a + %b`, if `value` is the overflow bit of that.
    fn checked_arithmetic(&self, value: Value) -> Option<String> {
        let &Inst::ExtractValue(pair, 1) = self.function.inst(value)? else { return None };
        let (op, _) = self.function.inst(pair)?.checked_op()?;
        let symbols = [(BinaryOp::Add, '+'), (BinaryOp::Sub, '-'), (BinaryOp::Mul, '*')];
        let (_, symbol) = symbols.into_iter().find(|it| it.0 == op)?;
        let [a, b] = [0, 1].map(|index| self.written_name(self.function.operands(pair)[index]));
        Some(format!("{a} {symbol} {b}"))
    }

    /// What would give `value` a formula in the loop `viewer`, or else in its own.
    fn lift(&self, value: Value, why: Opaque, viewer: Option<Loop>) -> Option<Note> {
        let own = self.loop_of(value);
        let l = viewer.filter(|&l| own.is_some_and(|own| self.flow.encloses(l, own))).or(own);
        if let Some(&Inst::Load(address, access)) = self.function.inst(value) {
            return match self.is_promotable(value) {
                true => Some(Note::help(PROMOTE)),
                false => self.fixed_address(address, l?).filter(|_| !access.volatile),
            };
        }
        if why == Opaque::Operation && self.could_be_hoisted(value, l?) {
            let hoist = "it is the same on every trip, so `licm` would move it before the loop";
            return Some(Note::help(hoist));
        }
        let peel = "peeling the first trip off the loop would leave a regular value";
        (why == Opaque::Lags).then(|| Note::help(peel))
    }

    fn is_promotable(&self, load: Value) -> bool {
        self.promotable.get_or_init(|| promotable_loads(self.function)).contains(&load)
    }

    /// Whether a load in `l` could leave it, if its `address` is the same on every trip.
    fn fixed_address(&self, address: Value, l: Loop) -> Option<Note> {
        self.scev.is_invariant(self.scev.expr(address)?, l).then_some(())?;
        let overwrites = |&&user: &&Value| {
            matches!(self.function.inst(user), Some(&Inst::Store([_, to], _)) if to == address)
                && self.is_inside(user, l)
        };
        let Some(&store) = self.flow.users(address).iter().take(MAX_USERS).find(overwrites) else {
            return Some(Note::help(
                "its address does not change; if its contents do not, load it before the loop, as \
                 `licm` does where it can tell",
            ));
        };
        let object = self.scev.base(address).and_then(|base| self.function.inst(base));
        let slot = matches!(object, Some(Inst::Alloca(..))).then(|| {
            let text = "mem2reg cannot promote this stack slot: it escapes, is volatile, is not made \
                in the entry block, is indexed by a variable or is used in overlapping pieces";
            Note::new("note", text)
        });
        Some(Note::because("the loop also stores there").at(self.position(store)).with(slot))
    }

    /// Whether `value` has no effect and takes all its operands from outside `l`, and `l` can get a
    /// preheader to hold it.
    fn could_be_hoisted(&self, value: Value, l: Loop) -> bool {
        self.function.effects(value).is_empty()
            && !self.function.operands(value).iter().any(|&operand| self.is_inside(operand, l))
            && can_have_preheader(self.flow, l)
    }

    fn is_inside(&self, value: Value, l: Loop) -> bool {
        self.function.block_of(value).is_some_and(|home| self.flow.contains(l, home))
    }
}

/// The loads that `mem2reg` would remove, found by trying it.
pub(crate) fn promotable_loads(function: &Function) -> FxHashSet<Value> {
    let mut promoted = function.clone();
    promote_slots(&mut promoted, &mut FlowCache::default());
    let loads = function.all_insts().filter(|(_, inst)| matches!(inst, Inst::Load(..)));
    loads.map(|(load, _)| load).filter(|&load| promoted.block_of(load).is_none()).collect()
}
