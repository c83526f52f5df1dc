//! SSA construction: which definition of a variable reaches a block, and where that takes a phi.
//!
//! ```text
//! entry: x = 0                 entry:
//! loop:  use x        becomes  loop:  %x.0 = phi [ 0, %entry ], [ %next, %loop ]
//!        x = next                     use %x.0
//! ```
//!
//! The search goes backwards from each use. What reaches a block is
//!
//! - what leaves a dominator, if no definition lies between the two;
//! - a phi, if it heads a loop that defines the variable, or if an irreducible edge comes back to it;
//! - otherwise what leaves its earlier predecessors if they agree, and a phi if they do not.
//!
//! Each case looks only at earlier blocks, so the search ends. A phi is made only if a use needs it,
//! and on a reducible graph only if two definitions meet there. The search leaps over the parts of
//! a live range that hold no definition. Iterated dominance frontiers are cubic in the depth of a nest.

use std::ops::Range;

use mir_ir::{Block, BlockMap, Constant, Function, Inst, Place, Type, Value};

use crate::Flow;
use crate::ladder::Ladder;

/// What a variable holds at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Held {
    Nothing,
    Value(Value),
    /// The variable's phi in this block.
    Phi(Block),
}

/// A value that exists once a [`PhiPlan`] is applied.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Planned {
    Old(Value),
    Phi(usize),
    Undef(Type),
}

/// A phi to be made.
pub(crate) struct NewPhi {
    pub block: Block,
    /// The value that stands for the variable.
    pub variable: Value,
    ty: Type,
    entries: Vec<(Block, Planned)>,
}

/// The phis that all the variables need.
#[derive(Default)]
pub(crate) struct PhiPlan(Vec<NewPhi>);

/// What is known of the current variable in one block.
#[derive(Clone, Copy, Default)]
struct Slot {
    defined: Option<Value>,
    at_start: Option<Held>,
    phi: Option<usize>,
}

/// Finds the reaching definitions of one variable after another. None reaches an unreachable block.
pub(crate) struct Reaching<'a> {
    pub flow: &'a Flow<'a>,
    ladder: Ladder,
    /// Whether a value that leaves its loop needs a phi too.
    closes_loops: bool,
    variable: Option<(Value, Type)>,
    /// The positions of the blocks that define the variable, sorted.
    definitions: Vec<u32>,
    slots: BlockMap<Slot>,
    touched: Vec<Block>,
    stack: Vec<Block>,
    plan: PhiPlan,
}

impl<'a> Reaching<'a> {
    pub fn new(flow: &'a Flow<'a>) -> Self {
        let (definitions, slots, touched, stack, plan) = Default::default();
        let (ladder, closes_loops, variable) = (Ladder::new(flow), false, None);
        Self { flow, ladder, closes_loops, variable, definitions, slots, touched, stack, plan }
    }

    pub fn closing_loops(self) -> Self {
        Self { closes_loops: true, ..self }
    }

    /// Turns to another variable. Of several `definitions` in one block, the last counts.
    pub fn start(
        &mut self,
        variable: Value,
        ty: Type,
        definitions: impl IntoIterator<Item = (Block, Value)>,
    ) {
        self.touched.drain(..).for_each(|block| self.slots[block] = Slot::default());
        self.definitions.clear();
        self.variable = Some((variable, ty));
        for (block, value) in definitions {
            self.slots[block].defined = Some(value);
            self.touched.push(block);
            self.definitions.push(self.flow.position(block));
        }
        self.definitions.sort_unstable();
    }

    /// What the variable holds when `block` starts.
    pub fn at_start(&mut self, block: Block) -> Held {
        self.stack.push(block);
        while let Some(&top) = self.stack.last() {
            if self.slots[top].at_start.is_some() {
                self.stack.pop();
            } else if let Some(held) = self.decide(top) {
                self.slots[top].at_start = Some(held);
                self.touched.push(top);
            }
        }
        self.slots[block].at_start.unwrap_or(Held::Nothing)
    }

    /// What the variable holds when `block` ends.
    pub fn at_end(&mut self, block: Block) -> Held {
        self.slots[block].defined.map_or_else(|| self.at_start(block), Held::Value)
    }

    /// What leaves `block`, if that is known. If it is not, the block goes on the stack.
    fn leaving(&mut self, block: Block) -> Option<Held> {
        let slot = self.slots[block];
        let known = slot.defined.map(Held::Value).or(slot.at_start);
        if known.is_none() {
            self.stack.push(block);
        }
        known
    }

    fn is_defined_in(&self, positions: Range<u32>) -> bool {
        let first = self.definitions.partition_point(|&position| position < positions.start);
        self.definitions.get(first).is_some_and(|&position| position < positions.end)
    }

    /// Whether `held` may be used in `block` without a phi.
    fn is_usable(&self, held: Held, block: Block) -> bool {
        let home = match held {
            Held::Value(value) if self.closes_loops => self.flow.function().block_of(value),
            Held::Phi(home) if self.closes_loops => Some(home),
            _ => None,
        };
        !home.is_some_and(|home| self.flow.leaves_loop(home, block))
    }

    /// The three cases of the module's comment; `None` while an earlier block is undecided.
    fn decide(&mut self, block: Block) -> Option<Held> {
        let flow = self.flow;
        let Some(climbs) = self.ladder.climbs(flow, block) else { return Some(Held::Nothing) };
        for climb in climbs.clone() {
            if !self.is_defined_in(climb.passes) {
                let held = self.leaving(climb.to)?;
                if self.is_usable(held, block) {
                    return Some(held);
                }
            }
        }
        if flow.last_irreducible_source(block).is_some() || self.is_defined_in(flow.own_loop(block))
        {
            return Some(Held::Phi(block));
        }
        let (sources, position) = (flow.predecessors(block), flow.position(block));
        let earlier = &sources[..sources.partition_point(|&from| flow.position(from) < position)];
        let (first, waiting) = (self.leaving(earlier[0]), self.stack.len());
        let differing = earlier[1..].iter().filter(|&&from| self.leaving(from) != first).count();
        let first = first.filter(|_| self.stack.len() == waiting)?;
        Some(if differing == 0 && self.is_usable(first, block) { first } else { Held::Phi(block) })
    }

    /// The value for `held`, planning the phis that it takes.
    pub fn require(&mut self, held: Held) -> Planned {
        let (flow, mut unfilled) = (self.flow, self.plan.0.len());
        let planned = self.reserve(held);
        while let Some(&NewPhi { block, .. }) = self.plan.0.get(unfilled) {
            let entry = |&from: &Block| {
                let held = self.at_end(from);
                (from, self.reserve(held))
            };
            let entries = flow.predecessors(block).iter().map(entry).collect();
            self.plan.0[unfilled].entries = entries;
            unfilled += 1;
        }
        planned
    }

    fn reserve(&mut self, held: Held) -> Planned {
        let (variable, ty) = self.variable.expect("a variable was started");
        match held {
            Held::Nothing => Planned::Undef(ty),
            Held::Value(value) => Planned::Old(value),
            Held::Phi(block) => Planned::Phi(*self.slots[block].phi.get_or_insert_with(|| {
                self.plan.0.push(NewPhi { block, variable, ty, entries: Vec::new() });
                self.plan.0.len() - 1
            })),
        }
    }

    /// The value for `held` if it takes no further phi. This is all that a debug record may ask.
    pub fn existing(&mut self, held: Held) -> Option<Planned> {
        let is_new = matches!(held, Held::Phi(block) if self.slots[block].phi.is_none());
        (!is_new).then(|| self.reserve(held))
    }

    pub fn finish(self) -> PhiPlan {
        self.plan
    }
}

/// The phis of a plan, in its order, each with the value that stands for its variable.
pub(crate) struct MadePhis(pub Vec<(Value, Value)>);

impl PhiPlan {
    /// Makes the phis. Each is named after its variable, with the `suffix` for its number among
    /// that variable's phis.
    pub fn apply(self, function: &mut Function, suffix: impl Fn(usize) -> String) -> MadePhis {
        let mut made = MadePhis(Vec::with_capacity(self.0.len()));
        for phis in self.0.chunk_by(|a, b| a.variable == b.variable) {
            for (number, &NewPhi { block, variable, ty, .. }) in phis.iter().enumerate() {
                let name = crate::derived_name(function.value_name(variable), &suffix(number));
                let phi =
                    function.insert(Place::Start(block), Inst::Phi(Box::default()), ty, &name);
                function.set_span(phi, function.span(variable));
                made.0.push((phi, variable));
            }
        }
        for (planned, &(phi, _)) in self.0.into_iter().zip(&made.0) {
            let entries = planned.entries.into_iter();
            *function.phi_mut(phi) =
                entries.map(|(from, to)| (from, made.value(function, to))).collect();
        }
        made
    }
}

impl MadePhis {
    pub fn value(&self, function: &mut Function, planned: Planned) -> Value {
        match planned {
            Planned::Old(value) => value,
            Planned::Phi(index) => self.0[index].0,
            Planned::Undef(ty) => function.constant(ty, Constant::Undef),
        }
    }
}
