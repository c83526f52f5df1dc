//! The ways to change a function.
//!
//! Each method keeps the lists intact and the names distinct. Keeping SSA form is the caller's job,
//! and the verifier in `mir-ssa` checks it.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::function::{BlockData, Details, Links, ValueData};
use crate::{Block, Constant, Context, Definition, Effects, Flags, Function, Header, Inst, Int};
use crate::{Phi, Promises, Span, Text, Type, Value, ValueMap};

/// Where an instruction goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// Just before an instruction.
    Before(Value),
    /// Just after an instruction.
    After(Value),
    /// First in a block: the place for a phi.
    Start(Block),
    /// After a block's phis, and after its exception pad if it has one.
    AfterPhis(Block),
    /// Last in a block, but before its terminator if it has one.
    End(Block),
}

impl Function {
    /// A function with no parameters and no blocks. `name` is as written after `@`, with quotes if
    /// it needs them. `context` is that of the [`Module`](crate::Module) that it is to join, if any.
    pub fn new(context: Arc<Context>, name: &str, returns: Type) -> Function {
        let header = Header {
            name: name.into(),
            returns,
            promises: Promises::default(),
            effects: Effects::all(),
            variadic: false,
            must_progress: false,
            null_is_valid: false,
            before: Text::default(),
            after: Text::default(),
            span: Span::default(),
        };
        let (parameters, values, details, blocks, order, constants, pool, has_undef) =
            Default::default();
        Function {
            context,
            header,
            parameters,
            values,
            details,
            blocks,
            order,
            constants,
            pool,
            kept_numbers: Default::default(),
            has_undef,
        }
    }

    /// Makes room for `values` values in a function that has none yet.
    #[doc(hidden)]
    pub fn with_capacity(mut self, values: usize) -> Function {
        if self.value_capacity() == 0 && self.block_capacity() == 0 {
            self.values.0 = id_arena::Arena::with_capacity(values);
            self.details = ValueMap::with_capacity(values);
            self.blocks.0 = id_arena::Arena::with_capacity(values / 5);
            self.constants.reserve(values / 8);
            self.pool.reserve(values * 24);
        }
        self
    }

    /// What the `define` line says, to be filled in.
    #[doc(hidden)]
    pub fn header_mut(&mut self) -> &mut Header {
        &mut self.header
    }

    /// Stores a spelling or other carried text.
    #[inline]
    #[doc(hidden)]
    pub fn add_text(&mut self, text: &str) -> Text {
        self.pool.add([text])
    }

    #[inline]
    fn add_value(&mut self, definition: Definition, ty: Type) -> Value {
        let (flags, block, links) = Default::default();
        self.has_undef |= matches!(&definition, Definition::Constant(it) if it.holds_undef());
        self.details.push(Details::default());
        self.values.0.alloc(ValueData { definition, ty, flags, block, links })
    }

    /// Adds a last parameter. As everywhere, an empty name leaves it numbered.
    pub fn add_parameter(&mut self, ty: Type, name: &str) -> Value {
        let parameter = self.add_value(Definition::Parameter(self.parameters.len()), ty);
        self.parameters.push(parameter);
        self.set_name(parameter, name);
        parameter
    }

    /// The one value that is this constant. Panics if it is a number that `ty` cannot hold.
    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        let key = match (ty, constant) {
            (Type::Int(width), Constant::Zero) => (ty, Int::new(width, 0).into()),
            (_, Constant::Int(int)) if ty != Type::Int(int.width()) => {
                panic!("an integer constant has the width of its type")
            }
            (_, Constant::Float(bits)) if !ty.holds_float(f64::from_bits(bits)) => {
                panic!("a floating-point constant is exactly a `float` or a `double`")
            }
            key => key,
        };
        if let Some(&value) = self.constants.get(&key) {
            return value;
        }
        let value = self.add_value(Definition::Constant(key.1.clone()), ty);
        self.constants.insert(key, value);
        value
    }

    /// The one value that is this integer.
    pub fn int(&mut self, int: Int) -> Value {
        self.constant(Type::Int(int.width()), int.into())
    }

    /// A new constant that prints as `spelling`.
    #[doc(hidden)]
    pub fn add_spelled_constant(&mut self, ty: Type, constant: Constant, spelling: &str) -> Value {
        let value = self.add_value(Definition::Constant(constant), ty);
        self.details[value].name = self.add_text(spelling);
        value
    }

    /// Makes an instruction that is in no block yet; see [`Function::place`].
    #[inline]
    pub fn create(&mut self, inst: Inst, ty: Type) -> Value {
        self.add_value(Definition::Inst(inst), ty)
    }

    /// Fills in an instruction that was created before its operands were.
    #[inline]
    #[doc(hidden)]
    pub fn redefine(&mut self, value: Value, inst: Inst, ty: Type) {
        let data = &mut self.values[value];
        (data.definition, data.ty) = (Definition::Inst(inst), ty);
    }

    /// Makes an instruction and places it.
    pub fn insert(&mut self, place: Place, inst: Inst, ty: Type, name: &str) -> Value {
        let value = self.create(inst, ty);
        self.place(value, place);
        self.set_name(value, name);
        value
    }

    /// Makes an unnamed, unplaced copy of an instruction, with its flags, promises and metadata.
    /// Panics if `value` is not one.
    pub fn duplicate(&mut self, value: Value) -> Value {
        let inst = self.inst(value).expect("only an instruction can be copied");
        let copy = self.create(inst.clone(), self.ty(value));
        self.set_flags(copy, self.flags(value));
        self.details[copy] = Details { name: Text::default(), ..self.details[value].clone() };
        copy
    }

    /// Puts an instruction at `place`, taking it from where it was. Panics if `value` is not one, or
    /// `place` is beside one that is in no block.
    pub fn place(&mut self, value: Value, place: Place) {
        assert!(self.inst(value).is_some(), "only an instruction can be placed");
        if matches!(place, Place::Before(anchor) | Place::After(anchor) if anchor == value) {
            return;
        }
        if self.block_of(value).is_none() && !self.details[value].name.is_empty() {
            // Another value may have taken the name since this one was removed.
            let name = self.value_name(value).to_owned();
            self.set_name(value, &name);
        }
        self.unlink(value);
        let home = |anchor| self.block_of(anchor).expect("the anchor of a place is in a block");
        let (block, previous) = match place {
            Place::Before(anchor) => (home(anchor), self.values[anchor].links.previous),
            Place::After(anchor) => (home(anchor), Some(anchor)),
            Place::Start(block) => (block, None),
            Place::AfterPhis(block) => {
                let leading = self.insts(block).take_while(|(_, inst)| inst.leads_block());
                (block, leading.last().map(|(value, _)| value))
            }
            Place::End(block) => match self.terminator(block) {
                Some((terminator, _)) => (block, self.values[terminator].links.previous),
                None => (block, self.blocks[block].insts.previous),
            },
        };
        self.link(value, block, previous);
    }

    /// Puts an unplaced instruction at the very end of `block`.
    #[inline]
    #[doc(hidden)]
    pub fn append(&mut self, block: Block, value: Value) {
        self.link(value, block, self.blocks[block].insts.previous);
    }

    #[inline]
    fn value_links(&mut self, block: Block, value: Option<Value>) -> &mut Links<Value> {
        match value {
            Some(value) => &mut self.values[value].links,
            None => &mut self.blocks[block].insts,
        }
    }

    #[inline]
    fn link(&mut self, value: Value, block: Block, previous: Option<Value>) {
        let next = self.value_links(block, previous).next.replace(value);
        self.value_links(block, next).previous = Some(value);
        let data = &mut self.values[value];
        (data.block, data.links) = (Some(block), Links { previous, next });
    }

    fn unlink(&mut self, value: Value) {
        if let Some(block) = self.values[value].block.take() {
            let Links { previous, next } = self.values[value].links;
            self.value_links(block, previous).next = next;
            self.value_links(block, next).previous = previous;
        }
    }

    /// Takes an instruction out and frees its name. Debug records that name it then say `poison`.
    pub fn remove(&mut self, value: Value) {
        if self.block_of(value).is_some() {
            self.unlink(value);
            self.pool.release_name(self.details[value].name);
        }
    }

    /// The instruction `value`, to be changed. Panics if it is not one.
    ///
    /// Its type, flags, metadata and spelling stay. So follow a change of the operation with
    /// [`Function::drop_annotations`], and build a new call instead of changing a callee.
    #[inline]
    pub fn inst_mut(&mut self, value: Value) -> &mut Inst {
        match &mut self.values[value].definition {
            Definition::Inst(inst) => inst,
            _ => panic!("only an instruction can be edited"),
        }
    }

    /// The phi `value`, to be changed. Panics if it is not one.
    pub fn phi_mut(&mut self, value: Value) -> &mut Phi {
        match self.inst_mut(value) {
            Inst::Phi(phi) => phi,
            _ => panic!("only a phi has entries"),
        }
    }

    /// Applies `edit` to each phi of `block`.
    pub fn edit_phis(&mut self, block: Block, mut edit: impl FnMut(&mut Phi)) {
        let phis: SmallVec<[Value; 8]> = self.phis(block).map(|(value, _)| value).collect();
        phis.into_iter().for_each(|phi| edit(self.phi_mut(phi)));
    }

    /// Makes every edge from `block` to `old` go to `new`. Phis are left as they are.
    pub fn redirect(&mut self, block: Block, old: Block, new: Block) {
        let Some((terminator, _)) = self.terminator(block) else { return };
        let targets = self.inst_mut(terminator).successors_mut();
        targets.iter_mut().filter(|target| **target == old).for_each(|target| *target = new);
    }

    /// Sets the flags of an instruction. One with a spelling keeps printing those that it spells.
    #[inline]
    pub fn set_flags(&mut self, value: Value, flags: Flags) {
        let implied = if flags.contains(Flags::INBOUNDS) { Flags::NUSW } else { Flags::empty() };
        self.values[value].flags = flags | implied;
    }

    /// Sets where `value` is in the source.
    #[inline]
    pub fn set_span(&mut self, value: Value, span: Span) {
        self.details[value].span = span;
    }

    /// Sets the `!dbg` node of an instruction.
    #[inline]
    #[doc(hidden)]
    pub fn set_location(&mut self, value: Value, node: &str) {
        self.details[value].location = self.add_text(node);
    }

    /// Sets the attributes of a parameter (` noundef align 4`) or the metadata of an instruction
    /// (`, !tbaa !3`), together with what they mean.
    #[inline]
    #[doc(hidden)]
    pub fn annotate(&mut self, value: Value, text: &str, promises: Option<Promises>) {
        self.details[value].annotations = self.add_text(text);
        self.details[value].promises = promises.map(Box::new);
    }

    /// What [`Function::annotate`] set, as text.
    #[doc(hidden)]
    pub fn annotations(&self, value: Value) -> &str {
        self.text(self.details[value].annotations)
    }

    /// The `, !llvm.loop !N` among the metadata of a branch; empty if there is none.
    #[doc(hidden)]
    pub fn loop_annotation(&self, branch: Value) -> &str {
        Text::entries(self.annotations(branch)).find(|it| is_about_a_loop(it)).unwrap_or_default()
    }

    /// Gives the branch `to` the loop metadata of `from`, in place of any that it had.
    #[doc(hidden)]
    pub fn copy_loop_annotation(&mut self, from: Value, to: Value) {
        let others = Text::entries(self.annotations(to)).filter(|it| !is_about_a_loop(it));
        let text = String::from_iter(others) + self.loop_annotation(from);
        self.annotate(to, &text, self.details[from].promises.as_deref().cloned());
    }

    /// Forgets the metadata of an instruction, and the attributes of a pure intrinsic's call. They
    /// may be untrue once it runs somewhere else. Panics if `value` is no instruction.
    ///
    /// An [`Inst::Call`] stays as it is, since its attributes are in its spelling: build a new one.
    pub fn drop_annotations(&mut self, value: Value) {
        match self.inst_mut(value) {
            Inst::Call(_) => return,
            Inst::Intrinsic(_, _, spelling) => *spelling = Text::default(),
            _ => {}
        }
        (self.details[value].annotations, self.details[value].promises) = Default::default();
    }

    /// Gives `value` the source position and debug location of `origin`.
    pub fn inherit_position(&mut self, value: Value, origin: Value) {
        let Details { span, location, .. } = self.details[origin];
        (self.details[value].span, self.details[value].location) = (span, location);
    }

    fn fresh_name(&mut self, old: Text, wanted: &str) -> Text {
        if self.pool.taken.is_none() && !wanted.is_empty() {
            let values = self.parameters.iter().copied().chain(self.all_insts().map(|(v, _)| v));
            let names = values.map(|value| self.details[value].name);
            let names = names.chain(self.blocks().map(|block| self.blocks[block].name));
            let room = self.value_capacity() + self.block_capacity();
            self.pool.taken = Some(self.pool.index(names, room));
        }
        self.pool.release_name(old);
        if wanted.is_empty() { Text::default() } else { self.pool.add_fresh_name(wanted) }
    }

    /// Names a value that is no constant, with a number after `name` if that is taken. As in the
    /// text, a backslash starts an escape such as `\22`. A name over 1,000 bytes leaves it numbered.
    pub fn set_name(&mut self, value: Value, name: &str) {
        if self.as_constant(value).is_none() {
            self.details[value].name = self.fresh_name(self.details[value].name, name);
        }
    }

    /// Names a block, as [`Function::set_name`] does a value.
    pub fn set_block_name(&mut self, block: Block, name: &str) {
        self.blocks[block].name = self.fresh_name(self.blocks[block].name, name);
    }

    /// Names a value, for a caller that knows the name to be free and has respelled it.
    #[inline]
    #[doc(hidden)]
    pub fn set_unique_name(&mut self, value: Value, name: &str) {
        self.pool.taken = None;
        self.details[value].name = self.pool.add_name(name);
    }

    /// Adds a last block.
    pub fn add_block(&mut self, name: &str) -> Block {
        let block = self.add_unique_block("", Span::default());
        self.set_block_name(block, name);
        block
    }

    /// Adds a last block, for a caller that knows the name to be free.
    #[doc(hidden)]
    pub fn add_unique_block(&mut self, name: &str, span: Span) -> Block {
        if !name.is_empty() {
            self.pool.taken = None;
        }
        let name = self.pool.add_name(name);
        let block = self.blocks.0.alloc(BlockData { name, span, ..BlockData::default() });
        self.link_block(block, None);
        block
    }

    /// Adds a block just before `next` in the text, at the same source position.
    pub fn add_block_before(&mut self, next: Block, name: &str) -> Block {
        let block = self.add_block(name);
        self.inherit_block_position(block, next);
        self.move_block_before(block, Some(next));
        block
    }

    /// Gives `block` the source position of `origin`.
    #[doc(hidden)]
    pub fn inherit_block_position(&mut self, block: Block, origin: Block) {
        self.blocks[block].span = self.block_span(origin);
    }

    /// Moves `block` just before `next` in the text, or to the end. Panics if `next` was removed.
    pub fn move_block_before(&mut self, block: Block, next: Option<Block>) {
        assert!(next.is_none_or(|next| self.has_block(next)), "the anchor is in the function");
        if next == Some(block) {
            return;
        }
        if !self.has_block(block) {
            // Something else may have taken the name since the block was removed.
            let name = self.block_name(block).to_owned();
            self.set_block_name(block, &name);
        }
        self.unlink_block(block);
        self.link_block(block, next);
    }

    /// The block that follows in the text.
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].links.next
    }

    /// Notes that a `blockaddress` names `block`.
    #[doc(hidden)]
    pub fn mark_address_taken(&mut self, block: Block) {
        self.blocks[block].address_taken = true;
    }

    /// Makes an unnamed block print as `%number`, because text outside the function calls it that.
    #[doc(hidden)]
    pub fn fix_block_number(&mut self, block: Block, number: u32) {
        self.blocks[block].fixed_number = Some(number);
    }

    /// Takes a block out with all its instructions. Phis that name it are left as they are.
    pub fn remove_block(&mut self, block: Block) {
        while let Some(last) = self.blocks[block].insts.previous {
            self.remove(last);
        }
        if self.has_block(block) {
            self.unlink_block(block);
            self.pool.release_name(self.blocks[block].name);
        }
    }

    fn block_links(&mut self, block: Option<Block>) -> &mut Links<Block> {
        match block {
            Some(block) => &mut self.blocks[block].links,
            None => &mut self.order,
        }
    }

    fn link_block(&mut self, block: Block, next: Option<Block>) {
        let previous = self.block_links(next).previous.replace(block);
        self.block_links(previous).next = Some(block);
        self.blocks[block].links = Links { previous, next };
        self.blocks[block].placed = true;
    }

    fn unlink_block(&mut self, block: Block) {
        if std::mem::take(&mut self.blocks[block].placed) {
            let Links { previous, next } = self.blocks[block].links;
            self.block_links(previous).next = next;
            self.block_links(next).previous = previous;
        }
    }
}

fn is_about_a_loop(attachment: &str) -> bool {
    attachment.starts_with(", !llvm.loop ")
}
