//! Turns the spellings of LLVM's `opt` into those that clap reads.
//!
//! | Written | Read as |
//! |---|---|
//! | `-disable-output`, `--S` | `--disable-output`, `-S` |
//! | `-indvars` | `--passes=indvars` |
//! | `-run @f`, `-explain %i` | `--run=@f`, `--explain=%i` |
//! | `-analyze -scalar-evolution` | `--disable-output --passes=print<scalar-evolution>` |

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory, FromArgMatches};
use mir_transforms::{PASSES, Pipeline};

use crate::arguments::Arguments;
use crate::failure::Failure;

pub(crate) fn parse(words: impl Iterator<Item = OsString>) -> Result<Arguments, Failure> {
    let mut command = Arguments::command();
    command.build();
    let mut words = words.peekable();
    let mut respelled = Vec::from_iter(words.next());
    while let Some(word) = words.next() {
        let mut flag =
            word.to_str().and_then(|word| respell(word, &command)).map_or(word, Into::into);
        // These may stand alone before the file, so a sigil tells their value from it.
        let has_sigil = |next: &OsString| matches!(next.as_encoded_bytes(), [b'@' | b'%', ..]);
        if (flag == "--run" || flag == "--explain")
            && let Some(value) = words.next_if(has_sigil)
        {
            flag.extend(["=".into(), value]);
        }
        let ends_flags = flag == "--";
        respelled.push(flag);
        if ends_flags {
            respelled.extend(&mut words);
        }
    }
    let matches = command.try_get_matches_from_mut(respelled);
    matches
        .and_then(|matches| Arguments::from_arg_matches(&matches))
        .map_err(|error| with_hint(error, &command))
}

fn long_flags(command: &Command) -> impl Iterator<Item = &str> {
    command.get_arguments().filter_map(|argument| argument.get_long())
}

fn respell(word: &str, command: &Command) -> Option<String> {
    let flag = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    let name = flag.split('=').next().filter(|name| name.starts_with(char::is_alphabetic))?;
    let mut as_passes = [flag.to_owned(), format!("print<{flag}>")].into_iter();
    Some(match name.strip_prefix('j') {
        _ if long_flags(command).any(|long| long == name) => format!("--{flag}"),
        _ if name.len() == 1 => format!("-{flag}"),
        Some(count) if count.parse::<u32>().is_ok() => format!("-{flag}"),
        _ if flag == "analyze" => "--disable-output".into(),
        _ if let Some(pass) = as_passes.find(|pass| pass.parse::<Pipeline>().is_ok()) => {
            format!("--passes={pass}")
        }
        _ => format!("--{flag}"),
    })
}

/// An unknown flag may be a slip for a pass as well as for a flag.
fn with_hint(error: clap::Error, command: &Command) -> Failure {
    let (ErrorKind::UnknownArgument, Some(ContextValue::String(word))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
    else {
        return error.into();
    };
    if !word.starts_with('-') {
        return Failure::usage(
            format!("unexpected argument `{word}`"),
            "one file is read at a time; `-o` names the output, and `=` joins a flag to its value",
        );
    }
    let name = word.trim_start_matches('-');
    let passes =
        PASSES.iter().map(|pass| pass.name().trim_start_matches("print<").trim_end_matches('>'));
    let known = long_flags(command).chain(passes.map(|name| -> &str { name }));
    let help = match (mir_parser::closest(name, known), error.get(ContextKind::SuggestedArg)) {
        _ if matches!(name.as_bytes(), [b'O', _]) => {
            "there is one level, which runs when no pass is named".into()
        }
        (Some(meant), _) => format!("did you mean `-{meant}`?"),
        (None, Some(meant)) => format!("did you mean `{}`?", &meant.to_string()[1..]),
        (None, None) => "`--help` lists the flags, and `-print-passes` the passes".into(),
    };
    Failure::usage(format!("unknown flag `-{name}`"), help)
}
