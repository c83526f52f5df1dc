//! Calls: which are pure intrinsics or debug records, and what the others promise and may do.

use mir_grammar::tree::{self, Instruction, Run, TypeKind, ValueKind};
use mir_ir::intrinsic_stem;
use mir_ir::{Builtin, Call, Constant, Effects, Flags, GlobalKind, Inst, Intrinsic, Operands};
use mir_ir::{Promises, Shape, Sight, Signature, Text, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::body::Body;
use crate::instructions::Lowered;
use crate::lower::{Edit, Lower, Result, place};
use crate::words::{self, Place};

/// Intrinsics on floats that only compute.
const PURE_FLOAT: &str =
    "ceil copysign fabs floor fma fmuladd maximum maxnum minimum minnum round sqrt trunc";

/// Targets whose threads run in step, so that even an intrinsic without effects may be `convergent`.
const LOCKSTEP_TARGETS: &str = "amdgcn dx nvvm r600 spv";

type Types = SmallVec<[Type; 8]>;

pub(crate) fn result_type<'a>(call: &tree::Call<'a>) -> &'a tree::Type<'a> {
    if let TypeKind::Function { returns, .. } = call.ty.kind { returns } else { call.ty }
}

fn is_lockstep(stem: &str) -> bool {
    stem.split('.').next().is_some_and(|target| words::contains(LOCKSTEP_TARGETS, target))
}

/// What an intrinsic that is known here may do. Its declaration need not say.
pub(crate) fn intrinsic_effects(callee: &str) -> Option<Effects> {
    let stem = intrinsic_stem(callee)?;
    let writes = Effects::WRITES | Effects::TRAPS;
    Some(match Builtin::from_keyword(stem) {
        Some(Builtin::Assume | Builtin::LifetimeStart | Builtin::LifetimeEnd) => {
            writes | Effects::PINNED
        }
        Some(Builtin::MemCopy | Builtin::MemMove) => writes | Effects::READS,
        Some(Builtin::MemSet) => writes,
        Some(Builtin::Trap) => writes | Effects::DIVERGES,
        Some(_) => Effects::all(),
        // A copy would need scopes of its own, or they would at two trips of a loop.
        None if stem == "experimental.noalias.scope.decl" => {
            Effects::READS | Effects::WRITES | Effects::PINNED
        }
        None if Intrinsic::from_keyword(stem).is_some() || words::contains(PURE_FLOAT, stem) => {
            Effects::empty()
        }
        None => return None,
    })
}

impl Lower<'_> {
    /// Refuses a name like `@llvm.ctpop.i32` on other types, as a pass may need the real one.
    pub(crate) fn check_overload(
        &self,
        name: Run,
        (parameters, variadic): (impl IntoIterator<Item = Type>, bool),
        result: Type,
    ) -> Result<()> {
        let callee = self.name(name);
        if let Some(intrinsic) = intrinsic_stem(&callee).and_then(Intrinsic::from_keyword)
            && let Some((_, digits)) = callee.rsplit_once(".i")
            && let Ok(width) = digits.parse()
        {
            let (types, returns) = self.intrinsic_type(intrinsic, Type::Int(width), result);
            if variadic || returns != result || !types.iter().copied().eq(parameters) {
                let name_of = |&ty: &Type| self.context.type_name(ty);
                let (list, returns) =
                    (Vec::from_iter(types.iter().map(name_of)), name_of(&returns));
                let ty = format!("{returns} ({})", list.join(", "));
                return self.fail(name, format!("by its name, `@{callee}` has the type `{ty}`"));
            }
        }
        Ok(())
    }

    /// The parameter and result types of `intrinsic` on `ty`. The result is the `written` one if that fits.
    fn intrinsic_type(&self, intrinsic: Intrinsic, ty: Type, written: Type) -> (Types, Type) {
        let mut parameters: Types = smallvec![ty];
        let later = if intrinsic.has_poison_switch() { Type::BOOL } else { ty };
        parameters.resize(intrinsic.arity(), later);
        let result = match (intrinsic, written) {
            (Intrinsic::SCmp | Intrinsic::UCmp, Type::Int(2..)) => written,
            (Intrinsic::SCmp | Intrinsic::UCmp, _) => Type::Int(2),
            _ if intrinsic.checked_op().is_some() => {
                let pair = Shape::Struct { fields: [ty, Type::BOOL].into(), packed: false };
                if self.shape_of(written) == Some(&pair) {
                    written
                } else {
                    self.context.compound_type(pair)
                }
            }
            _ => ty,
        };
        (parameters, result)
    }
}

impl<'r> Body<'r> {
    pub(crate) fn call(
        &mut self,
        value: Value,
        written: &Instruction,
        tail: Option<Run>,
        call: &tree::Call,
        successors: &[Run],
    ) -> Lowered {
        let is_direct = matches!(call.callee.kind, ValueKind::Global);
        let callee = if is_direct { self.lower.name(call.callee.at) } else { "".into() };
        let arguments = call.arguments.items;
        let (stem, ty) = (intrinsic_stem(&callee), self.lower.ty(result_type(call))?);
        let conduct = self.lower.conduct(Place::AfterCall, call.attributes)?;
        let is_plain = call.bundles.is_none() && successors.is_empty();
        if is_plain && ty == Type::Void && stem.is_some_and(|stem| stem.starts_with("dbg.")) {
            return self.debug_call(written, call);
        }

        let (mut operands, mut types) = (Operands::new(), Types::new());
        for argument in arguments {
            let (operand, ty) = self.argument(&argument.operand)?;
            operands.push(operand);
            types.push(ty);
        }
        let (fixed, variadic) = self.check_stated_type(call, &types)?;
        if stem.is_some() {
            self.lower.check_overload(call.callee.at, (types.iter().copied(), variadic), ty)?;
        }
        let may_be_misused = conduct.never_returns || self.lower.names_convention(written.flags);
        let intrinsic = stem
            .and_then(Intrinsic::from_keyword)
            .filter(|_| types.iter().all(|&ty| self.lower.lanes(ty).1.is_none()));
        if let Some(intrinsic) = intrinsic {
            self.check_intrinsic(intrinsic, call, &operands, &types, ty)?;
            if is_plain {
                self.promise_result(written, ty, None)?;
                if may_be_misused || arguments.iter().any(|it| !it.attributes.is_empty()) {
                    // What the attributes say is checked, but only the spelling keeps it.
                    self.promise_arguments(call, &types, None)?;
                    self.promises.get_or_insert_default().has_unmodelled = true;
                }
                return Ok((Inst::Intrinsic(intrinsic, operands, self.spell(written.at)), ty));
            }
        }

        operands.insert(0, self.callee(written, call.callee, stem)?);
        // A function that is called as if it had another type makes no promises, but keeps its place.
        let declared = self.signature_of(operands[0]);
        let signature = declared.filter(|signature| {
            (signature.result.0, signature.variadic) == (ty, variadic)
                && signature.parameters.iter().map(|&(ty, _)| ty).eq(types[..fixed].iter().copied())
        });
        let builtin = stem.and_then(Builtin::from_keyword);
        if let Some(builtin) = builtin
            && !fits(builtin, &types, ty)
        {
            return self
                .lower
                .fail(call.callee.at, format!("`@{callee}` does not take these types"));
        }
        self.promise_result(written, ty, signature)?;
        let argument_promises = self.promise_arguments(call, &types, signature)?;
        for bundled in
            call.bundles.iter().flat_map(|bundles| bundles.operands.iter().copied().flatten())
        {
            operands.push(self.argument(bundled)?.0);
        }
        if !successors.is_empty() {
            return self.carry_control(written, operands, successors, ty);
        }

        let flags =
            written.flags.iter().filter_map(|flag| Flags::from_keyword(self.lower.text(flag.name)));
        self.function.set_flags(value, flags.collect());
        let mut lowered = Call::new(self.spell(written.at), operands, argument_promises);
        let known =
            signature.map(|signature| signature.effects).or_else(|| intrinsic_effects(&callee));
        lowered.builtin = builtin;
        // A bundle may read what the callee does not.
        let callee_sight = signature.filter(|_| call.bundles.is_none()).map(|it| it.sight);
        lowered.sight = callee_sight.unwrap_or(Sight::all()) & conduct.sight();
        if lowered.argument_promises.iter().any(|promises| promises.byval.is_some()) {
            lowered.sight |= Sight::ARGUMENTS;
        }
        lowered.effects = match (builtin, known) {
            (Some(_), Some(effects)) => effects,
            _ => known.map_or(conduct.effects(), |effects| conduct.restrict(effects)),
        };
        let stated = declared.map_or(Effects::empty(), |it| it.effects) | conduct.effects();
        lowered.effects |= stated & Effects::PINNED;
        // An intrinsic has attributes that its declaration need not show, and a barrier is `convergent`.
        if let (Some(stem), None) = (stem, builtin)
            && (known.is_none() || lowered.effects.contains(Effects::WRITES) || is_lockstep(stem))
        {
            lowered.effects |= Effects::PINNED;
        }
        if stem.is_some_and(|stem| self.is_volatile(&lowered, stem)) {
            lowered.effects |= Effects::all() - Effects::UNWINDS;
        }
        lowered.effects |= self.site_effects(&lowered, tail, call);
        // A `speculatable` callee is safe only if it is called in the right way.
        let is_safe = known.is_some_and(|effects| !effects.contains(Effects::TRAPS));
        if !is_safe || may_be_misused {
            lowered.effects |= Effects::TRAPS;
        }
        Ok((Inst::Call(lowered.into()), ty))
    }

    /// A call of `@llvm.dbg.*`, which is how debug records were once written.
    fn debug_call(&mut self, written: &Instruction, call: &tree::Call) -> Lowered {
        let mut operands = Operands::new();
        for tree::CallArgument { operand, .. } in call.arguments.items {
            match operand.value.kind {
                ValueKind::Metadata(node) => operands.extend(self.metadata_operands([node])?),
                // The offset that `dbg.value` once had stays in the spelling.
                ValueKind::Integer => _ = self.lower.typed_constant(operand)?,
                _ => return self.lower.fail(operand.ty.at, "expected `metadata`"),
            }
        }
        Ok((Inst::Record(operands, self.spell(written.at)), Type::Void))
    }

    fn promise_result(
        &mut self,
        written: &Instruction,
        ty: Type,
        callee: Option<&Signature>,
    ) -> Result<()> {
        let mut promises = callee.map(|callee| callee.result.1.clone()).unwrap_or_default();
        self.lower.promise(Place::BeforeCall, written.flags, ty, &mut promises)?;
        self.promises = (promises != Promises::default()).then_some(promises);
        Ok(())
    }

    fn promise_arguments(
        &mut self,
        call: &tree::Call,
        types: &[Type],
        callee: Option<&Signature>,
    ) -> Result<Vec<Promises>> {
        let mut all = Vec::with_capacity(types.len());
        for (index, argument) in call.arguments.items.iter().enumerate() {
            let declared = callee.and_then(|callee| callee.parameters.get(index));
            let mut promises = declared.map(|(_, promises)| promises.clone()).unwrap_or_default();
            self.lower.promise(
                Place::Parameter,
                argument.attributes,
                types[index],
                &mut promises,
            )?;
            all.push(promises);
        }
        Ok(all)
    }

    /// What a call does by the way that it is made, whatever the attributes say.
    fn site_effects(&self, call: &Call, tail: Option<Run>, written: &tree::Call) -> Effects {
        let mut effects = Effects::empty();
        let mut add =
            |when: bool, more: Effects| effects.insert(if when { more } else { Effects::empty() });
        let mut promises = call.argument_promises.iter().chain(&self.promises);
        add(promises.clone().any(Promises::may_trap), Effects::TRAPS);
        add(promises.any(|promises| promises.byval.is_some()), Effects::READS | Effects::TRAPS);
        add(
            tail.is_some_and(|tail| self.lower.text(tail) == "musttail"),
            Effects::PINNED | Effects::WRITES,
        );
        add(
            written.bundles.is_some() && call.builtin != Some(Builtin::Assume),
            Effects::READS | Effects::WRITES | Effects::PINNED,
        );
        // After a suspension, even a call that reads no memory may see another thread's identity.
        add(self.is_coroutine, Effects::PINNED);
        if let ValueKind::Assembly(flags) = written.callee.kind {
            add(true, Effects::PINNED);
            add(
                self.lower.find(flags, "sideeffect").is_some(),
                Effects::READS | Effects::WRITES | Effects::DIVERGES,
            );
        }
        effects
    }

    /// Whether `call` is of an intrinsic whose one `i1` argument makes it volatile, and that is set.
    fn is_volatile(&self, call: &Call, stem: &str) -> bool {
        const FAMILIES: [&str; 5] =
            ["memcpy", "memmove", "memset", "experimental.memset", "matrix.column.major"];
        let is_set = |&argument: &Value| {
            self.function.ty(argument) == Type::Int(1)
                && !self.function.as_int(argument).is_some_and(|flag| flag.is_zero())
        };
        FAMILIES.iter().any(|family| stem.starts_with(family))
            && call.arguments().iter().any(is_set)
    }

    fn callee(
        &mut self,
        written: &Instruction,
        callee: &tree::Value,
        stem: Option<&str>,
    ) -> Result<Value> {
        let ty = self.lower.pointer_type(written.flags, self.lower.code_space())?;
        // An intrinsic needs no declaration.
        if stem.is_some() && self.lower.context.find_global(&self.lower.name(callee.at)).is_none() {
            return Ok(self.opaque(ty, callee.at));
        }
        self.operand(ty, callee)
    }

    fn opaque(&mut self, ty: Type, at: Run) -> Value {
        let spelling = self.lower.spell(at);
        self.lower.edits.push((at, Edit::Hole(Text::OPERAND)));
        self.function.add_spelled_constant(ty, Constant::Opaque, spelling)
    }

    fn argument(&mut self, written: &tree::Typed) -> Result<(Value, Type)> {
        let ValueKind::Metadata(node) = written.value.kind else { return self.typed(written) };
        match self.metadata_operands([node])?[..] {
            [] => Ok((self.opaque(Type::Metadata, node.at), Type::Metadata)),
            [wrapped] => Ok((wrapped, Type::Metadata)),
            _ => self.lower.fail(node.at, "only debug information may list several values"),
        }
    }

    fn signature_of(&self, callee: Value) -> Option<&'r Signature> {
        match &self.lower.context.global(self.function.as_global(callee)?).kind {
            GlobalKind::Function(signature) => Some(signature),
            _ => None,
        }
    }

    /// Holds the arguments against the function type, if the call states one. Returns the number
    /// of fixed parameters, and whether more may follow.
    fn check_stated_type(&mut self, call: &tree::Call, types: &[Type]) -> Result<(usize, bool)> {
        let TypeKind::Function { parameters, .. } = call.ty.kind else {
            return Ok((types.len(), false));
        };
        let fixed = parameters.items.len();
        if types.len() < fixed || (types.len() > fixed && !parameters.variadic) {
            let error = self.lower.error(
                call.arguments.at,
                format!("the number of arguments is {}, not {fixed}", types.len()),
            );
            return Err(error
                .with_related(place(self.lower.span(parameters.at)), "as stated here")
                .into());
        }
        for ((parameter, argument), &found) in
            parameters.items.iter().zip(call.arguments.items).zip(types)
        {
            let expected = self.lower.ty(parameter.ty)?;
            self.lower.expect_type(argument.operand.ty.at, expected, found)?;
        }
        Ok((fixed, parameters.variadic))
    }

    fn check_intrinsic(
        &self,
        intrinsic: Intrinsic,
        call: &tree::Call,
        operands: &[Value],
        types: &[Type],
        result: Type,
    ) -> Result<()> {
        let (name, arguments) = (self.lower.text(call.callee.at), call.arguments.items);
        let (Some(&ty @ Type::Int(width)), true) =
            (types.first(), types.len() == intrinsic.arity())
        else {
            return self.lower.fail(
                call.arguments.at,
                match intrinsic.arity() {
                    1 => format!("`{name}` takes one integer argument"),
                    arity => format!("`{name}` takes {arity} integer arguments"),
                },
            );
        };
        let (parameters, expected) = self.lower.intrinsic_type(intrinsic, ty, result);
        for (index, argument) in arguments.iter().enumerate().skip(1) {
            self.lower.expect_type(argument.operand.ty.at, parameters[index], types[index])?;
            if intrinsic.has_poison_switch() && self.function.as_int(operands[index]).is_none() {
                return self
                    .lower
                    .fail(argument.operand.value.at, "this must be `true` or `false`");
            }
        }
        if intrinsic == Intrinsic::BSwap && width % 16 != 0 {
            return self.lower.fail(call.arguments.at, "`bswap` needs an even number of bytes");
        }
        self.lower.expect_type(call.ty.at, expected, result)
    }
}

/// Whether these are the argument and result types of a builtin, in its present or an older form.
fn fits(builtin: Builtin, arguments: &[Type], result: Type) -> bool {
    use Type::{Int, Ptr};
    result == Type::Void
        && matches!(
            (builtin, arguments),
            (Builtin::Assume, [Int(1)])
                | (Builtin::Guard, [Int(1), ..])
                | (Builtin::Trap, [])
                | (Builtin::LifetimeStart | Builtin::LifetimeEnd, [Ptr(_)] | [Int(_), Ptr(_)])
                | (Builtin::MemCopy | Builtin::MemMove, [Ptr(_), Ptr(_), Int(_), .., Int(1)])
                | (Builtin::MemSet, [Ptr(_), Int(8), Int(_), .., Int(1)])
        )
}
