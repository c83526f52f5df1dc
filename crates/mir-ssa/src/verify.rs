//! The verifier: everything that a pass may take for granted.
//!
//! - Each block is phis, then perhaps an exception pad, then instructions, then one terminator.
//! - Each edge goes to a block of the function other than the entry.
//! - A phi has one entry for each predecessor of its block, and no other.
//! - A value is defined on every path to each of its uses. A phi uses a value at the end of the
//!   block that it comes from. Unreachable code may use anything.
//! - Operands, results and flags suit the instruction (`verify/types.rs`).

mod types;

use std::cell::OnceCell;

use mir_ir::{
    Block, BlockMap, Diagnostic, Function, Id, Inst, Names, Opcode, Phi, Value, ValueMap,
};

use crate::Flow;
use crate::groups::Groups;

/// Each phi may lack each predecessor, so all the errors could be far more than the text.
const ENOUGH_ERRORS: usize = 100;

/// The ways in which `function` is ill formed, in the order of the text. It stops after 100.
pub fn verify(function: &Function) -> Vec<Diagnostic> {
    if function.blocks().next().is_none() {
        return vec![Diagnostic::new(
            function.header().span,
            "a function needs at least one block",
        )];
    }
    Flow::new(function).verify()
}

impl Flow<'_> {
    /// The same as [`verify`](crate::verify()), for a caller that has the flow at hand.
    pub fn verify(&self) -> Vec<Diagnostic> {
        let function = self.function();
        let mut edges = Vec::with_capacity(function.block_capacity() * 2);
        for from in function.blocks() {
            edges.extend(function.successors(from).iter().map(|to| (to.index() as u32, from)));
        }
        let sources = Groups::new(function.block_capacity(), &edges);
        let mut verifier = Verifier {
            function,
            flow: self,
            passed: ValueMap::filled(false, function.value_capacity()),
            entry_of: BlockMap::filled(None, function.block_capacity()),
            names: OnceCell::new(),
            errors: Vec::new(),
        };
        function.blocks().for_each(|block| verifier.block(block, &sources[block.index() as u32]));
        verifier.errors.truncate(ENOUGH_ERRORS);
        verifier.errors
    }
}

struct Verifier<'a> {
    function: &'a Function,
    flow: &'a Flow<'a>,
    /// The instructions that the walk has passed, which orders those of one block.
    passed: ValueMap<bool>,
    /// The last phi found to have an entry for each block, and whether an edge backs the entry.
    entry_of: BlockMap<Option<(Value, bool)>>,
    names: OnceCell<Names<'a>>,
    errors: Vec<Diagnostic>,
}

impl Verifier<'_> {
    fn value_name(&self, value: Value) -> String {
        self.names.get_or_init(|| self.function.names()).value(value)
    }

    fn block_name(&self, block: Block) -> String {
        self.names.get_or_init(|| self.function.names()).block(block)
    }

    fn error(&mut self, at: Value, message: impl Into<String>) {
        let mut error = Diagnostic::new(self.function.span(at), message);
        // What was built has no line to point at.
        if let Some(block) = self.function.block_of(at).filter(|_| error.span.is_nowhere()) {
            let place =
                self.function.insts(block).take_while(|&(value, _)| value != at).count() + 1;
            error =
                error.with_note(format!("in instruction {place} of `{}`", self.block_name(block)));
        }
        self.errors.push(error);
    }

    fn block(&mut self, block: Block, sources: &[Block]) {
        let function = self.function;
        let (mut previous, mut has_record) = (None::<&Inst>, false);
        for (value, inst) in function.lines(block) {
            if self.errors.len() >= ENOUGH_ERRORS {
                return;
            }
            // A debug record may name a value that is gone, and may precede all but a phi.
            if let Inst::Record(..) = inst {
                has_record = true;
                continue;
            }
            let leads = matches!(previous, None | Some(Inst::Phi(_)));
            if previous.replace(inst).is_some_and(Inst::is_terminator) {
                self.error(value, "this instruction follows the terminator of its block");
            }
            if let Inst::Phi(phi) = inst {
                if !leads || has_record {
                    self.error(value, "a phi must come before the other lines of its block");
                }
                self.phi(value, phi, block, sources);
            } else {
                if !leads && inst.is_exception_pad() {
                    self.error(value, "only phis may come before an exception pad");
                }
                for &operand in inst.operands() {
                    self.used(operand, value, block, None);
                }
            }
            if let Err(message) = types::check(function, value, inst) {
                self.error(value, message);
            }
            for &target in inst.successors() {
                if target == function.entry() {
                    self.error(value, "the entry block cannot be the target of a branch");
                } else if !function.has_block(target) {
                    self.error(value, "this goes to a block that is not in the function");
                }
            }
            self.passed[value] = true;
        }
        if function.terminator(block).is_none() {
            let message = format!("block `{}` has no terminator", self.block_name(block));
            let error = Diagnostic::new(function.block_span(block), message);
            self.errors.push(error.with_help("end it with `br`, `switch`, `ret` or `unreachable`"));
        }
    }

    fn phi(&mut self, value: Value, phi: &Phi, block: Block, sources: &[Block]) {
        for (from, operand) in phi.entries() {
            if self.entry_of[from].replace((value, false)) == Some((value, false)) {
                let from = self.block_name(from);
                self.error(value, format!("this phi has two entries for `{from}`"));
            }
            self.used(operand, value, from, Some(block));
        }
        for &from in sources {
            if self.entry_of[from].replace((value, true)).is_none_or(|(last, _)| last != value) {
                let message = format!("this phi has no entry for `{}`", self.block_name(from));
                let branch = self.function.terminator(from).map_or(value, |(branch, _)| branch);
                let label = match self.flow.is_reachable(from) {
                    true => "control comes from here",
                    false => "this ends that block, which counts though it is never reached",
                };
                let error = Diagnostic::new(self.function.span(value), message);
                self.errors.push(error.with_related(self.function.span(branch), label));
            }
        }
        for (from, _) in phi.entries() {
            if self.entry_of[from] == Some((value, false)) {
                let [from, block] = [from, block].map(|block| self.block_name(block));
                self.error(value, format!("`{from}` is not a predecessor of `{block}`"));
            }
        }
    }

    /// Checks a use of `operand` in `block`, or on the edge from there to `target`.
    #[inline]
    fn used(&mut self, operand: Value, user: Value, block: Block, target: Option<Block>) {
        let Some(inst) = self.function.inst(operand) else { return };
        let Some(home) = self.function.block_of(operand) else {
            return self.error(user, "this uses an instruction that is not in the function");
        };
        let is_defined = match inst {
            // The result of an `invoke` exists only once it has returned normally.
            Inst::Carried(call) if call.opcode == Opcode::Invoke => {
                let normal = call.successors[0];
                (block, target) == (home, Some(normal)) || self.edge_dominates(home, normal, block)
            }
            _ if home == block => target.is_some() || self.passed[operand],
            _ => self.flow.dominates(home, block),
        };
        if !is_defined && self.flow.is_reachable(block) {
            self.undefined(operand, user, block, target);
        }
    }

    fn edge_dominates(&self, from: Block, to: Block, block: Block) -> bool {
        let mut sources = self.flow.predecessors(to).iter();
        self.flow.dominates(to, block)
            && sources.all(|&source| source == from || self.flow.dominates(to, source))
    }

    #[cold]
    fn undefined(&mut self, operand: Value, user: Value, block: Block, target: Option<Block>) {
        let (name, from) = (self.value_name(operand), self.block_name(block));
        let message = match target {
            Some(_) => format!("`{name}` is not defined on every path from the entry to `{from}`"),
            None if operand == user => format!("`{name}` uses itself, which only a phi may do"),
            None => format!("`{name}` is not defined on every path to this use"),
        };
        let error = Diagnostic::new(self.function.span(user), message)
            .with_related(self.function.span(operand), "defined here")
            .with_note("a definition must dominate each of its uses");
        self.errors.push(error);
    }
}
