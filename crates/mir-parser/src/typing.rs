//! The typing rules that instructions share with constant expressions, on scalars and vectors alike.

use mir_grammar::Span;
use mir_grammar::tree::{Run, Typed};
use mir_ir::{Constant, Context, Diagnostic, Shape, Type};

use crate::lower::{Lower, Result, error};

/// The length of a vector, and whether it is scalable. A scalar has none.
pub(crate) type Lanes = Option<(u64, bool)>;

/// A family of scalar types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Integer,
    Float,
    Pointer,
    IntegerOrPointer,
}

#[cold]
pub(crate) fn mismatch(context: &Context, span: Span, expected: Type, found: Type) -> Diagnostic {
    let [expected, found] = [expected, found].map(|ty| context.type_name(ty));
    error(span, format!("expected `{expected}`, found `{found}`"))
}

impl<'r> Lower<'r> {
    #[inline]
    pub(crate) fn shape_of(&self, ty: Type) -> Option<&'r Shape> {
        self.context.compound(ty).map(|compound| compound.shape())
    }

    /// A vector's element and length, or any other type itself.
    #[inline]
    pub(crate) fn lanes(&self, ty: Type) -> (Type, Lanes) {
        match self.shape_of(ty) {
            Some(&Shape::Vector { len, element, scalable }) => (element, Some((len, scalable))),
            _ => (ty, None),
        }
    }

    pub(crate) fn with_lanes(&self, element: Type, lanes: Lanes) -> Type {
        lanes.map_or(element, |(len, scalable)| {
            self.context.compound_type(Shape::Vector { len, element, scalable })
        })
    }

    #[cold]
    pub(crate) fn mismatch(&self, at: Run, expected: Type, found: Type) -> Diagnostic {
        mismatch(self.context, self.span(at), expected, found)
    }

    #[inline]
    pub(crate) fn expect_type(&self, at: Run, expected: Type, found: Type) -> Result<()> {
        if expected == found { Ok(()) } else { Err(self.mismatch(at, expected, found).into()) }
    }

    /// Requires a scalar of this class, or a vector of them.
    #[inline]
    pub(crate) fn expect_class(&self, at: Run, class: Class, ty: Type) -> Result<Lanes> {
        let (element, lanes) = self.lanes(ty);
        let noun = match (class, element) {
            (Class::Integer | Class::IntegerOrPointer, Type::Int(_))
            | (Class::Pointer | Class::IntegerOrPointer, Type::Ptr(_))
            | (Class::Float, Type::Float(_)) => return Ok(lanes),
            (Class::Integer, _) => "an integer",
            (Class::Float, _) => "a float",
            (Class::Pointer, _) => "a pointer",
            (Class::IntegerOrPointer, _) => "an integer or pointer",
        };
        self.fail(at, format!("expected {noun} type, found `{}`", self.context.type_name(ty)))
    }

    pub(crate) fn check_cast(&self, opcode: Run, from: Type, to: Type) -> Result<()> {
        use Type::{Float, Int, Ptr};
        let ((source, source_lanes), (target, target_lanes)) = (self.lanes(from), self.lanes(to));
        let bits = |scalar, lanes: Lanes| {
            let (len, scalable) = lanes.unwrap_or((1, false));
            self.context.scalar_width(scalar).map(|width| (u64::from(width) * len, scalable))
        };
        let order = bits(source, None).cmp(&bits(target, None));
        let name = self.text(opcode);
        let (fits, needs) = match (name, source, target) {
            ("trunc", Int(_), Int(_)) | ("fptrunc", Float(_), Float(_)) => {
                (order.is_gt(), "a narrower result")
            }
            ("zext" | "sext", Int(_), Int(_)) | ("fpext", Float(_), Float(_)) => {
                (order.is_lt(), "a wider result")
            }
            ("fptoui" | "fptosi", Float(_), Int(_))
            | ("uitofp" | "sitofp", Int(_), Float(_))
            | ("ptrtoint" | "ptrtoaddr", Ptr(_), Int(_))
            | ("inttoptr", Int(_), Ptr(_)) => (true, ""),
            ("addrspacecast", Ptr(a), Ptr(b)) => (a != b, "two address spaces"),
            ("bitcast", Ptr(a), Ptr(b)) if a != b => (false, "pointers into one address space"),
            ("bitcast", Ptr(_), _) | ("bitcast", _, Ptr(_)) if source != target => {
                (false, "two pointers or none; `ptrtoint` and `inttoptr` take one")
            }
            ("bitcast", ..) => {
                let sizes = bits(source, source_lanes).zip(bits(target, target_lanes));
                let is_opaque =
                    [from, to].iter().any(|&ty| self.shape_of(ty) == Some(&Shape::Opaque));
                (sizes.map_or(is_opaque, |(a, b)| a == b), "scalars or vectors of one size")
            }
            _ => (false, "types of other kinds"),
        };
        if fits && (source_lanes == target_lanes || name == "bitcast") {
            return Ok(());
        }
        let needs = if fits { "two scalars, or vectors of one length" } else { needs };
        let [from, to] = [from, to].map(|ty| self.context.type_name(ty));
        let error = self.error(opcode, format!("`{name}` cannot turn `{from}` into `{to}`"));
        Err(error.with_note(format!("it needs {needs}")).into())
    }

    /// The result of a `getelementptr` over `element`. Each operand comes with its type and, if it
    /// is one, its constant.
    pub(crate) fn address_type<'c>(
        &self,
        mut element: Type,
        operands: impl Iterator<Item = (&'c Typed<'c>, Type, Option<&'c Constant>)>,
    ) -> Result<Type> {
        let (mut pointer, mut lanes) = (Type::PTR, None);
        for (position, (written, ty, constant)) in operands.enumerate() {
            let class = if position == 0 { Class::Pointer } else { Class::Integer };
            let own = self.expect_class(written.ty.at, class, ty)?;
            if own.is_some() && *lanes.get_or_insert(own) != own {
                return self.fail(written.ty.at, "the vectors of one address have one length");
            }
            match (position, self.shape_of(element)) {
                (0, _) => pointer = self.lanes(ty).0,
                (1, _) => {}
                (_, Some(Shape::Struct { .. })) => {
                    let field = match constant {
                        Some(Constant::Aggregate(members)) => {
                            members[0].as_int().and_then(|int| int.to_u64())
                        }
                        Some(Constant::Zero) => Some(0),
                        _ => constant.and_then(|constant| constant.as_int()?.to_u64()),
                    };
                    let Some(field) = field.filter(|_| self.lanes(ty).0 == Type::Int(32)) else {
                        return self.fail(
                            written.value.at,
                            "a struct's field is picked by an `i32` constant",
                        );
                    };
                    element = self.member(element, field, written.value.at)?;
                }
                _ => element = self.member(element, 0, written.value.at)?,
            }
        }
        Ok(self.with_lanes(pointer, lanes.flatten()))
    }

    pub(crate) fn member(&self, ty: Type, index: u64, at: Run) -> Result<Type> {
        let missing =
            || self.fail(at, format!("`{}` has no such member", self.context.type_name(ty)));
        self.context.member_type(ty, index).map_or_else(missing, Ok)
    }
}
