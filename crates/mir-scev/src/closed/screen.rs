//! Which loops are worth the solver's time.
//!
//! ```text
//! while (p[i] != 0) i++;       the test reads memory
//! for (...) s += p[i];         a result does
//! while (x != 0) x >>= 1;      integer arithmetic throughout: try it
//! ```
//!
//! Most loops of a real program are like the first two. Making terms costs a thousand times more
//! than looking at an instruction, so these walks come first. They stop at the first obstacle.

use mir_ir::{Block, Builtin, Inst, Type, Value};
use mir_ssa::{Flow, Loop};
use smallvec::SmallVec;

use super::NoClosedForm;

/// The most bits in a variable.
pub(super) const MAX_WIDTH: u32 = 128;
/// The most instructions in a nest, of which a wide `switch` or phi counts as several.
pub(super) const MAX_NEST_SIZE: usize = 200;
/// The most instructions that the exit tests of a loop may depend on, when only its count is sought.
const MAX_TEST_SIZE: usize = 24;

pub(super) type Values = SmallVec<[Value; MAX_TEST_SIZE]>;

/// The instructions of `l`, or the first few if it is too large.
pub(super) fn body<'f>(flow: &'f Flow, l: Loop) -> impl Iterator<Item = (Value, &'f Inst)> + Clone {
    let insts = flow.blocks(l).iter().flat_map(|&block| flow.function().insts(block));
    insts.take(MAX_NEST_SIZE + 1)
}

/// Passes a small, simple nest that does nothing but compute integers from integers.
pub(super) fn whole_nest(flow: &Flow, l: Loop) -> Result<(), NoClosedForm> {
    let (function, mut size) = (flow.function(), 0);
    for (value, inst) in body(flow, l) {
        let is_harmless = match inst.is_terminator() {
            true => inst.is_branch(),
            // Forgetting an assumption only makes more runs defined.
            false => {
                function.effects(value).is_removable() || inst.builtin() == Some(Builtin::Assume)
            }
        };
        if !is_harmless {
            return Err(NoClosedForm::HasEffects);
        }
        size += inst.operands().len().max(inst.successors().len()).div_ceil(3).max(1);
    }
    if size > MAX_NEST_SIZE {
        return Err(NoClosedForm::TooLarge);
    }
    let mut loops = flow.blocks(l).iter().filter_map(|&block| flow.loop_headed_by(block));
    if !loops.all(|l| flow.is_simple(l)) {
        return Err(NoClosedForm::NotSimple);
    }
    if flow.has_irreducible_cycle(l) {
        return Err(NoClosedForm::Irreducible);
    }
    if obstacle(flow, l).is_some() {
        return Err(NoClosedForm::NotArithmetic);
    }
    flow.is_closed(l).then_some(()).ok_or(NoClosedForm::NotClosed)
}

/// A value that is no integer arithmetic, and on which a branch or a result of `l` depends.
/// The branches of inner loops come last, as a later pass may delete such a loop.
pub(super) fn obstacle(flow: &Flow, l: Loop) -> Option<Value> {
    let function = flow.function();
    let blocks = flow.blocks(l).iter().copied();
    let own_blocks = blocks.clone().filter(|&block| flow.loop_of(block) == Some(l));
    let branch = |block| Some(function.terminator(block)?.0);
    let results = flow
        .exit_edges(l)
        .iter()
        .flat_map(|&(from, to)| function.phis(to).filter_map(move |(_, phi)| phi.get(from)));
    slice(flow, l, own_blocks.filter_map(branch).chain(results), MAX_NEST_SIZE)
        .and_then(|_| slice(flow, l, blocks.filter_map(branch), MAX_NEST_SIZE))
        .err()
}

/// The header phis that decide whether `block` leaves `l`, if its count is worth seeking.
///
/// That takes a little arithmetic in every exit test, since one that is not counted leaves the loop
/// without a count anyway.
pub(super) fn tested_phis(flow: &Flow, l: Loop, block: Block) -> Option<Values> {
    let (function, latch) = (flow.function(), flow.latch(l)?);
    let phis_behind = |value: Value| {
        let mut slice = slice(flow, l, [value], MAX_TEST_SIZE).ok()?;
        let is_plain = |&value: &Value| {
            function.block_of(value).and_then(|home| flow.loop_of(home)) == Some(l)
                && !function.has_undef_operand(value)
        };
        slice.iter().all(is_plain).then_some(())?;
        let is_carried = |value| function.block_of(value) == Some(flow.header(l));
        slice.retain(|&mut value| is_carried(value) && function.phi(value).is_some());
        Some(slice)
    };
    let tested_by = |block| phis_behind(function.terminator(block)?.0);
    let phis = tested_by(block).filter(|phis| !phis.is_empty())?;
    let is_state_machine = matches!(
        function.terminator(block)?.1,
        Inst::Switch(switch) if phis.contains(&switch.value())
    );

    let exits = flow.exit_edges(l);
    let may_count = |&(from, _): &(Block, Block)| {
        from == block || flow.dominates(from, latch) && tested_by(from).is_some()
    };
    // No mechanism finds when two numbers that feed each other pass a test. A number and a flag,
    // which rustc may keep in a byte, are an inclusive range.
    let numbers = phis.iter().filter(|&&phi| matches!(function.ty(phi), Type::Int(9..)));
    let feeds = |from, to| from != to && phis_behind(to).is_some_and(|phis| phis.contains(&from));
    let is_coupled = |&a: &Value| numbers.clone().any(|&b| feeds(a, b) && feeds(b, a));
    let is_promising = !is_state_machine
        && exits.len() <= MAX_TEST_SIZE
        && exits.iter().all(may_count)
        && !numbers.clone().any(is_coupled)
        && !flow.has_irreducible_cycle(l);
    is_promising.then_some(phis)
}

/// The instructions of `l` that `roots` depend on, if they are all integer arithmetic and there are
/// at most `limit`; or else the value that is not, or is one too many.
/// A phi where paths join depends on the branches that choose among them.
fn slice(
    flow: &Flow,
    l: Loop,
    roots: impl IntoIterator<Item = Value>,
    limit: usize,
) -> Result<Values, Value> {
    let (function, mut slice, mut done) = (flow.function(), Values::new(), 0);
    let add = |slice: &mut Values, value: Value| {
        let is_inside = function.block_of(value).is_some_and(|home| flow.contains(l, home));
        if is_inside && !slice.contains(&value) {
            slice.push(value);
        }
        // A branch has no type, and a `with.overflow` gives a pair.
        let is_readable = match function.ty(value) {
            Type::Int(width) => width <= MAX_WIDTH,
            Type::Void => true,
            _ => function.inst(value).and_then(Inst::checked_op).is_some(),
        };
        (slice.len() <= limit && is_readable).then_some(()).ok_or(value)
    };
    roots.into_iter().try_for_each(|root| add(&mut slice, root))?;
    while let Some(&value) = slice.get(done) {
        let (inst, home) = function.inst(value).zip(function.block_of(value)).ok_or(value)?;
        match inst {
            Inst::Phi(_) if home != flow.header(l) => {
                let [from, to] =
                    [flow.idom(home).ok_or(value)?, home].map(|at| flow.position(at) as usize);
                for &between in &flow.order()[from..to] {
                    add(&mut slice, function.terminator(between).ok_or(value)?.0)?;
                }
            }
            Inst::Phi(_) => {}
            _ if inst.is_arithmetic() || inst.is_branch() => {}
            _ => return Err(value),
        }
        inst.operands().iter().try_for_each(|&operand| add(&mut slice, operand))?;
        done += 1;
    }
    Ok(slice)
}
