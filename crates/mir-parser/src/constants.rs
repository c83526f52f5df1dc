//! Constants: checks each against its type, and finds its meaning where that is modelled.

use mir_grammar::tree::{Expression, Run, Typed, Value, ValueKind};
use mir_ir::{Constant, FloatKind, GlobalId, Int, Shape, Type, Whole};

use crate::MAX_INT_WIDTH;
use crate::lower::{Lower, Result, suggest};
use crate::words::{self, Place};

/// The longest vector for which `splat` is spelled out into members.
const LONGEST_SPLAT: u64 = 64;

impl Lower<'_> {
    pub(crate) fn typed_constant(&mut self, typed: &Typed) -> Result<(Type, Constant)> {
        let ty = self.ty(typed.ty)?;
        Ok((ty, self.constant(ty, typed.value)?))
    }

    pub(crate) fn constant(&mut self, ty: Type, value: &Value) -> Result<Constant> {
        let (at, text) = (value.at, self.text(value.at));
        let constant = match (&value.kind, ty) {
            (ValueKind::Integer, Type::Int(width)) => Some(self.integer(width, at)?.into()),
            (ValueKind::Float, Type::Float(kind)) => float(kind, text),
            (ValueKind::Literal, _) => match (text, ty) {
                ("true" | "false", Type::BOOL) => Some(Int::new(1, (text == "true").into()).into()),
                ("zeroinitializer", Type::Int(width)) => Some(Int::new(width, 0).into()),
                ("zeroinitializer", _) | ("null", Type::Ptr(_)) => Some(Constant::Zero),
                ("undef", _) => Some(Constant::Undef),
                ("poison", _) => Some(Constant::Poison),
                ("none", Type::Token) => Some(Constant::Opaque),
                _ => None,
            },
            (ValueKind::Global, _) => {
                let global = self.global(at)?;
                self.expect_type(at, ty, self.context.global(global).ty)?;
                Some(Constant::Address(global, 0))
            }
            (ValueKind::Bytes, _) => {
                let bytes = mir_ir::unescape(&text[2..text.len() - 1]);
                let shape = Shape::Array { len: bytes.len() as u64, element: Type::Int(8) };
                if self.shape_of(ty) != Some(&shape) {
                    return Err(self.mismatch(at, ty, self.context.compound_type(shape)).into());
                }
                Some(Constant::Bytes(bytes.into()))
            }
            (ValueKind::Aggregate(members), _) => self.aggregate(ty, at, members)?,
            (
                ValueKind::BlockAddress { function: global, .. } | ValueKind::Wrapped(global),
                Type::Ptr(_),
            ) => {
                self.global(*global)?;
                Some(Constant::Opaque)
            }
            (ValueKind::Assembly(flags), Type::Ptr(_)) => {
                self.check_attributes(Place::Assembly, flags)?;
                Some(Constant::Opaque)
            }
            (ValueKind::Expression(expression), _) => Some(self.expression(ty, at, expression)?),
            (ValueKind::Local, _) => return self.fail(at, format!("`{text}` is not a constant")),
            _ => None,
        };
        constant.ok_or_else(|| {
            let error = self.error(
                at,
                format!("this is not a constant of type `{}`", self.context.type_name(ty)),
            );
            Box::new(match (&value.kind, ty) {
                (ValueKind::Integer, Type::Float(_)) => {
                    error.with_help("a float has a decimal point, as in `1.0`")
                }
                (ValueKind::Integer, Type::Ptr(_)) => {
                    error.with_help("write `null`, or use `inttoptr`")
                }
                (ValueKind::Float, Type::Float(_)) => {
                    error.with_note("a float must fit its type exactly")
                }
                _ => error,
            })
        })
    }

    /// As in LLVM, a number that does not fit wraps.
    #[inline]
    pub(crate) fn integer(&self, width: u32, at: Run) -> Result<Int> {
        let text = self.text(at);
        if let Ok(small) = text.parse::<i64>() {
            return Ok(Int::new(width, small.into()));
        }
        let parsed = match text.split_once("0x") {
            _ if text.len() > MAX_INT_WIDTH as usize / 3 => None,
            // The highest set bit of a signed hexadecimal number is its sign.
            Some(("s", digits)) => Whole::from_str_radix(digits, 16).map(|number| {
                let bits =
                    MAX_INT_WIDTH * 2 - Int::wrap(MAX_INT_WIDTH * 2, &number).leading_zeros();
                Int::wrap(bits.max(1), &number).to_big(mir_ir::Sign::Signed)
            }),
            Some((_, digits)) => Whole::from_str_radix(digits, 16),
            None => text.parse().ok(),
        };
        let too_long = || {
            self.fail(at, format!("this number is wider than the limit of {MAX_INT_WIDTH} bits"))
        };
        parsed.map_or_else(too_long, |number| Ok(Int::wrap(width, &number)))
    }

    pub(crate) fn global(&self, at: Run) -> Result<GlobalId> {
        let name = self.name(at);
        self.context.find_global(&name).ok_or_else(|| {
            let error = self.error(at, format!("there is no global or function `@{name}`"));
            suggest(error, "@", &name, self.context.globals().map(|(_, global)| &*global.name))
        })
    }

    fn aggregate(&mut self, ty: Type, at: Run, members: &[Typed]) -> Result<Option<Constant>> {
        let (count, opening) = match self.shape_of(ty) {
            Some(Shape::Array { len, .. }) => (*len, "["),
            Some(Shape::Vector { len, scalable: false, .. }) => (*len, "<"),
            Some(Shape::Struct { fields, packed }) => {
                (fields.len() as u64, if *packed { "<{" } else { "{" })
            }
            _ => return Ok(None),
        };
        if !self.text(at).starts_with(opening) {
            return Ok(None);
        }
        if count != members.len() as u64 {
            let name = self.context.type_name(ty);
            return self.fail(
                at,
                format!("`{name}` has a length of {count}, but this has {}", members.len()),
            );
        }
        let mut constants = Vec::with_capacity(members.len());
        for (index, member) in (0..).zip(members) {
            let (found, constant) = self.typed_constant(member)?;
            self.expect_type(member.ty.at, self.member(ty, index, at)?, found)?;
            constants.push(constant);
        }
        Ok(Some(Constant::Aggregate(constants.into())))
    }

    fn expression(&mut self, ty: Type, at: Run, expression: &Expression) -> Result<Constant> {
        let opcode = self.text(expression.opcode);
        // The words after a comparison are its predicate, and it is refused below in any case.
        if !matches!(opcode, "icmp" | "fcmp") {
            self.flags(opcode, expression.flags, words::flags_of(opcode))?;
        }
        let operands = expression.operands.iter().map(|operand| self.typed_constant(operand));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let (first_type, first) = &operands[0];
        let (found, constant) = match (opcode, expression.ty) {
            ("getelementptr", Some(element)) => {
                let element = self.sized_type(element)?;
                let parts = expression.operands.iter().zip(&operands);
                let found = self.address_type(
                    element,
                    parts.map(|(written, (ty, value))| (written, *ty, Some(value))),
                )?;
                (found, self.address(element, &operands))
            }
            (_, Some(to)) => {
                let to = self.ty(to)?;
                self.check_cast(expression.opcode, *first_type, to)?;
                let cast = match (opcode, first) {
                    _ if to == *first_type => Some(first.clone()),
                    ("ptrtoint", Constant::Address(..)) | ("inttoptr", Constant::Int(_)) => {
                        Some(Constant::Cast(*first_type, first.clone().into()))
                    }
                    _ => None,
                };
                (to, cast)
            }
            ("splat", None) => match self.lanes(ty) {
                (_, Some(lanes @ (len, scalable))) => {
                    let is_short = !scalable
                        && len <= LONGEST_SPLAT
                        && self.context.scalar_width(*first_type).is_some_and(|bits| bits <= 128);
                    let members = is_short
                        .then(|| Constant::Aggregate(vec![first.clone(); len as usize].into()));
                    (self.with_lanes(*first_type, Some(lanes)), members)
                }
                _ => return self.fail(at, "`splat` makes a vector"),
            },
            ("add" | "sub" | "mul" | "xor" | "shl" | "and" | "or", None) if operands.len() == 2 => {
                self.expect_type(expression.operands[1].ty.at, *first_type, operands[1].0)?;
                (*first_type, None)
            }
            ("extractelement" | "insertelement" | "shufflevector" | "ptrauth", None) => (ty, None),
            _ => {
                let error =
                    self.error(expression.opcode, format!("there is no such constant `{opcode}`"));
                return Err(error.with_help("compute it with an instruction").into());
            }
        };
        self.expect_type(at, ty, found)?;
        let holds_undef = operands.iter().any(|(_, operand)| operand.holds_undef());
        Ok(constant.unwrap_or(if holds_undef { Constant::Unsteady } else { Constant::Opaque }))
    }

    /// A constant `getelementptr` as a number of bytes into a global.
    fn address(&self, mut element: Type, operands: &[(Type, Constant)]) -> Option<Constant> {
        let (Type::Ptr(space), Constant::Address(global, mut offset)) = operands[0] else {
            return None;
        };
        let (width, mut has_moved) = (self.context.layout().index_width(space), offset != 0);
        for (position, (_, index)) in operands[1..].iter().enumerate() {
            let index = index.as_int()?.to_i64()?;
            let step = if position == 0 {
                index.checked_mul(self.context.size_of(element)?.try_into().ok()?)?
            } else if matches!(self.shape_of(element)?, Shape::Struct { .. }) {
                let outer = element;
                element = self.context.member_type(outer, index as u64)?;
                self.context.member_offset(outer, index as u64)?.try_into().ok()?
            } else {
                let stride = self.context.member_offset(element, 1)?;
                element = self.context.member_type(element, 0)?;
                index.checked_mul(stride.try_into().ok()?)?
            };
            offset = offset.checked_add(step)?;
            has_moved |= step != 0;
        }
        let offset = Int::new(width, offset.into()).to_i64()?;
        // Steps that cancel may be poison on the way, and the global itself never is.
        (offset != 0 || !has_moved).then_some(Constant::Address(global, offset))
    }
}

/// Only `float` and `double` have a modelled meaning. Other formats have a letter after `0x`.
fn float(kind: FloatKind, text: &str) -> Option<Constant> {
    let value = match (text.strip_prefix("0x").map(|digits| (digits, digits.as_bytes()[0])), kind) {
        (Some((_, b'H')), FloatKind::Half)
        | (Some((_, b'R')), FloatKind::BFloat)
        | (Some((_, b'K')), FloatKind::X86Fp80)
        | (Some((_, b'L')), FloatKind::Fp128)
        | (Some((_, b'M')), FloatKind::PpcFp128) => return Some(Constant::Opaque),
        (Some((digits, _)), _) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        (None, _) => text.parse().ok()?,
    };
    match kind {
        FloatKind::Float | FloatKind::Double => {
            Type::Float(kind).holds_float(value).then_some(Constant::Float(value.to_bits()))
        }
        _ => Some(Constant::Opaque),
    }
}
