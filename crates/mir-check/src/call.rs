//! Reading a call such as `@sum(10)` or `@copy(ptr buffer0, ptr @table+8, i8 -6)`.

use mir_interp::{Datum, Input, Program, World};
use mir_ir::{Constant, Function, Int, Module, Sign, Type, Whole};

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
/// `@global` or `bufferN`; the last two may end in `+OFFSET`. Without parentheses, each argument is
/// zero or a buffer.
pub fn parse_call<'m>(
    text: &str,
    module: &'m Module,
    program: &Program,
) -> Result<(&'m Function, Input), CallError> {
    let syntax = || CallError::Syntax(text.into());
    let (name, list) = match text.trim().strip_suffix(')') {
        Some(call) => {
            call.rsplit_once('(').map(|(name, list)| (name, Some(list))).ok_or_else(syntax)?
        }
        None if text.contains('(') => return Err(syntax()),
        None => (text, None),
    };
    let name = name.trim().trim_start_matches('@');
    let function = module.function(name).ok_or_else(|| CallError::NoFunction(name.into()))?;
    let types: Vec<Type> = function.parameters().iter().map(|&value| function.ty(value)).collect();
    let default = |ty: &Type| if ty.is_ptr() { "buffer0" } else { "zeroinitializer" };
    let texts: Vec<&str> = match list {
        Some(list) => list.trim().split_terminator(',').map(str::trim).collect(),
        None => types.iter().map(default).collect(),
    };
    if texts.len() != types.len() {
        return Err(CallError::Count {
            name: name.into(),
            wanted: types.len(),
            given: texts.len(),
        });
    }
    let arguments = types.into_iter().zip(texts).map(|(ty, text)| {
        let type_name = module.context().type_name(ty);
        let word =
            text.strip_prefix(&*type_name).filter(|rest| rest.starts_with(' ')).unwrap_or(text);
        argument(word.trim(), ty, module, program)
            .ok_or_else(|| CallError::Argument { text: text.into(), ty: type_name.into() })
    });
    Ok((function, Input::new(arguments.collect::<Result<Vec<_>, _>>()?)))
}

fn argument(word: &str, ty: Type, module: &Module, program: &Program) -> Option<Datum> {
    let constant = match (word, ty) {
        ("poison", _) => Constant::Poison,
        ("undef", _) => Constant::Undef,
        ("zeroinitializer", _) | ("null", Type::Ptr(_)) => Constant::Zero,
        ("true" | "false", Type::BOOL) => Int::from(word == "true").into(),
        (_, Type::Int(width)) => {
            let number = word.parse::<Whole>().ok()?;
            let fits = Sign::BOTH.iter().any(|&sign| Int::fits(&number, width, sign));
            fits.then(|| Int::wrap(width, &number))?.into()
        }
        (_, Type::Float(_)) => Constant::Float(word.parse::<f64>().ok()?.to_bits()),
        (_, Type::Ptr(_)) => {
            let (base, offset) = word.split_once('+').unwrap_or((word, "0"));
            if let Some(buffer) = base.strip_prefix("buffer") {
                return Some(
                    World::default().pointer(buffer.parse().ok()?, offset.parse().ok()?).into(),
                );
            }
            let global = module.context().find_global(base.strip_prefix('@')?)?;
            Constant::Address(global, offset.parse().ok()?)
        }
        _ => return None,
    };
    program.constant(ty, &constant).ok()
}
