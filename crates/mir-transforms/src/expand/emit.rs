//! Planning single instructions: folding them, sharing them, and choosing where they stand.

use std::cell::RefMut;

use mir_ir::{BinaryOp, Block, CastOp, Constant, Flags, Int, Place, Predicate, Sign, Type};
use mir_ir::{BlockMap, Value, ValueMap};
use smallvec::SmallVec;

use super::Expander;
use crate::plan::{NewInst, Op, Operand, Spot};

impl Expander<'_> {
    pub fn constant(&mut self, int: Int) -> Operand {
        self.typed_constant(Type::Int(int.width()), int.into())
    }

    pub fn int(&mut self, width: u32, value: i128) -> Operand {
        self.constant(Int::new(width, value))
    }

    pub(super) fn typed_constant(&mut self, ty: Type, constant: Constant) -> Operand {
        *self.constants.entry((ty, constant)).or_insert_with_key(|key| {
            self.plan.constants.push(key.clone());
            Operand::Constant(self.plan.constants.len() - 1)
        })
    }

    pub fn ty(&self, operand: Operand) -> Type {
        match operand {
            Operand::Old(value) => self.function.ty(value),
            Operand::New(index) => self.plan.insts[index].ty,
            Operand::Constant(index) => self.plan.constants[index].0,
        }
    }

    pub fn as_int(&self, operand: Operand) -> Option<&Int> {
        match operand {
            Operand::Old(value) => self.function.as_int(value),
            Operand::New(_) => None,
            Operand::Constant(index) => self.plan.constants[index].1.as_int(),
        }
    }

    /// The block that defines `operand`; none for a parameter or a constant.
    pub fn block_of(&self, operand: Operand) -> Option<Block> {
        match operand {
            Operand::Old(value) => self.function.block_of(value),
            Operand::New(index) => Some(self.plan.insts[index].spot.block),
            Operand::Constant(_) => None,
        }
    }

    /// An instruction with no flags whose result is available at `place`. It is folded or shared if
    /// it can be, and stands before every loop in which it does not change, unless it can trap.
    pub fn emit(&mut self, op: Op, operands: &[Operand], place: Place) -> Operand {
        let operands: SmallVec<[Operand; 3]> = operands.iter().map(|&o| self.current(o)).collect();
        let is_safe = |divisor: &Int| !divisor.is_zero() && !divisor.is_all_ones();
        let traps = matches!(op, Op::Binary(op) if op.division_sign().is_some())
            && !self.as_int(operands[1]).is_some_and(is_safe);
        let spot = self.spot(place);
        let spot = if traps { spot } else { self.hoisted(&operands, spot) };
        self.emit_at(op, &operands, Flags::empty(), Place::Before(spot.before))
    }

    /// An instruction at `place` with flags that the caller has proved, unless it can be folded or
    /// its like is at hand.
    pub fn emit_at(&mut self, op: Op, operands: &[Operand], flags: Flags, place: Place) -> Operand {
        if let Some(folded) = self.fold(op, operands) {
            return folded;
        }
        let (key, spot) = ((op, flags, SmallVec::from(operands)), self.spot(place));
        if let Some(&same) = self.emitted.get(&key).find(|&&same| self.is_at_hand(same, spot)) {
            return same;
        }
        let new = self.emit_here(op, operands, flags, place);
        self.emitted.push(key, new);
        new
    }

    /// An instruction of its own at exactly `place`, with flags that the caller has proved.
    pub fn emit_here(
        &mut self,
        op: Op,
        operands: &[Operand],
        flags: Flags,
        place: Place,
    ) -> Operand {
        let ty = match op {
            Op::ICmp(_) => Type::BOOL,
            Op::Cast(_, ty) => ty,
            _ => self.ty(operands[0]),
        };
        let operands = operands.iter().map(|&operand| self.current(operand)).collect();
        let (spot, name) = (self.spot(place), String::new());
        self.push(NewInst { op: Some(op), operands, ty, flags, spot, name, origin: None })
    }

    /// A phi with no entries yet; see [`Expander::set_incoming`].
    pub fn phi(&mut self, block: Block, ty: Type) -> Operand {
        let (spot, (operands, flags, name)) = (self.spot(Place::Start(block)), Default::default());
        self.push(NewInst { op: None, operands, ty, flags, spot, name, origin: None })
    }

    fn push(&mut self, new: NewInst) -> Operand {
        self.plan.insts.push(new);
        Operand::New(self.plan.insts.len() - 1)
    }

    pub fn binary(
        &mut self,
        op: BinaryOp,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
        place: Place,
    ) -> Operand {
        self.emit(Op::Binary(op), &[a.into(), b.into()], place)
    }

    pub fn icmp(
        &mut self,
        predicate: Predicate,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
        place: Place,
    ) -> Operand {
        self.emit(Op::ICmp(predicate), &[a.into(), b.into()], place)
    }

    /// Truncates or extends an integer.
    pub fn resize(
        &mut self,
        a: impl Into<Operand>,
        width: u32,
        sign: Sign,
        place: Place,
    ) -> Operand {
        let a = a.into();
        let is_wider = self.ty(a).int_width() > Some(width);
        let cast = if is_wider { CastOp::Trunc } else { CastOp::extension(sign) };
        self.emit(Op::Cast(cast, Type::Int(width)), &[a], place)
    }

    fn fold(&mut self, op: Op, operands: &[Operand]) -> Option<Operand> {
        use BinaryOp::{AShr, Add, LShr, Mul, Or, Shl, Sub, Xor};
        let ints = [0, 1, 2].map(|index| self.as_int(*operands.get(index)?));
        let int = match (op, &ints[..operands.len()]) {
            (Op::Binary(op), [Some(a), Some(b)]) => op.evaluate(Flags::empty(), a, b).ok()?,
            (Op::ICmp(predicate), [Some(a), Some(b)]) => predicate.holds(a, b).into(),
            (Op::Cast(_, ty), _) if ty == self.ty(operands[0]) => return Some(operands[0]),
            (Op::Cast(op, Type::Int(to)), [Some(a)]) => op.evaluate(Flags::empty(), a, to).ok()?,
            (Op::Freeze, [Some(_)]) => return Some(operands[0]),
            (Op::Binary(Add | Sub | Or | Xor | Shl | LShr | AShr) | Op::Gep(_), [_, Some(b)]) => {
                return b.is_zero().then_some(operands[0]);
            }
            (Op::Binary(Mul), [_, Some(b)]) => return b.is_one().then_some(operands[0]),
            _ => return None,
        };
        Some(self.constant(int))
    }

    /// The gap that `place` names. Debug records divide no gap, or they would change the code.
    pub(super) fn spot(&self, place: Place) -> Spot {
        let function = self.function;
        let home = |value| function.block_of(value).expect("a place is in a block");
        let (block, before) = match place {
            Place::Before(value) => (home(value), Some(value)),
            Place::After(phi) if function.phi(phi).is_some() => {
                return self.spot(Place::AfterPhis(home(phi)));
            }
            Place::After(value) => (home(value), function.inst_after(value)),
            Place::Start(block) => (block, function.insts(block).next().map(|(first, _)| first)),
            Place::AfterPhis(block) => (block, self.layout(block).first_gaps[block]),
            Place::End(block) => (block, function.terminator(block).map(|(last, _)| last)),
        };
        Spot { block, before: before.expect("an instruction can stand at a place") }
    }

    /// The end of the outermost preheader at which all `operands` exist, or else `spot`.
    ///
    /// It passes over a loop that has none. So a whole nest shares one `freeze` of a value from before
    /// it, as it must: two would not cancel.
    pub(super) fn hoisted(&self, operands: &[Operand], spot: Spot) -> Spot {
        let flow = self.flow;
        let homes: SmallVec<[Block; 3]> =
            operands.iter().filter_map(|&o| self.block_of(o)).collect();
        let around = flow.loops_around(spot.block);
        let idle = around.take_while(|&l| homes.iter().all(|&home| !flow.contains(l, home)));
        idle.filter_map(|l| flow.preheader(l))
            .last()
            .map_or(spot, |block| self.spot(Place::End(block)))
    }

    /// Whether an instruction planned for `spot` now could use `operand`.
    pub(super) fn reaches(&self, operand: Operand, spot: Spot) -> bool {
        let (flow, function) = (self.flow, self.function);
        let Some(home) = self.block_of(operand) else { return true };
        match operand {
            Operand::New(index) if home == spot.block => {
                self.rank(self.plan.insts[index].spot.before) <= self.rank(spot.before)
            }
            Operand::Old(value) if home == spot.block => {
                function.phi(value).is_some() || self.rank(value) < self.rank(spot.before)
            }
            // The result of an `invoke` exists only on its first edge.
            Operand::Old(value) if function.terminator(home).is_some_and(|(v, _)| v == value) => {
                let normal = function.successors(home)[0];
                flow.predecessors(normal) == [home] && flow.dominates(normal, spot.block)
            }
            _ => flow.dominates(home, spot.block),
        }
    }

    /// Whether `operand` reaches `spot` without leaving a loop.
    pub(super) fn is_at_hand(&self, operand: Operand, spot: Spot) -> bool {
        let around = self.block_of(operand).and_then(|home| self.flow.loop_of(home));
        around.is_none_or(|l| self.flow.contains(l, spot.block)) && self.reaches(operand, spot)
    }

    /// The place of an instruction in its block.
    pub fn rank(&self, value: Value) -> u32 {
        self.function.block_of(value).map_or(0, |block| self.layout(block).ranks[value])
    }

    /// The layout, with `block` filled in.
    fn layout(&self, block: Block) -> RefMut<'_, Layout> {
        let mut layout = self.layout.borrow_mut();
        if !std::mem::replace(&mut layout.is_filled[block], true) {
            for (rank, (value, inst)) in (0..).zip(self.function.insts(block)) {
                layout.ranks[value] = rank;
                if !inst.leads_block() {
                    layout.first_gaps[block].get_or_insert(value);
                }
            }
        }
        layout
    }
}

/// The order within blocks, which the function itself knows only as linked lists.
#[derive(Default)]
pub(super) struct Layout {
    is_filled: BlockMap<bool>,
    ranks: ValueMap<u32>,
    /// What follows the phis and the exception pad of each block.
    first_gaps: BlockMap<Option<Value>>,
}
