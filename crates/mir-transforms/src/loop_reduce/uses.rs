//! What a loop needs of its web, in groups that one formula can serve.
//!
//! A *use* is a value that must survive: an address, a comparison, or any other value, in the loop
//! or just after it. Uses whose sequences differ by a constant, such as `p[i].x` and `p[i].y`, form
//! a *group*.

use mir_ir::{BinaryOp, Block, CastOp, Inst, Int, Place, Predicate, Sign, Value, ValueMap};
use mir_scev::{Expr, Kind, Point};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::cost::Frequency;
use super::survey::Survey;
use super::web::{Sequence, Web};

#[derive(Clone, Copy, Debug)]
pub(super) struct Use {
    /// What is replaced: a member, a comparison of one, or an exit phi of one.
    pub value: Value,
    pub member: Value,
    /// The size of the access, if `value` is only ever an address.
    pub access: Option<u64>,
    /// Whether a user is likely to overwrite it, so that a counter cannot serve without a copy.
    pub is_consumed: bool,
    /// Whether its users only extend it.
    pub is_extended: bool,
    /// Where its replacement goes.
    pub place: Place,
    pub frequency: Frequency,
    /// Whether that place comes after the new increments, so that it reads their results.
    pub is_late: bool,
    /// How far it lies from the sequence of its group.
    pub offset: i64,
}

#[derive(Debug)]
pub(super) struct Group {
    /// That of its first use, taken one trip back if the use is late.
    pub sequence: Sequence,
    /// The start of the sequence without its constant, and that constant.
    pub parts: (Expr, Int),
    pub uses: SmallVec<[Use; 2]>,
    /// A comparison has a group to itself.
    pub test: Option<Test>,
}

/// `member predicate bound`
#[derive(Debug)]
pub(super) struct Test {
    pub predicate: Predicate,
    pub bound: Value,
    pub exit: Option<CountedExit>,
}

/// A test that only decides an exit, which every trip reaches and a known trip takes.
#[derive(Debug)]
pub(super) struct CountedExit {
    /// The back edges taken before it leaves.
    pub count: Expr,
    /// The most that `count` can be.
    pub most: u64,
    /// `eq` if the branch leaves on true, else `ne`.
    pub predicate: Predicate,
}

pub(super) struct Needs {
    pub groups: Vec<Group>,
    /// Where the new counters are stepped: where the latch steps an old one, or else at its end.
    pub increment_at: Place,
}

impl Use {
    fn new(value: Value, member: Value, place: Place, frequency: Frequency, is_late: bool) -> Use {
        Use {
            value,
            member,
            access: None,
            is_consumed: false,
            is_extended: false,
            place,
            frequency,
            is_late,
            offset: 0,
        }
    }
}

struct Collector<'a> {
    web: &'a Web<'a>,
    survey: &'a Survey,
    /// A value that differs at each use cannot stand in for its expression.
    may_be_undef: &'a ValueMap<bool>,
    groups: Vec<Group>,
    /// The group of each sequence without its constant.
    index: FxHashMap<Sequence, usize>,
    /// The most back edges that a loop which runs through can take without undefined behaviour.
    most_in_bounds: u64,
}

impl Needs {
    pub fn new(web: &Web, survey: &Survey, may_be_undef: &ValueMap<bool>) -> Needs {
        let function = web.function();
        let in_latch = |&next: &Value| function.block_of(next) == Some(web.latch);
        let increments: FxHashSet<Value> =
            web.counters().map(|(_, next)| next).filter(in_latch).collect();
        let first = web.members.iter().find(|member| increments.contains(member));
        let increment_at = first.map_or(Place::End(web.latch), |&first| Place::Before(first));

        let (groups, index) = Default::default();
        let mut collector =
            Collector { web, survey, may_be_undef, groups, index, most_in_bounds: u64::MAX };
        let mut tests = Vec::new();
        for &member in &web.members {
            collector.collect(member, increments.contains(&member), &mut tests);
        }
        tests.into_iter().for_each(|compare| collector.add_test(compare));
        Needs { groups: collector.groups, increment_at }
    }
}

impl Collector<'_> {
    /// Adds the uses of `member`, and puts off its comparisons.
    fn collect(&mut self, member: Value, is_late: bool, tests: &mut Vec<Value>) {
        let (web, function, flow) = (self.web, self.web.function(), self.web.scev.flow());
        let block_of = |value| function.block_of(value).expect("an instruction is in a block");
        let mut users: SmallVec<[Value; 8]> = flow.users(member).into();
        users.retain(|user| !web.contains(*user));
        users.sort_by_key(|&user| flow.position(block_of(user)));

        let is_extended = users.iter().all(|&user| {
            matches!(function.inst(user), Some(Inst::Cast(CastOp::ZExt | CastOp::SExt, _)))
        });
        let (mut accesses, mut is_consumed) = (SmallVec::<[Option<u64>; 8]>::new(), false);
        for user in users {
            let block = block_of(user);
            let is_own = flow.loop_of(block) == Some(web.l);
            if is_own && web.as_test(user).is_some() {
                tests.push(user);
            } else if let Some(from) = self.only_edge_to(user, block) {
                let is_late = from == web.latch && web.is_affine(web.sequence(member));
                self.add(Use::new(user, member, Place::AfterPhis(block), Frequency::Once, is_late));
            } else {
                is_consumed |= self.consumes(user) && flow.dominates(block, web.latch);
                let access = self.access(user, member).filter(|_| is_own);
                if access.is_some() && flow.dominates(block, web.latch) {
                    self.bound_trips_by(member);
                }
                accesses.push(access);
            }
        }
        if let Some(access) = accesses.into_iter().reduce(|a, b| a.and(b)) {
            let block = block_of(member);
            let is_phi = function.phi(member).is_some();
            let place = if is_phi { Place::AfterPhis(block) } else { Place::Before(member) };
            let frequency = self.survey.frequency(block);
            self.add(Use {
                access,
                is_consumed,
                is_extended,
                ..Use::new(member, member, place, frequency, is_late)
            });
        }
    }

    /// Notes that `address` is accessed on every trip that goes round. An object fills less than
    /// half of the addresses, so that many bytes hold the first access and each stride after it.
    fn bound_trips_by(&mut self, address: Value) {
        if let Some(step) = self.web.scev.as_constant(self.web.sequence(address).step)
            && let Some(stride) = step.to_i64().map(i64::unsigned_abs)
        {
            self.most_in_bounds = self.most_in_bounds.min((1 << (step.width() - 1)) / stride + 1);
        }
    }

    /// The block that leaves the loop, if `user` is a phi of an exit that has no other way in.
    fn only_edge_to(&self, user: Value, block: Block) -> Option<Block> {
        let (function, flow) = (self.web.function(), self.web.scev.flow());
        let &[from] = flow.predecessors(block) else { return None };
        let is_plain_exit = !flow.contains(self.web.l, block)
            && function.phi(user).is_some()
            && function.terminator(from).is_some_and(|(_, inst)| inst.is_branch());
        is_plain_exit.then_some(from)
    }

    fn consumes(&self, user: Value) -> bool {
        match self.web.function().inst(user) {
            Some(Inst::Binary(BinaryOp::Add | BinaryOp::Mul, _)) => false,
            // Of two operands that vary, the other can be the one that goes.
            Some(Inst::Binary(_, operands)) => operands.iter().any(|&o| self.web.is_outside(o)),
            inst => matches!(inst, Some(Inst::Call(_) | Inst::Cast(CastOp::ZExt, _))),
        }
    }

    /// How many bytes `user` reads or writes, if `pointer` is only where it does so.
    fn access(&self, user: Value, pointer: Value) -> Option<u64> {
        let function = self.web.function();
        let moved = match *function.inst(user)? {
            Inst::Load(_, access) if !access.volatile => user,
            Inst::Store([stored, _], access) if stored != pointer && !access.volatile => stored,
            _ => return None,
        };
        function.context().store_size_of(function.ty(moved)).filter(|&size| size > 0)
    }

    /// The sequence of a use, as the counters that it reads count the trips.
    fn sequence(&self, it: &Use) -> Sequence {
        let mut sequence = self.web.sequence(it.member);
        if it.is_late {
            sequence.start = self.web.scev.sub(sequence.start, sequence.step);
        }
        sequence
    }

    fn add(&mut self, mut it: Use) {
        let sequence = self.sequence(&it);
        let (start, constant) = self.web.scev.split_constant(sequence.start);
        let index = *self.index.entry(Sequence { start, ..sequence }).or_insert_with(|| {
            let parts = (start, constant.clone());
            self.groups.push(Group { sequence, parts, uses: SmallVec::new(), test: None });
            self.groups.len() - 1
        });
        let group = &mut self.groups[index];
        it.offset = (&constant - &group.parts.1).to_i64().expect("a member fits 64 bits");
        group.uses.push(it);
    }

    fn add_test(&mut self, compare: Value) {
        let (web, function) = (self.web, self.web.function());
        let (predicate, [member, bound]) = web.as_test(compare).expect("it was found to be one");
        let block = function.block_of(compare).expect("an instruction is in a block");
        let branch = match *self.web.scev.flow().users(compare) {
            [user] if function.block_of(user) == Some(block) => function.inst(user),
            _ => None,
        };
        let targets =
            if let Some(&Inst::Branch(_, targets)) = branch { Some(targets) } else { None };
        let is_late = targets.is_some() && block == web.latch;
        let place = if is_late { Place::End(block) } else { Place::Before(compare) };
        let frequency = self.survey.frequency(block);
        let it = Use::new(compare, member, place, frequency, is_late);
        let mut test = Test { predicate, bound, exit: None };
        test.exit = targets.and_then(|targets| self.counted_exit(block, targets, member, &test));
        let sequence = self.sequence(&it);
        let parts = web.scev.split_constant(sequence.start);
        self.groups.push(Group { sequence, parts, uses: [it][..].into(), test: Some(test) });
    }

    fn counted_exit(
        &self,
        block: Block,
        [on_true, _]: [Block; 2],
        member: Value,
        test: &Test,
    ) -> Option<CountedExit> {
        let (web, scev, flow, l) = (self.web, self.web.scev, self.web.scev.flow(), self.web.l);
        flow.dominates(block, web.latch).then_some(())?;
        let exits = scev.counts(l).exits();
        let found = exits.binary_search_by_key(&flow.position(block), |e| flow.position(e.block()));
        let mut count = exits[found.ok()?].exact().ok()?;
        let predicate = if flow.contains(l, on_true) { Predicate::Ne } else { Predicate::Eq };

        let range = scev.range_at(count, Point::Entering(l));
        let mut most = u64::try_from(range.max(Sign::Unsigned)).ok()?;
        // Any other way to stop might come before an access leaves its object.
        let runs_through = exits.len() == 1
            && flow.children(l).is_empty()
            && !flow.has_irreducible_cycle(l)
            && !scev.has_abnormal_exit(l);
        if runs_through {
            most = most.min(self.most_in_bounds);
        }

        // The same count, in the loop's own inputs where that is easy.
        let (sequence, bound) = (web.sequence(member), web.input(test.bound)?);
        let is_unit =
            scev.as_constant(sequence.step).is_some_and(|s| s.is_one() || s.is_all_ones());
        if is_unit && test.predicate == predicate {
            count = scev.mul(sequence.step, scev.sub(bound, sequence.start));
        } else if !self.may_be_undef[test.bound] {
            let analysed = scev.expr(test.bound)?;
            count = scev.substitute(count, |part| match *scev.kind(part) {
                _ if part == analysed => Some(bound),
                // A step counts on every trip of its loop. On the others, `bound` may be poison.
                Kind::Recurrence(around) if !scev.is_invariant(bound, around) => Some(part),
                _ => None,
            });
        }
        Some(CountedExit { count, most, predicate })
    }
}
