//! Reading the input.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use mir_parser::MAX_TEXT_BYTES;

use crate::failure::Failure;
use crate::streams::Streams;

/// The contents of a file, and what messages call it.
pub(crate) struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// The file that `path` names. None, or `-`, stands for a standard stream.
pub(crate) fn named(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| path.as_os_str() != "-")
}

/// Reads a file or standard input, and refuses what is plainly not text IR.
pub(crate) fn read(path: Option<&Path>, streams: &mut Streams) -> Result<Input, Failure> {
    let path = named(path);
    let name = path.map_or("<stdin>".into(), |path| path.display().to_string());
    let bytes = match path {
        Some(path) => File::open(path)
            .and_then(|mut file| read_within_limit(file.metadata()?.len(), &mut file)),
        None => read_within_limit(0, streams.input),
    };
    let bytes = bytes.map_err(|error| {
        let (cause, help) = match error.kind() {
            ErrorKind::NotFound => {
                ("there is no such file".into(), "check the name, and the folder that you are in")
            }
            ErrorKind::IsADirectory => ("it is a folder".into(), "name one `.ll` file in it"),
            ErrorKind::FileTooLarge => (
                format!("it is longer than the limit of {MAX_TEXT_BYTES} bytes"),
                "split the module with `llvm-split`",
            ),
            _ => (error.to_string(), "check that you may read it"),
        };
        Failure::new(format!("cannot read `{name}`: {cause}"), help)
    })?;
    let (what, help) = match bytes[..] {
        [b'B', b'C', 0xC0, 0xDE, ..] | [0xDE, 0xC0, 0x17, 0x0B, ..] => {
            ("LLVM bitcode", "turn it into text with `llvm-dis`, or give clang `-S -emit-llvm`")
        }
        [0x7F, b'E', b'L', b'F', ..] => {
            ("machine code", "give clang `-S -emit-llvm`, or rustc `--emit=llvm-ir`")
        }
        _ => return Ok(Input { name, bytes }),
    };
    Err(Failure::new(format!("`{name}` is {what}, not text IR"), help))
}

fn read_within_limit(expected: u64, source: &mut dyn Read) -> io::Result<Vec<u8>> {
    let limit = MAX_TEXT_BYTES as u64;
    let mut bytes = Vec::new();
    if expected <= limit {
        bytes.try_reserve_exact(expected as usize)?;
        source.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if expected.max(bytes.len() as u64) > limit {
        Err(ErrorKind::FileTooLarge.into())
    } else {
        Ok(bytes)
    }
}

/// Advice for a file that failed to parse, if it seems to be a program's source instead.
pub(crate) fn source_code_advice(name: &str, text: &str) -> Option<Failure> {
    let looks_like_c = || {
        let is_ir = |line: &str| line.starts_with("; ") || line.starts_with("define ");
        !(text.contains('@') || text.lines().map(str::trim_start).any(is_ir))
            && (text.contains("#include") || text.contains(") {") || text.contains("){"))
    };
    let (language, command) =
        match Path::new(name).extension().and_then(|extension| extension.to_str()) {
            Some("rs") => ("Rust", "rustc --crate-type=lib --emit=llvm-ir -C opt-level=1"),
            Some("cc" | "cpp" | "cxx" | "hpp") => ("C++", "clang++ -S -emit-llvm"),
            extension if matches!(extension, Some("c" | "h")) || looks_like_c() => {
                ("C", "clang -S -emit-llvm")
            }
            _ => return None,
        };
    Some(Failure::new(
        format!("`{name}` looks like {language} source, not IR"),
        format!("compile it first, with `{command}`"),
    ))
}
