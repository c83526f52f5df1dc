//! Types as written, to types of the IR.

use mir_grammar::tree::{self, Run, TypeKind};
use mir_grammar::{Token, Tokens};
use mir_ir::{FloatKind, Shape, Type};

use crate::lower::{Edit, Lower, Result, suggest};
use crate::names::unquoted;
use crate::{MAX_INT_WIDTH, MAX_NESTING, syntax};

impl Lower<'_> {
    #[inline]
    pub(crate) fn ty(&mut self, ty: &tree::Type) -> Result<Type> {
        match ty.kind {
            TypeKind::Pointer(None) => Ok(Type::PTR),
            TypeKind::Integer => match self.text(ty.at) {
                "i32" => Ok(Type::Int(32)),
                "i64" => Ok(Type::Int(64)),
                "i8" => Ok(Type::Int(8)),
                "i1" => Ok(Type::BOOL),
                _ => self.any_type(ty),
            },
            _ => self.any_type(ty),
        }
    }

    fn any_type(&mut self, ty: &tree::Type) -> Result<Type> {
        let text = self.text(ty.at);
        Ok(match ty.kind {
            TypeKind::Integer => match text[1..].parse() {
                Ok(0) => return self.fail(ty.at, "an integer has at least one bit"),
                Ok(width @ ..=MAX_INT_WIDTH) => Type::Int(width),
                _ => {
                    return self.fail(
                        ty.at,
                        format!("this is wider than the limit of {MAX_INT_WIDTH} bits"),
                    );
                }
            },
            TypeKind::Pointer(space) => {
                let pointer = Type::Ptr(space.map_or(Ok(0), |space| self.address_space(space))?);
                self.edits.push((ty.at, Edit::Type(pointer)));
                pointer
            }
            TypeKind::Keyword | TypeKind::Target => match text {
                "void" => Type::Void,
                "token" => Type::Token,
                "metadata" => Type::Metadata,
                _ if let Some(kind) = FloatKind::from_keyword(text) => Type::Float(kind),
                _ => self.context.named_type(self.spell(ty.at), Shape::Opaque),
            },
            TypeKind::Named => {
                let (name, types) = (self.name(ty.at), &self.tables.types);
                *types.get(&name).ok_or_else(|| {
                    let error = self.error(ty.at, format!("there is no type `{text}`"));
                    let error = error.with_help("a value needs its type before it, as in `i32 %x`");
                    suggest(error, "%", &name, types.keys().map(AsRef::as_ref))
                })?
            }
            TypeKind::Function { .. } => {
                return self.fail(ty.at, "a function's type cannot stand here; use `ptr`");
            }
            TypeKind::Array { .. } | TypeKind::Vector { .. } | TypeKind::Struct { .. } => {
                let shape = self.shape(ty)?;
                self.within_nesting_limit(self.context.compound_type(shape), ty.at)?
            }
        })
    }

    /// The members of an array, vector or struct. Any other type is opaque.
    pub(crate) fn shape(&mut self, ty: &tree::Type) -> Result<Shape> {
        Ok(match ty.kind {
            TypeKind::Array { length, element } => {
                Shape::Array { len: self.number(length)?, element: self.ty(element)? }
            }
            TypeKind::Vector { scalable, length, element: written } => {
                let (len, element) = (self.number::<u32>(length)?.into(), self.ty(written)?);
                if len == 0 || self.context.scalar_width(element).is_none() {
                    return self
                        .fail(ty.at, "a vector holds one or more integers, floats or pointers");
                }
                Shape::Vector { len, element, scalable }
            }
            TypeKind::Struct { packed, fields } => Shape::Struct {
                fields: fields.iter().map(|field| self.ty(field)).collect::<Result<_>>()?,
                packed,
            },
            _ => Shape::Opaque,
        })
    }

    /// Named types nest without brackets, so the grammar's limit does not cover them.
    pub(crate) fn within_nesting_limit(&self, ty: Type, at: Run) -> Result<Type> {
        if self.context.nesting_of(ty) > MAX_NESTING {
            Err(syntax::too_deep(self.span(at)))
        } else {
            Ok(ty)
        }
    }

    /// A type that memory can hold.
    pub(crate) fn sized_type(&mut self, written: &tree::Type) -> Result<Type> {
        let ty = self.ty(written)?;
        let is_opaque =
            matches!(written.kind, TypeKind::Named) && self.shape_of(ty) == Some(&Shape::Opaque);
        if is_opaque || ty == Type::Token {
            return self.fail(written.at, format!("`{}` has no size", self.text(written.at)));
        }
        Ok(ty)
    }

    /// The number in `addrspace(1)`, `("A")` or `addrspace(1)*`; zero for a plain `*`.
    pub(crate) fn address_space(&self, at: Run) -> Result<u32> {
        let text = self.tables.text;
        let space = Tokens::new(text, self.span(at)).find_map(|(token, span)| {
            match (token, span.of(text)) {
                (Token::String, name) => self.context.layout().named_space(&unquoted(name)),
                (Token::Integer, number) => number.parse().ok(),
                (Token::Star, "*") => Some(0),
                (Token::Star, star) => {
                    star.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()
                }
                _ => None,
            }
        });
        space
            .filter(|&space| space < 1 << 24)
            .map_or_else(|| self.fail(at, "there is no such address space"), Ok)
    }
}

/// Adds the named types that `ty` holds, other than through pointers.
pub(crate) fn named_members(ty: &tree::Type, found: &mut Vec<Run>) {
    match ty.kind {
        TypeKind::Named => found.push(ty.at),
        TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
            named_members(element, found)
        }
        TypeKind::Struct { fields, .. } => {
            fields.iter().for_each(|field| named_members(field, found))
        }
        _ => {}
    }
}
