//! What a web costs as it stands.
//!
//! This imitates instruction selection. From the uses backwards, each value that is needed takes in
//! as many of its operands as the target computes for nothing, and the rest are needed in turn. In
//! doubt it charges too little, which leaves the loop alone.

use mir_ir::{BinaryOp, Block, CastOp, GepStep, Inst, Int, Predicate, Sign, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::cost::{Frequency, LoopCost};
use super::survey::{Survey, without_offset};
use super::target::{Price, Shape, Target};
use super::uses::{Group, Test, Use};
use super::web::Web;

/// An instruction takes in at most this many others.
const MOST_FOLDED: usize = 6;

/// Values with their factors.
type Terms = SmallVec<[(Value, i64); 3]>;

/// A time within one trip.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    position: u32,
    is_on_the_way_out: bool,
}

impl Moment {
    /// While `block` runs, or if that is an exit of the loop, on the edge to it.
    fn of(block: Block, web: &Web) -> Moment {
        let flow = web.scev.flow();
        let is_on_the_way_out = !flow.contains(web.l, block);
        let block = if is_on_the_way_out { flow.predecessors(block)[0] } else { block };
        Moment { position: flow.position(block), is_on_the_way_out }
    }
}

#[derive(Clone, Default)]
struct Sum {
    terms: Terms,
    offset: i64,
}

struct Selector<'a> {
    web: &'a Web<'a>,
    target: &'a Target,
    increments: FxHashSet<Value>,
    cost: LoopCost,
    /// The members and inputs that must be in a register, each with the last moment that needs it.
    needed: FxHashMap<Value, Moment>,
    /// The products and sums that have been paid for.
    paid: FxHashSet<Terms>,
}

pub(super) fn cost(web: &Web, groups: &[Group], survey: &Survey, target: &Target) -> LoopCost {
    let function = web.function();
    let block_of = |value| function.block_of(value).expect("an instruction is in a block");
    let (cost, needed, paid) = Default::default();
    let increments = web.counters().map(|(_, next)| next).collect();
    let mut selector = Selector { web, target, increments, cost, needed, paid };
    let mut addresses = FxHashMap::default();
    for group in groups {
        for it in &group.uses {
            match (&group.test, it.access) {
                (_, Some(size)) => _ = addresses.insert(it.member, size),
                (None, None) => selector.value(it, block_of(it.value)),
                (Some(test), None) => selector.compare(it, test, block_of(it.value)),
            }
        }
    }
    for (_, next) in web.counters() {
        selector.need(next, web.latch);
    }
    for &member in web.members.iter().rev() {
        let block = block_of(member);
        if selector.needed.contains_key(&member) {
            selector.select(member, None, block, survey.frequency(block));
        } else if let Some(&size) = addresses.get(&member) {
            selector.select(member, Some(size), block, survey.frequency(block));
        }
    }
    let mut cost = selector.cost;
    for (phi, next) in web.counters() {
        // A counter that is read after it has been stepped is copied on each trip.
        let is_copied = |&last: &Moment| last > Moment::of(block_of(next), web);
        let copies = u8::from(selector.needed.get(&phi).is_some_and(is_copied));
        cost = cost + LoopCost::of(copies, Frequency::EVERY_TRIP) + LoopCost::REGISTER;
        cost = cost + LoopCost::of(1, Frequency::Once);
        cost.per_trip -= f32::from(web.steps_for_free(web.sequence(phi), target));
    }
    cost
}

impl Selector<'_> {
    fn need(&mut self, value: Value, at: Block) {
        let (web, at) = (self.web, Moment::of(at, self.web));
        let value =
            if web.is_outside(value) { without_offset(web.function(), value) } else { value };
        let last = self.needed.entry(value).or_insert_with(|| {
            self.cost.registers += u32::from(web.is_outside(value) && web.costs_register(value));
            at
        });
        *last = at.max(*last);
    }

    fn value(&mut self, it: &Use, block: Block) {
        let is_counter =
            self.web.function().phi(it.member).is_some() || self.increments.contains(&it.member);
        let is_copied = it.is_consumed && self.target.overwrites && is_counter;
        self.cost = self.cost + LoopCost::of(is_copied.into(), it.frequency);
        // An address that is made from the extension takes in a constant that is added before it.
        match self.as_sum(it.member).filter(|_| it.is_extended && !is_counter) {
            Some(Sum { terms, .. }) if let [(operand, 1)] = terms[..] => self.need(operand, block),
            _ => self.need(it.member, block),
        }
    }

    fn compare(&mut self, it: &Use, test: &Test, block: Block) {
        let function = self.web.function();
        // A step sets flags that tell whether its counter has reached or passed zero.
        let is_stepped = self.increments.contains(&it.member);
        let is_free = match function.as_int(test.bound).and_then(Int::to_i64) {
            Some(0) if test.predicate.sign().is_none() => {
                is_stepped || function.phi(it.member).is_some()
            }
            Some(0) => is_stepped && test.predicate == Predicate::Slt,
            Some(-1) => is_stepped && test.predicate == Predicate::Sgt,
            Some(1) => test.predicate.sign() == Some(Sign::Unsigned),
            _ => false,
        };
        let follows_step = it.is_late || is_stepped && function.block_of(it.member) == Some(block);
        if !(is_free && follows_step) {
            self.cost = self.cost + LoopCost::of(self.target.compare, it.frequency);
        }
        self.need(it.member, block);
        self.need(test.bound, block);
    }

    /// Pays for `member` as an address or in a register.
    fn select(&mut self, member: Value, access: Option<u64>, block: Block, frequency: Frequency) {
        let function = self.web.function();
        let Some(mut sum) = self.as_sum(member) else {
            let instructions = match function.inst(member) {
                Some(Inst::Phi(_)) if block == self.web.scev.flow().header(self.web.l) => return,
                Some(Inst::Phi(_) | Inst::Cast(CastOp::ZExt, _)) => 0,
                Some(Inst::Binary(BinaryOp::Mul, _)) => self.target.multiply(None),
                _ => 1,
            };
            self.cost = self.cost + LoopCost::of(instructions, frequency);
            function.operands(member).iter().for_each(|&operand| self.need(operand, block));
            return;
        };
        for _ in 0..MOST_FOLDED {
            let total = |Price { shared, own }| shared + own;
            let limit = total(self.price(&sum, access));
            let mut wider = (0..sum.terms.len()).filter_map(|term| self.fold(&sum, term));
            let Some(wider) = wider.find(|wider| total(self.price(wider, access)) <= limit) else {
                break;
            };
            sum = wider;
        }
        let price = self.price(&sum, access);
        sum.terms.iter().for_each(|&(value, _)| self.need(value, block));
        // Where an address can add its base, only the product is computed.
        sum.terms.retain(|&mut (_, factor)| factor != 1 || !self.target.has_free_offset(0));
        let is_new = price.shared > 0 && self.paid.insert(sum.terms);
        self.cost =
            self.cost + LoopCost::of(price.own + price.shared * u8::from(is_new), frequency);
    }

    fn price(&self, sum: &Sum, access: Option<u64>) -> Price {
        let mut scaled = sum.terms.iter().map(|&(_, factor)| factor).filter(|&factor| factor != 1);
        let scale = Some(scaled.next().unwrap_or(1));
        let shape = Shape { has_base: sum.terms.len() > 1, scale, offset: sum.offset };
        let mut price = self.target.price(shape, access);
        let further = sum.terms.len().saturating_sub(2) + scaled.count();
        price.own += further.min(64) as u8;
        price
    }

    /// `sum` with one term replaced by its operands, unless that term is computed anyway.
    fn fold(&self, sum: &Sum, term: usize) -> Option<Sum> {
        let (value, factor) = sum.terms[term];
        (self.web.contains(value) && !self.needed.contains_key(&value)).then_some(())?;
        let (inner, mut sum) = (self.as_sum(value)?, sum.clone());
        sum.terms.remove(term);
        sum.terms.extend(inner.terms.iter().map(|&(value, by)| (value, by.wrapping_mul(factor))));
        sum.offset = sum.offset.wrapping_add(inner.offset.wrapping_mul(factor));
        Some(sum)
    }

    /// A member as a sum of multiples of its operands.
    fn as_sum(&self, member: Value) -> Option<Sum> {
        let function = self.web.function();
        let constant = |value| function.as_int(value).and_then(Int::to_i64);
        let mut sum = Sum::default();
        sum.terms = match *function.inst(member)? {
            Inst::Binary(BinaryOp::Add | BinaryOp::Or, [a, b]) => smallvec![(a, 1), (b, 1)],
            Inst::Binary(BinaryOp::Sub, [a, b]) => smallvec![(a, 1), (b, -1)],
            Inst::Binary(BinaryOp::Mul, [a, b]) => {
                smallvec![constant(b).map(|b| (a, b)).or(constant(a).map(|a| (b, a)))?]
            }
            Inst::Binary(BinaryOp::Shl, [a, b]) => smallvec![(a, 1 << (constant(b)? & 63))],
            Inst::Cast(CastOp::Trunc | CastOp::PtrToInt, a) => smallvec![(a, 1)],
            Inst::Gep(ty, ref operands) => {
                let mut terms: Terms = smallvec![(operands[0], 1)];
                for step in function.gep_steps(ty, &operands[1..])? {
                    match step {
                        GepStep::Field(at) => sum.offset = sum.offset.wrapping_add(at as i64),
                        GepStep::Element(index, size) => terms.push((index, size as i64)),
                    }
                }
                terms
            }
            _ => return None,
        };
        sum.terms.retain(|&mut (value, factor)| {
            let Some(constant) = constant(value) else { return true };
            sum.offset = sum.offset.wrapping_add(constant.wrapping_mul(factor));
            false
        });
        Some(sum)
    }
}
