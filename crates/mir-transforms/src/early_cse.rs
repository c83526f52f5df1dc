//! `early-cse`: compute nothing twice on one path.
//!
//! ```text
//! %a = add nsw i32 %x, %y
//! store i32 %a, ptr %p
//! %b = add nsw i32 %y, %x       ; is %a
//! %c = load i32, ptr %p         ; is %a
//! ```
//!
//! Sound because the earlier instruction dominates the later one and has the same operands, flags
//! and promises, so it is poison exactly when that is. Memory is compared by *era*: a new one starts
//! at each write and wherever paths meet. Past a branch, its condition is a constant.

use std::collections::hash_map::Entry;

use mir_ir::{BinaryOp, Block, CastOp, Effects, Flags, Function, Inst, Int, Operands, Predicate};
use mir_ir::{Promises, Replacements, Type, Value, ValueMap};
use mir_ssa::Flow;
use rustc_hash::FxHashMap;

use crate::PassContext;

/// What an instruction computes.
#[derive(PartialEq, Eq, Hash)]
struct Key<'f> {
    operation: Operation<'f>,
    ty: Type,
    flags: Flags,
    operands: Operands,
    /// The era of the memory that it reads, or zero.
    era: u32,
}

#[derive(PartialEq, Eq, Hash)]
enum Operation<'f> {
    Binary(BinaryOp),
    ICmp(Predicate),
    Cast(CastOp),
    Select,
    Gep(Type),
    Load,
    ExtractValue(u32),
    Intrinsic(mir_ir::Intrinsic),
    Spelled(&'f str),
}

struct Search<'f> {
    flow: Flow<'f>,
    /// Each value with the block from which on it is at hand. The walk is a pre-order of the
    /// dominator tree, so an entry that does not dominate it will never do so again.
    available: FxHashMap<Key<'f>, (Value, Block)>,
    /// Each condition with a block that is entered only when it has that truth.
    decided: ValueMap<Option<(Block, bool)>>,
    eras: u32,
    replacements: Replacements,
    /// Each user of a decided condition, which operand that is, and its truth there.
    decided_uses: Vec<(Value, usize, bool)>,
}

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let (decided, eras, replacements, decided_uses) = Default::default();
    let available =
        FxHashMap::with_capacity_and_hasher(function.value_capacity() / 4, Default::default());
    let mut search =
        Search { flow: cx.flow(function), available, decided, eras, replacements, decided_uses };
    let mut stack = vec![(function.entry(), 0)];
    while let Some((block, era)) = stack.pop() {
        let era = search.block(block, era);
        stack.extend(search.flow.dominated(block).iter().rev().map(|&child| (child, era)));
    }

    let Search { mut replacements, decided_uses, .. } = { search };
    function.replace_uses(&mut replacements);
    replacements.replaced().iter().for_each(|&value| function.remove(value));
    for &(user, slot, truth) in &decided_uses {
        let truth = function.int(Int::from(truth));
        function.inst_mut(user).operands_mut()[slot] = truth;
    }
    !replacements.replaced().is_empty() || !decided_uses.is_empty()
}

impl<'f> Search<'f> {
    fn new_era(&mut self) -> u32 {
        self.eras += 1;
        self.eras
    }

    /// Takes the era at the end of the block's immediate dominator, and returns that at its own.
    fn block(&mut self, block: Block, mut era: u32) -> u32 {
        let function = self.flow.function();
        match *self.flow.predecessors(block) {
            [from] => self.note_condition(from, block),
            _ => era = self.new_era(),
        }
        for (value, inst) in
            function.insts(block).skip_while(|(_, inst)| matches!(inst, Inst::Phi(_)))
        {
            let operands: Operands =
                inst.operands().iter().map(|&operand| self.replacements.resolve(operand)).collect();
            for (slot, &operand) in operands.iter().enumerate() {
                self.decided_uses
                    .extend(self.truth(operand, block).map(|truth| (value, slot, truth)));
            }
            let effects = function.effects(value);
            if effects.contains(Effects::WRITES) {
                era = self.new_era();
            }
            if let Inst::Store(_, access) = inst
                && !access.volatile
            {
                let (ty, flags, address) =
                    (function.ty(operands[0]), Flags::empty(), operands[1..].into());
                let key = Key { operation: Operation::Load, ty, flags, operands: address, era };
                self.available.insert(key, (operands[0], block));
            } else if (Effects::READS | Effects::TRAPS).contains(effects) {
                let era = if effects.contains(Effects::READS) { era } else { 0 };
                if let Some(key) = key(function, value, operands, era) {
                    self.merge(key, value, block);
                }
            }
        }
        era
    }

    fn truth(&self, condition: Value, block: Block) -> Option<bool> {
        let (start, truth) = self.decided[condition]?;
        self.flow.dominates(start, block).then_some(truth)
    }

    fn note_condition(&mut self, from: Block, block: Block) {
        let function = self.flow.function();
        if let Some((_, &Inst::Branch(condition, [if_true, if_false]))) = function.terminator(from)
        {
            let condition = self.replacements.resolve(condition);
            let is_news =
                function.as_constant(condition).is_none() && self.truth(condition, block).is_none();
            if if_true != if_false && is_news {
                self.decided[condition] = Some((block, block == if_true));
            }
        }
    }

    fn merge(&mut self, key: Key<'f>, value: Value, block: Block) {
        let function = self.flow.function();
        let is_as_defined = |earlier| {
            let promises = function.promises(earlier);
            *promises == Promises::default()
                || promises == function.promises(value) && !promises.has_unmodelled
        };
        match self.available.entry(key) {
            Entry::Occupied(entry)
                if self.flow.dominates(entry.get().1, block) && is_as_defined(entry.get().0) =>
            {
                self.replacements.insert(value, entry.get().0);
            }
            entry => _ = entry.insert_entry((value, block)),
        }
    }
}

fn key(function: &Function, value: Value, mut operands: Operands, era: u32) -> Option<Key<'_>> {
    // Sorting by id only makes equal keys meet, so it cannot show in the output.
    let operation = match *function.inst(value)? {
        Inst::Binary(op, _) => {
            if op.is_commutative() {
                operands.sort_unstable();
            }
            Operation::Binary(op)
        }
        Inst::ICmp(predicate, _) if operands[0] > operands[1] => {
            operands.reverse();
            Operation::ICmp(predicate.swapped())
        }
        Inst::ICmp(predicate, _) => Operation::ICmp(predicate),
        Inst::Cast(op, _) => Operation::Cast(op),
        Inst::Select(_) => Operation::Select,
        Inst::Gep(element, _) => Operation::Gep(element),
        Inst::Load(..) => Operation::Load,
        Inst::ExtractValue(_, index) => Operation::ExtractValue(index),
        Inst::Intrinsic(intrinsic, ..) => Operation::Intrinsic(intrinsic),
        Inst::Call(ref call) => Operation::Spelled(function.text(call.spelling)),
        Inst::Carried(ref carried) => Operation::Spelled(function.text(carried.spelling)),
        _ => return None,
    };
    let (ty, flags) = (function.ty(value), function.flags(value));
    (!matches!(ty, Type::Void | Type::Token)).then_some(Key { operation, ty, flags, operands, era })
}
