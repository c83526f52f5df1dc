//! Reading a call such as `@sum(10)` or `@copy(ptr buffer0, ptr @table+8, i8 -6)`.

use mir_interp::{Datum, Input, Program, World};
use mir_ir::{Constant, Context, Function, Int, Module, Sign, Type, Whole};

/// Why some text is not a call of a module's function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum CallError {
    #[error("`{0}` is not a call such as `@f(1, 2)`")]
    Syntax(String),
    #[error("the module defines no function `@{0}`")]
    NoFunction(String),
    #[error("`@{name}` takes {wanted} argument{}, not {given}", if *wanted == 1 { "" } else { "s" })]
    Count { name: String, wanted: usize, given: usize },
    #[error("`{text}` is not a value of type `{ty}`")]
    Argument { text: String, ty: String },
}

/// Finds the function that `text` calls, and its input. `program` is that of `module`.
///
/// An argument may start with its type. It is a number, `true`, `false`, `poison`, `undef`, `null`,
/// `zeroinitializer`, members in braces, `@global` with an optional `+8` or `-8`, or `bufferN` with
/// an optional `+8`. Without parentheses, each argument is zero or a buffer.
pub fn parse_call<'m>(
    text: &str,
    module: &'m Module,
    program: &Program,
) -> Result<(&'m Function, Input), CallError> {
    let syntax = || CallError::Syntax(text.into());
    let (name, list) = match outermost(text, '(').next() {
        Some(at) => {
            (&text[..at], Some(text[at + 1..].trim().strip_suffix(')').ok_or_else(syntax)?))
        }
        None => (text, None),
    };
    let name = name.trim().trim_start_matches('@');
    let function = module.function(name).ok_or_else(|| CallError::NoFunction(name.into()))?;
    let types: Vec<Type> = function.parameters().iter().map(|&value| function.ty(value)).collect();
    let default = |ty: &Type| if ty.is_ptr() { "buffer0" } else { "zeroinitializer" };
    let texts: Vec<&str> = match list {
        Some(list) => items(list),
        None => types.iter().map(default).collect(),
    };
    if texts.len() != types.len() {
        return Err(CallError::Count {
            name: name.into(),
            wanted: types.len(),
            given: texts.len(),
        });
    }
    let reader = Reader { context: module.context(), program };
    let arguments = types.into_iter().zip(texts).map(|(ty, text)| {
        let refusal =
            || CallError::Argument { text: text.into(), ty: reader.context.type_name(ty).into() };
        reader.argument(text, ty).ok_or_else(refusal)
    });
    Ok((function, Input::new(arguments.collect::<Result<Vec<_>, _>>()?)))
}

/// Where `wanted` stands in `text` outside quotes and brackets.
fn outermost(text: &str, wanted: char) -> impl Iterator<Item = usize> {
    let (mut depth, mut is_quoted) = (0, false);
    text.char_indices().filter_map(move |(at, character)| {
        let is_found = character == wanted && depth == 0 && !is_quoted;
        match character {
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' | '<' if !is_quoted => depth += 1,
            ')' | ']' | '}' | '>' if !is_quoted => depth -= 1,
            _ => {}
        }
        is_found.then_some(at)
    })
}

/// The parts of `list` between its commas.
fn items(list: &str) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), 0);
    for comma in outermost(list, ',') {
        items.push(list[start..comma].trim());
        start = comma + 1;
    }
    items.extend(Some(list[start..].trim()).filter(|last| !last.is_empty()));
    items
}

struct Reader<'a> {
    context: &'a Context,
    program: &'a Program<'a>,
}

impl Reader<'_> {
    fn argument(&self, text: &str, ty: Type) -> Option<Datum> {
        let (Type::Ptr(space), Some(place)) = (ty, self.untyped(text, ty).strip_prefix("buffer"))
        else {
            return self.program.constant(ty, &self.constant(text, ty)?).ok();
        };
        let ((buffer, offset), world) =
            (place.split_once('+').unwrap_or((place, "0")), World::default());
        let (buffer, offset) = (buffer.parse().ok()?, offset.parse().ok()?);
        // Narrow pointers reach only the first buffers. No run uses one of fewer than 16 bits.
        let width = self.context.layout().pointer_width(space).max(16);
        let end = world.pointer(buffer, world.buffer_size.max(offset)).address;
        Int::fits(&end.into(), width, Sign::Unsigned).then(|| world.pointer(buffer, offset).into())
    }

    fn untyped<'t>(&self, text: &'t str, ty: Type) -> &'t str {
        let rest = text.strip_prefix(&*self.context.type_name(ty));
        rest.filter(|rest| rest.starts_with(' ')).unwrap_or(text).trim()
    }

    fn constant(&self, text: &str, ty: Type) -> Option<Constant> {
        let word = self.untyped(text, ty);
        Some(match (word, ty) {
            ("poison", _) => Constant::Poison,
            ("undef", _) => Constant::Undef,
            ("zeroinitializer", _) | ("null", Type::Ptr(_)) | ("0", Type::Float(_)) => {
                Constant::Zero
            }
            ("true" | "false", Type::BOOL) => Int::from(word == "true").into(),
            (_, Type::Int(width)) => {
                let number = word.parse::<Whole>().ok()?;
                let fits = Sign::BOTH.iter().any(|&sign| Int::fits(&number, width, sign));
                fits.then(|| Int::wrap(width, &number))?.into()
            }
            (_, Type::Float(_)) => Constant::Float(word.parse::<f64>().ok()?.to_bits()),
            (_, Type::Ptr(_)) => self.address(word.strip_prefix('@')?)?,
            _ => self.aggregate(items(word.strip_prefix('{')?.strip_suffix('}')?), ty)?,
        })
    }

    /// A name may hold a `-`, so the whole `word` is tried first.
    fn address(&self, word: &str) -> Option<Constant> {
        let (name, offset) = match self.context.find_global(word) {
            Some(_) => (word, "0"),
            None => word.split_at(word.rfind(['+', '-'])?),
        };
        Some(Constant::Address(self.context.find_global(name)?, offset.parse().ok()?))
    }

    fn aggregate(&self, texts: Vec<&str>, ty: Type) -> Option<Constant> {
        let Ok(Datum::Aggregate(zeros)) = self.program.constant(ty, &Constant::Zero) else {
            return None;
        };
        (zeros.len() == texts.len()).then_some(())?;
        let member = |(index, text)| self.constant(text, self.context.member_type(ty, index)?);
        Some(Constant::Aggregate((0..).zip(texts).map(member).collect::<Option<_>>()?))
    }
}
