//! `loop-deletion`: remove the loops that nothing needs, and the back edges that are never taken.
//!
//! ```text
//! entry:                                     entry:
//!   br label %loop                             br label %exit
//! loop:                                =>    exit:
//!   %i = phi [ 0, %entry ], [ %j, %loop ]      ret i32 %n
//!   ...no effect, and it ends...
//! exit:
//!   ret i32 %n
//! ```
//!
//! Marking starts from effects and follows operands, and a live instruction keeps the loops around
//! it, whose branches are then live too. So chains and nests of loops die in one sweep. Sound because
//! an unmarked loop ends, has no effect, leaves by one block and hands on nothing that it computed.

mod first_trip;

use std::cell::LazyCell;

use mir_ir::{Block, Function, Inst, Int, Place, Replacements, Type, Value, ValueMap};
use mir_scev::Scev;
use mir_ssa::{Flow, Loop, LoopMap, debugger, remove_unreachable};

use crate::expand::only_entry;
use crate::idle::{Business, add_endless, find_effects, has_effect};
use crate::simplifycfg::drop_stale_loop_metadata;
use crate::{Decision, PassContext, Refusal, dce};

/// What happens to one loop.
enum Surgery {
    /// The preheader goes straight to the exit, if there is one, and takes the loop's debug records.
    Bypass { preheader: Block, header: Block, exit: Option<(Block, Block)>, records: Vec<Value> },
    /// An edge to the header is never taken.
    Cut { from: Block, header: Block },
}

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    if flow.loops().len() == 0 {
        return false;
    }
    let (surgeries, dead) = decide(&flow, cx);
    if surgeries.is_empty() {
        return false;
    }
    // A cut may turn an irreducible cycle into a loop, which has promised nothing.
    drop_stale_loop_metadata(function, cx);
    dead.into_iter().for_each(|value| function.remove(value));
    surgeries.iter().for_each(|surgery| surgery.perform(function));
    remove_unreachable(function, &mut cx.flows);

    let mut replacements = Replacements::default();
    for surgery in &surgeries {
        let &Surgery::Cut { header, .. } = surgery else { continue };
        for (phi, _) in function.phis(header) {
            replacements.insert(phi, only_entry(function, phi).unwrap_or(phi));
        }
    }
    function.replace_uses(&mut replacements);
    dce::run(function, cx);
    true
}

/// The surgeries, and the instructions that must go first since they may use what a dead loop makes.
fn decide(flow: &Flow, cx: &mut PassContext) -> (Vec<Surgery>, Vec<Value>) {
    let function = flow.function();
    let (depth, asks_counts) =
        (cx.options().max_arith_depth, !std::mem::take(&mut cx.has_folded_exits));
    let scev = LazyCell::new(|| Scev::with_arith_depth(flow, depth));
    // Few loops are unused, and only of those does it matter whether they end.
    let mut marks = Marks::new(flow, find_effects(flow));
    if marks.leave_any_out() {
        marks = Marks::new(flow, add_endless(flow, |l| scev.is_finite(l), marks.kept));
    }
    let never_repeats = |l, latch| {
        function.terminator(latch).is_some_and(|(_, inst)| inst.is_branch())
            && (first_trip::is_the_last(flow, l, latch)
                || asks_counts && scev.counts(l).constant_max().is_some_and(Int::is_zero))
    };

    let (mut surgeries, mut branches) = (Vec::new(), first_trip::DecidedBranches::default());
    for l in
        flow.loops().filter(|&l| flow.parent(l).is_none_or(|around| marks.kept[around].is_some()))
    {
        let header = flow.header(l);
        let (surgery, decision) = match (&marks.kept[l], flow.preheader(l), flow.latch(l)) {
            (None, Some(preheader), _) => {
                let exit = flow.exit_edges(l).first().copied();
                let why = exit.map_or(Decision::EndlessIsUndefined, |_| Decision::DeletedLoop);
                let records = debugger::records_in(function, flow.blocks(l));
                (Surgery::Bypass { preheader, header, exit, records }, why)
            }
            (_, Some(from), _) if branches.never_reach(flow, from) => {
                (Surgery::Cut { from, header }, Decision::NeverEntered)
            }
            (_, Some(_), Some(from)) if never_repeats(l, from) => {
                (Surgery::Cut { from, header }, Decision::NeverRepeats)
            }
            (why, ..) => {
                cx.remark(function, header, why.clone().unwrap_or(Refusal::NotSimple));
                continue;
            }
        };
        cx.remark(function, header, decision);
        surgeries.push(surgery);
    }
    let any_dies = marks.leave_any_out();
    let all = flow.order().iter().filter(|_| any_dies).flat_map(|&block| function.insts(block));
    let dead = all.filter(|&(value, inst)| !marks.live[value] && !inst.is_terminator());
    (surgeries, dead.map(|(value, _)| value).collect())
}

struct Marks<'a> {
    flow: &'a Flow<'a>,
    /// Why each loop stays.
    kept: Business,
    live: ValueMap<bool>,
    pending: Vec<Value>,
    /// What becomes live with each loop: its branches and assumptions.
    dependants: LoopMap<Vec<Value>>,
}

impl<'a> Marks<'a> {
    fn new(flow: &'a Flow<'a>, kept: Business) -> Self {
        let live = ValueMap::filled(false, flow.function().value_capacity());
        let (pending, dependants) = Default::default();
        let mut marks = Marks { flow, kept, live, pending, dependants };
        if marks.leave_any_out() {
            marks.mark();
        }
        marks
    }

    /// Whether some loop has no reason to stay.
    fn leave_any_out(&self) -> bool {
        self.flow.loops().any(|l| self.kept[l].is_none())
    }

    fn mark(&mut self) {
        let (flow, function) = (self.flow, self.flow.function());
        for &block in flow.order() {
            for (value, inst) in function.insts(block) {
                if has_effect(function, value, inst) {
                    self.pending.push(value);
                } else if inst.is_terminator() || !function.effects(value).is_removable() {
                    match flow.loop_of(block).filter(|&l| self.kept[l].is_none()) {
                        Some(l) => self.dependants[l].push(value),
                        None => self.pending.push(value),
                    }
                }
            }
        }
        while let Some(value) = self.pending.pop() {
            let Some(block) = function.block_of(value) else { continue };
            if std::mem::replace(&mut self.live[value], true) {
                continue;
            }
            self.pending.extend(function.operands(value));
            if let Some(l) = flow.loop_of(block) {
                self.keep(l, Refusal::ResultIsUsed);
            }
            // A loop that is entered from live code must lead to one place, with the same values.
            for &target in function.inst(value).map_or(&[][..], Inst::successors) {
                if let Some(l) = flow.loop_headed_by(target).filter(|&l| self.kept[l].is_none())
                    && let Err(why) = has_one_way_out(flow, l)
                {
                    self.keep(l, why);
                }
            }
            if function.phi(value).is_some() && only_entry(function, value).is_none() {
                let left = flow.loops_around(flow.predecessors(block)[0]);
                if let Some(l) = left.take_while(|&l| !flow.contains(l, block)).last() {
                    self.keep(l, Refusal::SeveralWaysOut);
                }
            }
        }
    }

    /// Keeps `l`. Its branches, once live, keep the loop around it.
    fn keep(&mut self, l: Loop, why: Refusal) {
        if self.kept[l].is_none() {
            self.kept[l] = Some(why);
            self.pending.append(&mut self.dependants[l]);
            let entering = self.flow.predecessors(self.flow.header(l)).iter();
            self.pending
                .extend(entering.filter_map(|&b| Some(self.flow.function().terminator(b)?.0)));
        }
    }
}

fn has_one_way_out(flow: &Flow, l: Loop) -> Result<(), Refusal> {
    match flow.exit_edges(l) {
        _ if !flow.is_simple(l) => Err(Refusal::NotSimple),
        edges if edges.iter().any(|&(_, exit)| exit != edges[0].1) => Err(Refusal::SeveralWaysOut),
        _ => Ok(()),
    }
}

impl Surgery {
    fn perform(&self, function: &mut Function) {
        match *self {
            Surgery::Bypass { preheader, header, exit: Some((exiting, exit)), ref records } => {
                debugger::retire(function, records, Place::End(preheader));
                function.redirect(preheader, header, exit);
                function.edit_phis(exit, |phi| {
                    *phi = phi.get(exiting).map(|value| (preheader, value)).into_iter().collect();
                });
            }
            // It must end and cannot, so no defined run enters it.
            Surgery::Bypass { preheader: from, header, exit: None, .. }
            | Surgery::Cut { from, header } => {
                cut(function, from, header);
            }
        }
    }
}

/// Removes an edge that no defined run takes.
fn cut(function: &mut Function, from: Block, to: Block) {
    let Some((branch, inst)) = function.terminator(from) else { return };
    let other = inst.successors().iter().copied().find(|&target| target != to);
    match (inst, other) {
        (_, None) => *function.inst_mut(branch) = Inst::Unreachable,
        (Inst::Branch(..), Some(other)) => *function.inst_mut(branch) = Inst::Jump(other),
        _ => {
            let nowhere = function.add_block_before(to, "");
            function.insert(Place::End(nowhere), Inst::Unreachable, Type::Void, "");
            function.redirect(from, to, nowhere);
        }
    }
    function.drop_annotations(branch);
    function.edit_phis(to, |phi| _ = phi.remove(from));
}
