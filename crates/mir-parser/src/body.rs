//! A function's body, in two walks. The first makes every block and an empty instruction for every
//! line, so that all names are known. The second fills the instructions in.

use bumpalo::collections::Vec as BumpVec;
use mir_grammar::tree::{self, Run, Shape, Statement, Typed, ValueKind};
use mir_grammar::{Definition, Parser, Phrase, Span};
use mir_ir::{
    Block, BlockMap, CastOp, Constant, Diagnostic, Function, Inst, Local, Operands, Promises, Text,
    Type, Value,
};
use rustc_hash::FxHashMap;

use crate::MAX_ERRORS;
use crate::locals::{Locals, Name};
use crate::lower::{Edit, Lower, Result, error, fail, place};
use crate::syntax::no_body;
use crate::typing::mismatch;

/// The state of lowering one function.
pub(crate) struct Body<'r> {
    pub lower: Lower<'r>,
    pub function: Function,
    /// What the attributes of the current instruction promise of its result.
    pub promises: Option<Promises>,
    /// For each block, the last phi with an entry for it and the value of that entry.
    pub last_entries: BlockMap<Option<(Value, Value)>>,
    /// How often a phi repeats its entry for a block.
    pub repeated_entries: FxHashMap<(Value, Block), usize>,
    /// Whether the function may be suspended, and go on in another thread.
    pub is_coroutine: bool,
    locals: Locals<'r>,
    /// Constants by their source text, which saves decoding each again.
    constants: FxHashMap<(Type, &'r str), Value>,
    /// Uses that came before their definitions, with the type that each states.
    early_uses: Vec<(Value, Type, Span)>,
    /// Room for the metadata of the current instruction.
    annotations: String,
    errors: Vec<Diagnostic>,
}

pub(crate) fn lower<'r, 'p: 'r>(
    mut lower: Lower<'r>,
    definition: &Definition<'r>,
    parser: &mut Parser<'p>,
) -> std::result::Result<Function, Vec<Diagnostic>> {
    let written = lower.enter(&definition.header);
    let Some(statements) = definition.body else {
        return Err(vec![no_body(lower.span(written.name))]);
    };
    let function =
        Function::new(lower.tables.context.clone(), &lower.name(written.name), Type::Void);
    let count = statements.len() + written.parameters.items.len();
    let (promises, last_entries, repeated_entries, early_uses, annotations, errors) =
        Default::default();
    let constants = FxHashMap::with_capacity_and_hasher(count / 5, Default::default());
    let (function, locals) =
        (function.with_capacity(count + count / 4), Locals::with_capacity(count, lower.bump));
    let mut body = Body {
        lower,
        function,
        promises,
        last_entries,
        repeated_entries,
        is_coroutine: false,
        locals,
        constants,
        early_uses,
        annotations,
        errors,
    };

    body.header(written).map_err(|error| vec![*error])?;
    let values = body.lay_out(statements);
    body.locals.keep_numbers_with_gaps(&mut body.function);
    body.mark_addressed_blocks();
    let lines =
        statements.iter().filter(|statement| !matches!(statement.tree, Statement::Label(_)));
    for (statement, value) in lines.zip(values) {
        let outcome = match body.lower.enter(statement) {
            Statement::Instruction(instruction) => body.instruction(value, instruction, parser),
            Statement::Record(record) => body.record(value, record),
            Statement::Label(_) => Ok(()),
        };
        body.note(outcome);
        if body.errors.len() == MAX_ERRORS {
            break;
        }
    }
    body.check_early_uses();
    if body.errors.is_empty() {
        body.check_repeated_entries();
    }
    if body.errors.is_empty() { Ok(body.function) } else { Err(body.errors) }
}

impl<'r> Body<'r> {
    #[inline]
    fn note(&mut self, outcome: Result<()>) {
        if let Err(error) = outcome
            && self.errors.len() < MAX_ERRORS
        {
            self.errors.push(*error);
        }
    }

    fn header(&mut self, written: &tree::Function) -> Result<()> {
        let bump = self.lower.bump;
        let mut runs = BumpVec::with_capacity_in(written.parameters.items.len() + 2, bump);
        let spell =
            |lower: &mut Lower<'r>, run: Option<Run>| runs.push(run.map(|run| lower.spell(run)));
        let (signature, conduct) = self.lower.signature(written, spell)?;
        let mut runs = runs.into_iter();
        let mut spaced = |before: &str, after: &str| {
            runs.next().flatten().map_or("", |run| {
                bumpalo::format!(in bump, "{}{}{}", before, run, after).into_bump_str()
            })
        };

        let before = self.function.add_text(spaced("", " "));
        for (parameter, (ty, promises)) in written.parameters.items.iter().zip(signature.parameters)
        {
            let value = self.function.add_parameter(ty, "");
            self.function.annotate(
                value,
                spaced(" ", ""),
                (promises != Promises::default()).then_some(promises),
            );
            let span = self.lower.span(parameter.name.unwrap_or(parameter.ty.at));
            self.function.set_span(value, place(span));
            self.name_value(value, parameter.name, span);
        }
        let after = self.function.add_text(spaced(" ", ""));
        let header = self.function.header_mut();
        (header.before, header.after, header.span) =
            (before, after, place(self.lower.span(written.name)));
        (header.returns, header.promises) = signature.result;
        (header.effects, header.variadic) = (signature.effects, signature.variadic);
        (header.must_progress, header.null_is_valid) =
            (conduct.must_progress, conduct.null_is_valid);
        self.is_coroutine = conduct.is_coroutine;
        Ok(())
    }

    fn name_value(&mut self, value: Value, written: Option<Run>, otherwise: Span) {
        let (text, written) = (self.lower.tables.text, written.map(|at| self.lower.span(at)));
        let name =
            written.map_or(Name::Next, |span| Name::new(&span.of(text)[1..], self.lower.bump));
        if let Name::Word(_) = name {
            self.function.set_unique_name(value, name.bare());
        }
        let outcome = self.locals.define(
            name,
            written.unwrap_or(otherwise),
            Local::Value(value),
            &self.function,
        );
        self.note(outcome);
    }

    fn add_block(&mut self, name: Name<'r>, span: Span) -> Block {
        let block = self.function.add_unique_block(name.bare(), place(span));
        let outcome = self.locals.define(name, span, Local::Block(block), &self.function);
        self.note(outcome);
        block
    }

    /// The first walk. Returns the value of each line that is not a label.
    fn lay_out(&mut self, statements: &[Phrase<'r, Statement>]) -> Vec<Value> {
        let mut values = Vec::with_capacity(statements.len());
        // The block that still lacks its terminator, and its last line so far.
        let mut open: Option<(Block, Span)> = None;
        for statement in statements {
            let (at, instruction) = match *self.lower.enter(statement) {
                Statement::Label(label) => {
                    self.close(open);
                    let mut label = self.lower.span(label);
                    label.end -= 1;
                    let name = Name::new(label.of(self.lower.tables.text), self.lower.bump);
                    open = Some((self.add_block(name, label), label));
                    continue;
                }
                Statement::Record(record) => (record.at, None),
                Statement::Instruction(line) => {
                    (Run { start: line.result.unwrap_or(line.at).start, ..line.at }, Some(line))
                }
            };
            let span = self.lower.span(at);
            let block = open.map_or_else(|| self.add_block(Name::Next, span), |(block, _)| block);
            let value = self.function.create(Inst::Unreachable, Type::Void);
            self.function.append(block, value);
            self.function.set_span(value, place(span));
            values.push(value);
            open = Some((block, span));
            let Some(instruction) = instruction else { continue };
            match (self.has_result(instruction), instruction.result) {
                (true, name) => self.name_value(value, name, span),
                (false, Some(name)) => {
                    self.note(self.lower.fail(name, "this instruction has no result to name"))
                }
                (false, None) => {}
            }
            open = open.filter(|_| !self.is_terminator(instruction));
        }
        self.close(open);
        values
    }

    fn close(&mut self, open: Option<(Block, Span)>) {
        let Some((block, last)) = open else { return };
        let start = self.function.block_span(block);
        let first_line =
            self.function.lines(block).next().map(|(line, _)| self.function.span(line));
        let error = match block != self.function.entry() && first_line == Some(start) {
            true => Diagnostic::new(start, "this follows the terminator of its block")
                .with_help("move it above the terminator, or start a block with a label"),
            false => error(last, "the block ends here without a terminator").with_help(
                "control never falls into the next block: end this one with `br`, `ret` or the like",
            ),
        };
        self.note(Err(error.into()));
    }

    fn has_result(&self, instruction: &tree::Instruction) -> bool {
        let opcode = || self.lower.text(instruction.opcode);
        match instruction.shape {
            Shape::Call { call, .. } => {
                self.lower.text(crate::calls::result_type(call).at) != "void"
            }
            Shape::Return(_)
            | Shape::Jump(_)
            | Shape::Branch(..)
            | Shape::Switch { .. }
            | Shape::IndirectBranch(..) => false,
            Shape::Write { .. } => !matches!(opcode(), "store" | "fence"),
            Shape::Plain(_) | Shape::Funclet { .. } => {
                !matches!(opcode(), "resume" | "unreachable" | "catchret" | "cleanupret")
            }
            _ => true,
        }
    }

    fn is_terminator(&self, instruction: &tree::Instruction) -> bool {
        let opcode = || self.lower.text(instruction.opcode);
        match instruction.shape {
            Shape::Call { successors, .. } => !successors.is_empty(),
            Shape::Return(_)
            | Shape::Jump(_)
            | Shape::Branch(..)
            | Shape::Switch { .. }
            | Shape::IndirectBranch(..) => true,
            Shape::Plain(_) | Shape::Funclet { .. } => matches!(
                opcode(),
                "resume" | "unreachable" | "catchret" | "cleanupret" | "catchswitch"
            ),
            _ => false,
        }
    }

    fn mark_addressed_blocks(&mut self) {
        for &span in
            self.lower.tables.addressed_blocks.get(self.function.name()).into_iter().flatten()
        {
            let written = span.of(self.lower.tables.text);
            let outcome = self.locals.block(written, span, &self.function).and_then(|block| {
                if block == self.function.entry() {
                    return fail(span, "the entry block has no address");
                }
                self.function.mark_address_taken(block);
                if let Name::Number(number) = Name::new(&written[1..], self.lower.bump) {
                    self.function.fix_block_number(block, number);
                }
                Ok(())
            });
            self.note(outcome);
            if self.errors.len() == MAX_ERRORS {
                break;
            }
        }
    }

    fn instruction<'p: 'r>(
        &mut self,
        value: Value,
        written: &tree::Instruction,
        parser: &mut Parser<'p>,
    ) -> Result<()> {
        self.promises = None;
        let (inst, ty) = self.operation(value, written)?;
        let may_promise = matches!(inst, Inst::Load(..) | Inst::Call(_) | Inst::Intrinsic(..))
            || matches!(inst, Inst::Cast(CastOp::IntToPtr, _))
            || inst.is_branch();
        let is_load = matches!(inst, Inst::Load(..));
        self.function.redefine(value, inst, ty);
        self.annotations.clear();
        for attachment in self.lower.attachments(written.suffixes)? {
            let (name, node) = (self.lower.text(attachment.name), self.lower.attached(attachment)?);
            if name == "!dbg" {
                self.function.set_location(value, node);
                continue;
            }
            self.annotations += ", ";
            self.annotations += name;
            self.annotations += " ";
            self.annotations += node;
            if is_load && name == "!nosanitize" {
                // In place of another load, it would take a sanitiser's check away.
                self.promises.get_or_insert_default().has_unmodelled = true;
            } else if may_promise || name == "!fpmath" {
                self.lower.decode(attachment, ty, &mut self.promises, parser);
            }
        }
        if !self.annotations.is_empty() || self.promises.is_some() {
            self.function.annotate(value, &self.annotations, self.promises.take());
        }
        Ok(())
    }

    fn record(&mut self, value: Value, record: &tree::Record) -> Result<()> {
        const KINDS: &str = "#dbg_assign #dbg_declare #dbg_declare_value #dbg_label #dbg_value";
        if !crate::words::contains(KINDS, self.lower.text(record.name)) {
            return Err(self.lower.not_among(record.name, "kind of debug record", KINDS));
        }
        let operands = self.metadata_operands(record.operands.iter().copied())?;
        let spelling = self.spell(record.at);
        self.function.redefine(value, Inst::Record(operands, spelling), Type::Void);
        Ok(())
    }

    /// The values of this function that some metadata names.
    pub(crate) fn metadata_operands<'a>(
        &mut self,
        nodes: impl IntoIterator<Item = &'a tree::Metadata<'a>>,
    ) -> Result<Operands> {
        let mut locals = smallvec::SmallVec::<[Typed; 2]>::new();
        nodes.into_iter().try_for_each(|node| self.lower.check_with_locals(node, &mut locals))?;
        self.typed_list(&locals).map(|(operands, _)| operands)
    }

    pub(crate) fn spell(&mut self, at: Run) -> Text {
        let spelling = self.lower.spell(at);
        self.function.add_text(spelling)
    }

    /// An operand of type `ty`, which leaves a hole in the spelling.
    #[inline]
    pub(crate) fn operand(&mut self, ty: Type, written: &tree::Value) -> Result<Value> {
        let span = self.lower.span(written.at);
        let text = span.of(self.lower.tables.text);
        let value = if let ValueKind::Local = written.kind {
            let value = self.locals.value(text, span, &self.function)?;
            match self.function.ty(value) {
                found if found == ty => {}
                Type::Void => self.early_uses.push((value, ty, span)),
                _ => return Err(self.misused(value, ty, span)),
            }
            value
        } else if let Some(&value) = self.constants.get(&(ty, text)) {
            value
        } else {
            self.constant(ty, written)?
        };
        self.lower.edits.push((written.at, Edit::Hole(Text::OPERAND)));
        Ok(value)
    }

    fn constant(&mut self, ty: Type, written: &tree::Value) -> Result<Value> {
        let constant = self.lower.constant(ty, written)?;
        let spelling = self.lower.spell(written.at);
        let value = match constant {
            Constant::Int(_) | Constant::Zero | Constant::Undef | Constant::Poison => {
                self.function.constant(ty, constant)
            }
            Constant::Address(_, 0) if !spelling.starts_with("getelementptr") => {
                self.function.constant(ty, constant)
            }
            _ => self.function.add_spelled_constant(ty, constant, spelling),
        };
        self.constants.insert((ty, self.lower.text(written.at)), value);
        Ok(value)
    }

    #[inline]
    pub(crate) fn typed(&mut self, typed: &Typed) -> Result<(Value, Type)> {
        let ty = self.lower.ty(typed.ty)?;
        Ok((self.operand(ty, typed.value)?, ty))
    }

    /// Operands with their stated types: one that is defined later has no type of its own yet.
    pub(crate) fn typed_list(
        &mut self,
        list: &[Typed],
    ) -> Result<(Operands, smallvec::SmallVec<[Type; 4]>)> {
        let (mut operands, mut types) = (Operands::new(), smallvec::SmallVec::new());
        for typed in list {
            let (operand, ty) = self.typed(typed)?;
            operands.push(operand);
            types.push(ty);
        }
        Ok((operands, types))
    }

    /// A block, which leaves a hole in the spelling.
    pub(crate) fn block(&mut self, at: Run) -> Result<Block> {
        self.lower.edits.push((at, Edit::Hole(Text::SUCCESSOR)));
        self.locals.block(self.lower.text(at), self.lower.span(at), &self.function)
    }

    #[cold]
    fn misused(&self, value: Value, ty: Type, span: Span) -> Box<Diagnostic> {
        let found = self.function.ty(value);
        let label = format!(
            "`{}` is defined here as `{}`",
            span.of(self.lower.tables.text),
            self.lower.context.type_name(found)
        );
        mismatch(self.lower.context, span, ty, found)
            .with_related(self.function.span(value), label)
            .into()
    }

    fn check_early_uses(&mut self) {
        for (value, ty, span) in std::mem::take(&mut self.early_uses) {
            // A value still has no type if its own line had an error.
            if ![ty, Type::Void].contains(&self.function.ty(value)) {
                self.note(Err(self.misused(value, ty, span)));
            }
        }
    }

    /// In the text a phi has an entry for each edge, and in the IR one for each predecessor.
    fn check_repeated_entries(&mut self) {
        let function = &self.function;
        let mut counts: FxHashMap<_, _> =
            self.repeated_entries.iter().map(|(&key, &repeats)| (key, (repeats + 1, 1))).collect();
        for from in function.blocks().filter(|&from| function.successors(from).len() > 1) {
            let mut targets = smallvec::SmallVec::<[Block; 2]>::from(function.successors(from));
            targets.sort_unstable();
            for edges in targets.chunk_by(Block::eq).filter(|edges| edges.len() > 1) {
                function.phis(edges[0]).for_each(|(phi, _)| {
                    counts.entry((phi, from)).or_insert((1, 1)).1 = edges.len()
                });
            }
        }
        let mut wrong: Vec<_> =
            counts.into_iter().filter(|(_, (entries, edges))| entries != edges).collect();
        wrong.sort_unstable();
        for ((phi, from), (_, edges)) in wrong.into_iter().take(MAX_ERRORS) {
            let error = Diagnostic::new(
                function.span(phi),
                "a phi has one entry for each edge into its block",
            );
            let is_source =
                function.block_of(phi).is_some_and(|to| function.successors(from).contains(&to));
            let label = format!("it needs {} for this block", if is_source { edges } else { 0 });
            self.errors.push(error.with_related(function.block_span(from), label));
        }
    }
}
