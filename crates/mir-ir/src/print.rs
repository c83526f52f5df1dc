//! Printing IR in LLVM's syntax.
//!
//! Names are kept. Unnamed values and blocks are numbered afresh, in the order of the text, except
//! for a block whose number a `blockaddress` mentions. Messages keep the numbers of the input instead;
//! see `numbers.rs`.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Access, Block, BlockMap, Constant, Definition, Function, Inst, Intrinsic, Shape};
use crate::{Local, Phi, Text, Type, Value, ValueMap};

/// The `declare` lines that printed functions need and their module lacks, in a fixed order.
#[derive(Clone, Debug, Default)]
pub struct Declarations(BTreeSet<String>);

impl Declarations {
    /// Adds those of another part of the module.
    pub fn merge(&mut self, mut other: Declarations) {
        self.0.append(&mut other.0);
    }
}

impl fmt::Display for Declarations {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| write!(out, "\n{line}\n"))
    }
}

/// How the values, blocks and instructions of one function are written.
#[derive(Debug)]
pub struct Names<'f> {
    function: &'f Function,
    values: ValueMap<u32>,
    blocks: BlockMap<u32>,
    /// How often each edge occurs, for those of blocks that may have one twice.
    edge_counts: FxHashMap<(Block, Block), u32>,
    /// Whether the count had passed some block's fixed number on reaching that block.
    crowded: bool,
}

impl Function {
    /// How values and blocks are called in the printed function, which numbers them afresh.
    pub fn printed_names(&self) -> Names<'_> {
        let mut names = Names {
            function: self,
            values: ValueMap::filled(0, self.value_capacity()),
            blocks: BlockMap::filled(0, self.block_capacity()),
            edge_counts: FxHashMap::default(),
            crowded: false,
        };
        let next = Cell::new(0);
        let number = |name: Text| next.replace(next.get() + u32::from(name.is_empty()));
        for &parameter in &self.parameters {
            names.values[parameter] = number(self.details[parameter].name);
        }
        for block in self.blocks() {
            if let Some(fixed) = self.blocks[block].fixed_number {
                names.crowded |= next.replace(fixed) > fixed;
            }
            names.blocks[block] = number(self.blocks[block].name);
            for (value, _) in self.lines(block).filter(|&(value, _)| self.ty(value) != Type::Void) {
                names.values[value] = number(self.details[value].name);
            }
            match self.successors(block) {
                [] | [_] => {}
                [first, second] if first != second => {}
                targets => {
                    for &target in targets {
                        *names.edge_counts.entry((block, target)).or_default() += 1;
                    }
                }
            }
        }
        names
    }

    /// How a message calls values and blocks. An unnamed one has the number that it had in the input,
    /// unless the function was edited since by anything but a pipeline with remarks.
    pub fn names(&self) -> Names<'_> {
        let mut names = self.printed_names();
        for (local, number) in self.lasting_numbers() {
            match local {
                Local::Value(value) => names.values[value] = number,
                Local::Block(block) => names.blocks[block] = number,
            }
        }
        names
    }

    /// A constant as an operand. Unlike [`Function::names`], this does not go through the function.
    #[doc(hidden)]
    pub fn spell_constant(&self, constant: Value) -> String {
        let (values, blocks, edge_counts, crowded) = Default::default();
        Names { function: self, values, blocks, edge_counts, crowded }.value(constant)
    }

    /// Appends the function's text to `out`, and notes the intrinsics that it needs declared.
    pub fn print(&self, out: &mut String, declarations: &mut Declarations) {
        let names = self.printed_names();
        if names.crowded {
            return self.with_room_for_fixed_numbers().print(out, declarations);
        }
        let mut printer = Printer { names: &names, function: self, out };
        printer.header();
        for block in self.blocks() {
            printer.label(block);
            for (value, inst) in self.lines(block) {
                let is_record =
                    matches!(inst, Inst::Record(_, text) if self.text(*text).starts_with('#'));
                if is_record {
                    printer.word("  ");
                }
                printer.word("  ").inst(value, inst).word("\n");
                if let Inst::Intrinsic(intrinsic, operands, _) = inst {
                    declarations.0.extend(self.declaration(*intrinsic, value, operands));
                }
            }
        }
        printer.word("}\n");
    }

    /// A copy in which nothing is numbered but the blocks with fixed numbers, in rising order.
    fn with_room_for_fixed_numbers(&self) -> Function {
        let mut copy = self.clone();
        for value in self.parameters.iter().copied().chain(self.all_insts().map(|(value, _)| value))
        {
            if self.ty(value) != Type::Void && self.value_name(value).is_empty() {
                copy.set_name(value, "tmp");
            }
        }
        let mut unnamed: Vec<_> =
            self.blocks().filter(|&block| self.block_name(block).is_empty()).collect();
        unnamed.sort_by_key(|&block| self.blocks[block].fixed_number);
        for block in unnamed {
            match self.blocks[block].fixed_number {
                Some(_) => copy.move_block_before(block, None),
                None => copy.set_block_name(block, "bb"),
            }
        }
        copy
    }

    fn intrinsic_name(&self, intrinsic: Intrinsic, call: Value) -> String {
        let [result, operand] =
            [call, self.operands(call)[0]].map(|value| self.context.type_name(self.ty(value)));
        match intrinsic {
            Intrinsic::SCmp | Intrinsic::UCmp => {
                format!("llvm.{}.{result}.{operand}", intrinsic.keyword())
            }
            _ => format!("llvm.{}.{operand}", intrinsic.keyword()),
        }
    }

    fn declaration(&self, intrinsic: Intrinsic, call: Value, operands: &[Value]) -> Option<String> {
        let name = self.intrinsic_name(intrinsic, call);
        let type_of = |&value: &Value| self.context.type_name(self.ty(value));
        self.context.find_global(&name).is_none().then(|| {
            let parameters: Vec<_> = operands.iter().map(type_of).collect();
            format!("declare {} @{name}({})", type_of(&call), parameters.join(", "))
        })
    }
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.print(&mut text, &mut Declarations::default());
        out.write_str(&text)
    }
}

impl Names<'_> {
    fn show(&self, print: impl FnOnce(&mut Printer)) -> String {
        let mut out = String::new();
        print(&mut Printer { names: self, function: self.function, out: &mut out });
        out
    }

    /// The entries of a phi, once for each edge, and in their written order if that still fits.
    fn edges(&self, value: Value, phi: &Phi) -> SmallVec<[(Block, Value); 8]> {
        let (home, mut edges) = (self.function.block_of(value), SmallVec::new());
        for entry @ (from, _) in phi.entries() {
            let count = home.and_then(|home| self.edge_counts.get(&(from, home)));
            (0..*count.unwrap_or(&1)).for_each(|_| edges.push(entry));
        }
        if edges.len() == phi.written_order.len() {
            let mut places = FxHashMap::<_, Vec<_>>::default();
            for (place, from) in phi.written_order.iter().enumerate() {
                places.entry(from).or_default().push(place);
            }
            edges.sort_by_cached_key(|(from, _)| places.get_mut(from).and_then(Vec::pop));
        }
        edges
    }

    /// A value as an operand, without its type: `%x`, `%3` or `42`.
    pub fn value(&self, value: Value) -> String {
        self.show(|printer| _ = printer.value(value))
    }

    /// A block as an operand: `%loop`.
    pub fn block(&self, block: Block) -> String {
        self.show(|printer| _ = printer.block(block))
    }

    /// A whole instruction, or a parameter or constant with its type.
    pub fn inst(&self, value: Value) -> String {
        self.show(|printer| match self.function.inst(value) {
            Some(inst) => _ = printer.inst(value, inst),
            None => _ = printer.typed(value),
        })
    }
}

struct Printer<'a> {
    names: &'a Names<'a>,
    function: &'a Function,
    out: &'a mut String,
}

impl Printer<'_> {
    #[inline]
    fn word(&mut self, word: &str) -> &mut Self {
        self.out.push_str(word);
        self
    }

    #[inline]
    fn text(&mut self, text: Text) -> &mut Self {
        self.word(self.function.text(text))
    }

    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        // The mask shows the compiler that a digit is ASCII, which makes the push one store.
        for digit in itoa::Buffer::new().format(number).bytes() {
            self.out.push(char::from(digit & 0x7f));
        }
        self
    }

    fn display(&mut self, item: impl fmt::Display) -> &mut Self {
        _ = write!(self.out, "{item}");
        self
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            print(if index > 0 { self.word(", ") } else { self }, item);
        }
        self
    }

    fn ty(&mut self, ty: Type) -> &mut Self {
        // Copying a word of known length takes no call.
        match ty {
            Type::PTR => self.word("ptr"),
            Type::Int(32) => self.word("i32"),
            Type::Int(64) => self.word("i64"),
            _ => self.word(&self.function.context.type_name(ty)),
        }
    }

    fn typed(&mut self, value: Value) -> &mut Self {
        self.ty(self.function.ty(value)).word(" ").value(value)
    }

    fn typed_list(&mut self, values: &[Value]) -> &mut Self {
        self.list(values.iter().copied(), Self::typed)
    }

    fn value(&mut self, value: Value) -> &mut Self {
        let (data, name) = (&self.function.values[value], self.function.details[value].name);
        let number = self.names.values[value];
        match &data.definition {
            Definition::Inst(_) if data.block.is_none() => self.word("poison"),
            _ if !name.is_empty() => self.text(name),
            Definition::Constant(constant) => self.constant(data.ty, constant),
            _ => self.word("%").number(number),
        }
    }

    fn block(&mut self, block: Block) -> &mut Self {
        let number = self.names.blocks[block];
        match self.function.blocks[block].name {
            name if name.is_empty() => self.word("%").number(number),
            name => self.text(name),
        }
    }

    fn target(&mut self, block: Block) -> &mut Self {
        self.word("label ").block(block)
    }

    fn constant(&mut self, ty: Type, constant: &Constant) -> &mut Self {
        let context = &self.function.context;
        match constant {
            Constant::Int(int) => match int.to_i64().filter(|_| int.width() > 1) {
                Some(small) => self.number(small),
                None => self.display(int),
            },
            Constant::Float(bits) => self.display(format_args!("0x{bits:016X}")),
            Constant::Zero if ty.is_ptr() => self.word("null"),
            Constant::Zero => self.word("zeroinitializer"),
            Constant::Undef | Constant::Opaque | Constant::Unsteady => self.word("undef"),
            Constant::Poison => self.word("poison"),
            Constant::Address(global, 0) => self.word("@").word(&context.global(*global).name),
            Constant::Address(global, offset) => {
                self.word("getelementptr (i8, ")
                    .ty(ty)
                    .word(" @")
                    .word(&context.global(*global).name);
                self.word(", i64 ").number(*offset).word(")")
            }
            Constant::Cast(from, operand) => {
                self.word(if from.is_ptr() { "ptrtoint (" } else { "inttoptr (" }).ty(*from);
                self.word(" ").constant(*from, operand).word(" to ").ty(ty).word(")")
            }
            Constant::Bytes(bytes) => {
                self.word("c\"");
                bytes.iter().for_each(|byte| _ = self.display(format_args!("\\{byte:02X}")));
                self.word("\"")
            }
            Constant::Aggregate(members) => {
                let (open, close) = match context.compound(ty).map(|compound| compound.shape()) {
                    Some(Shape::Array { .. }) => ("[", "]"),
                    Some(Shape::Vector { .. }) => ("<", ">"),
                    Some(Shape::Struct { packed: true, .. }) => ("<{ ", " }>"),
                    _ => ("{ ", " }"),
                };
                self.word(open).list((0..).zip(members.iter()), |printer, (index, member)| {
                    let member_type = context.member_type(ty, index).unwrap_or(Type::Void);
                    printer.ty(member_type).word(" ").constant(member_type, member)
                });
                self.word(close)
            }
        }
    }

    fn header(&mut self) {
        let (function, header) = (self.function, &self.function.header);
        self.word("define ").text(header.before).ty(header.returns).word(" @").word(&header.name);
        self.word("(").list(&function.parameters, |printer, &parameter| {
            let annotations = function.details[parameter].annotations;
            printer.ty(function.ty(parameter)).text(annotations).word(" ").value(parameter)
        });
        if header.variadic {
            self.word(if function.parameters.is_empty() { "..." } else { ", ..." });
        }
        self.word(")").text(header.after).word(" {\n");
    }

    fn label(&mut self, block: Block) {
        let is_entry = block == self.function.entry();
        self.word(if is_entry { "" } else { "\n" });
        match self.function.text(self.function.blocks[block].name) {
            "" if is_entry => self,
            "" => self.number(self.names.blocks[block]).word(":\n"),
            name => self.word(&name[1..]).word(":\n"),
        };
    }

    fn opcode(&mut self, opcode: &str, value: Value) -> &mut Self {
        self.word(opcode).word(" ");
        self.function
            .flags(value)
            .keywords()
            .fold(self, |printer, flag| printer.word(flag).word(" "))
    }

    #[inline]
    fn access(&mut self, opcode: &str, access: Access) -> &mut Self {
        self.word(opcode);
        if access.volatile { self.word(" volatile ") } else { self.word(" ") }
    }

    fn align(&mut self, access: Access, ty: Type) -> &mut Self {
        let align =
            if access.align == 0 { self.function.context.align_of(ty) } else { access.align };
        self.word(", align ").number(align)
    }

    fn spelling(&mut self, spelling: Text, inst: &Inst) -> &mut Self {
        let (mut operands, mut successors) = (inst.operands().iter(), inst.successors().iter());
        let mut rest = self.function.text(spelling);
        while let Some(hole) = rest.bytes().position(|byte| byte <= Text::SUCCESSOR as u8) {
            self.word(&rest[..hole]);
            match rest.as_bytes()[hole] as char {
                Text::OPERAND => operands.next().map(|&operand| self.value(operand)),
                _ => successors.next().map(|&successor| self.block(successor)),
            };
            rest = &rest[hole + 1..];
        }
        self.word(rest)
    }

    fn inst(&mut self, value: Value, inst: &Inst) -> &mut Self {
        let (ty, details) = (self.function.ty(value), &self.function.details[value]);
        if ty != Type::Void {
            self.value(value).word(" = ");
        }
        self.operation(value, inst, ty);
        if !details.location.is_empty() {
            self.word(", !dbg ").text(details.location);
        }
        if details.annotations.is_empty() { self } else { self.text(details.annotations) }
    }

    fn operation(&mut self, value: Value, inst: &Inst, ty: Type) -> &mut Self {
        match *inst {
            Inst::Binary(op, [a, b]) => {
                self.opcode(op.keyword(), value).typed(a).word(", ").value(b)
            }
            Inst::ICmp(predicate, [a, b]) => {
                self.opcode("icmp", value).word(predicate.keyword()).word(" ");
                self.typed(a).word(", ").value(b)
            }
            Inst::Cast(op, from) => {
                self.opcode(op.keyword(), value).typed(from).word(" to ").ty(ty)
            }
            Inst::Select(ref operands) => self.opcode("select", value).typed_list(operands),
            Inst::Freeze(operand) => self.word("freeze ").typed(operand),
            Inst::Phi(ref phi) => {
                let edges = self.names.edges(value, phi);
                self.opcode("phi", value).ty(ty).word(" ").list(edges, |printer, (from, value)| {
                    printer.word("[ ").value(value).word(", ").block(from).word(" ]")
                })
            }
            Inst::Gep(element, ref operands) => {
                self.opcode("getelementptr", value).ty(element).word(", ").typed_list(operands)
            }
            Inst::Alloca(element, count, access) => {
                self.word("alloca ").ty(element);
                count.map(|count| self.word(", ").typed(count));
                // Unstated, it is the type's preferred alignment, which may exceed the required one.
                if access.align != 0 {
                    self.align(access, element);
                }
                match ty {
                    Type::Ptr(space @ 1..) => self.word(", addrspace(").number(space).word(")"),
                    _ => self,
                }
            }
            Inst::Load(pointer, access) => {
                self.access("load", access).ty(ty).word(", ").typed(pointer).align(access, ty)
            }
            Inst::Store(ref operands, access) => {
                let stored = self.function.ty(operands[0]);
                self.access("store", access).typed_list(operands).align(access, stored)
            }
            Inst::ExtractValue(aggregate, index) => {
                self.word("extractvalue ").typed(aggregate).word(", ").number(index)
            }
            Inst::Intrinsic(intrinsic, ref operands, spelling) if spelling.is_empty() => {
                let name = self.function.intrinsic_name(intrinsic, value);
                self.word("call ")
                    .ty(ty)
                    .word(" @")
                    .word(&name)
                    .word("(")
                    .typed_list(operands)
                    .word(")")
            }
            Inst::Intrinsic(_, _, spelling) | Inst::Record(_, spelling) => {
                self.spelling(spelling, inst)
            }
            Inst::Call(ref call) => self.spelling(call.spelling, inst),
            Inst::Carried(ref carried) => self.spelling(carried.spelling, inst),
            Inst::Jump(target) => self.word("br ").target(target),
            Inst::Branch(condition, targets) => {
                self.word("br ").typed(condition).word(", ").list(targets, Self::target)
            }
            Inst::Switch(ref switch) => {
                self.word("switch ")
                    .typed(switch.value())
                    .word(", ")
                    .target(switch.default())
                    .word(" [\n");
                for (case, target) in switch.cases() {
                    self.word("    ").ty(Type::Int(case.width())).word(" ").display(case);
                    self.word(", ").target(target).word("\n");
                }
                self.word("  ]")
            }
            Inst::Return(Some(result)) => self.word("ret ").typed(result),
            Inst::Return(None) => self.word("ret void"),
            Inst::Unreachable => self.word("unreachable"),
        }
    }
}
