//! Making a finding small: any edit is kept if the function still verifies and still fails.

use mir_ir::{Block, Flags, Function, Inst, Int, Replacements, Type, Uses, Value};
use mir_ssa::FlowCache;

#[derive(Clone)]
enum Edit {
    /// The block's branch always goes to this successor.
    Jump(Block, Block),
    /// The block's only successor is taken into it.
    Merge(Block),
    Remove(Value),
    Replace(Value, Value),
    ReplaceByNumber(Value, Int),
    DropFlags(Value),
}

/// Shrinks `function` for as long as it `fails`.
pub fn reduce(function: &mut Function, fails: impl Fn(&Function) -> bool) {
    // An edit that works takes others off the list, so the position stays where it is.
    let mut is_shrinking = true;
    while std::mem::take(&mut is_shrinking) {
        let mut position = 0;
        while let Some(edit) = edits(function).get(position) {
            let mut smaller = function.clone();
            apply(&mut smaller, edit);
            if size(&smaller) < size(function)
                && mir_ssa::verify(&smaller).is_empty()
                && fails(&smaller)
            {
                (*function, is_shrinking) = (smaller, true);
            } else {
                position += 1;
            }
        }
    }
}

fn size(function: &Function) -> usize {
    let weight = |(value, inst): (Value, &Inst)| {
        1 + inst.operands().len() + usize::from(!function.flags(value).is_empty())
    };
    function.all_insts().map(weight).sum()
}

fn edits(function: &Function) -> Vec<Edit> {
    let mut edits = Vec::new();
    for block in function.blocks() {
        match function.successors(block) {
            [_] => edits.push(Edit::Merge(block)),
            targets => edits.extend(targets.iter().map(|&target| Edit::Jump(block, target))),
        }
    }
    let insts: Vec<_> = function.all_insts().filter(|(_, inst)| !inst.is_terminator()).collect();
    for &(value, inst) in insts.iter().rev() {
        let ty = function.ty(value);
        edits.push(Edit::Remove(value));
        if let Type::Int(width) = ty {
            edits
                .extend([0, 1].map(|number| Edit::ReplaceByNumber(value, Int::new(width, number))));
        }
        let others = inst.operands().iter().chain(function.parameters());
        let alike = others.filter(|&&other| other != value && function.ty(other) == ty);
        edits.extend(alike.map(|&other| Edit::Replace(value, other)));
        if !function.flags(value).is_empty() {
            edits.push(Edit::DropFlags(value));
        }
    }
    edits
}

fn replace(function: &mut Function, old: Value, new: Value) {
    let mut replacements = Replacements::default();
    replacements.insert(old, new);
    function.replace_uses(&mut replacements);
    function.remove(old);
}

fn apply(function: &mut Function, edit: &Edit) {
    match *edit {
        Edit::Jump(block, target) => {
            for other in
                function.successors(block).to_vec().into_iter().filter(|&other| other != target)
            {
                function.edit_phis(other, |phi| _ = phi.remove(block));
            }
            if let Some((branch, _)) = function.terminator(block) {
                *function.inst_mut(branch) = Inst::Jump(target);
            }
            mir_ssa::remove_unreachable(function, &mut FlowCache::default());
        }
        Edit::Merge(block) => merge(function, block),
        Edit::Remove(value) if Uses::new(function).of(value).is_empty() => function.remove(value),
        Edit::Remove(_) => {}
        Edit::Replace(old, new) => replace(function, old, new),
        Edit::ReplaceByNumber(old, ref number) => {
            let new = function.int(number.clone());
            replace(function, old, new);
        }
        Edit::DropFlags(value) => function.set_flags(value, Flags::empty()),
    }
}

fn merge(function: &mut Function, block: Block) {
    let Some((jump, &Inst::Jump(next))) = function.terminator(block) else { return };
    let is_shared =
        function.blocks().any(|other| other != block && function.successors(other).contains(&next));
    if is_shared || next == block || function.phis(next).next().is_some() {
        return;
    }
    for successor in function.successors(next).to_vec() {
        function.edit_phis(successor, |phi| phi.rename(next, block));
    }
    function.remove(jump);
    for value in function.insts(next).map(|(value, _)| value).collect::<Vec<_>>() {
        function.place(value, mir_ir::Place::End(block));
    }
    function.remove_block(next);
}
