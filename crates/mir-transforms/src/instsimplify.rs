//! `instsimplify`: replace an instruction by something simpler that has its value.
//!
//! ```text
//! %wide = zext i1 %c to i32
//! %same = add i32 %wide, 0        ; is %wide
//! %test = icmp ne i32 %same, 0    ; is %c
//! ```
//!
//! It never adds an instruction. Sound because each replacement is poison only where the original
//! is, and an instruction that is rewritten loses its flags.

mod rules;

use mir_ir::{BinaryOp, Block, Flags, Function, Inst, Phi, Replacements, Value};
use mir_ssa::Flow;

use self::rules::{Simpler, simplify};
use crate::PassContext;

/// How often the function is swept at most. It takes a folded loop phi to cause another sweep.
const MAX_SWEEPS: usize = 4;

pub(crate) fn run(function: &mut Function, cx: &mut PassContext) -> bool {
    let flow = cx.flow(function);
    let mut work = Vec::with_capacity(function.value_capacity());
    let mut loop_phis = Vec::new();
    for &block in flow.order() {
        let is_header = flow.loop_headed_by(block).is_some();
        for (value, inst) in function.insts(block) {
            match inst {
                Inst::Phi(phi) if cx.keeps_loop_forms() && closes_loop(&flow, phi, block) => {
                    continue;
                }
                Inst::Phi(_) if is_header => loop_phis.push(value),
                _ => {}
            }
            work.push(value);
        }
    }

    let mut simplifier =
        Simplifier { function, replacements: Replacements::default(), changed: false };
    for _ in 0..MAX_SWEEPS {
        work.retain(|&value| !simplifier.replaces(value));
        // The values on back edges are known only now. Inner loops go first, to free the outer.
        let before = simplifier.replacements.replaced().len();
        loop_phis.iter().rev().for_each(|&phi| _ = simplifier.replaces(phi));
        if simplifier.replacements.replaced().len() == before {
            break;
        }
    }
    let Simplifier { mut replacements, changed, .. } = simplifier;
    function.replace_uses(&mut replacements);
    changed
}

/// Whether `phi`, in `block`, takes a value out of a loop, as LCSSA requires.
fn closes_loop(flow: &Flow, phi: &Phi, block: Block) -> bool {
    let mut homes = phi.entries().filter_map(|(_, value)| flow.function().block_of(value));
    homes.any(|home| flow.leaves_loop(home, block))
}

struct Simplifier<'f> {
    function: &'f mut Function,
    replacements: Replacements,
    changed: bool,
}

impl Simplifier<'_> {
    /// Simplifies the instruction `value`, and returns whether it is gone.
    fn replaces(&mut self, value: Value) -> bool {
        let function = &mut *self.function;
        if function.block_of(value).is_none() {
            return true;
        }
        if self.changed {
            for operand in function.inst_mut(value).operands_mut() {
                *operand = self.replacements.resolve(*operand);
            }
        }
        let Some(simpler) = simplify(function, value) else { return false };
        self.changed = true;
        let inst = match simpler {
            Simpler::Value(other) => return self.replace(value, other),
            Simpler::Constant(constant) => {
                let constant = function.constant(function.ty(value), constant);
                return self.replace(value, constant);
            }
            Simpler::Bare => {
                function.drop_annotations(value);
                return false;
            }
            Simpler::Inst(inst) => inst,
            Simpler::Choice(condition, [if_true, if_false]) if if_true.width() == 1 => {
                Inst::Binary(BinaryOp::Xor, [condition, function.int(if_false)])
            }
            Simpler::Choice(condition, arms) => {
                let [if_true, if_false] = arms.map(|arm| function.int(arm));
                Inst::Select([condition, if_true, if_false])
            }
        };
        *function.inst_mut(value) = inst;
        function.set_flags(value, Flags::empty());
        function.drop_annotations(value);
        false
    }

    fn replace(&mut self, old: Value, new: Value) -> bool {
        self.replacements.insert(old, new);
        self.function.remove(old);
        true
    }
}
