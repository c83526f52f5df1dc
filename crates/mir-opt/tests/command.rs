//! The command as a process: encodings, files, pipes and threads.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::tempdir;

const CLEAN: &str = "\
@s = constant [2 x i8] c\"é\"
@t = constant [1 x i8] [
  i8 1]
define i8 @\"größe\"(i8 %n) {
  %slot = alloca i8
  ret i8 %n
}
";

fn mir_opt(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mir-opt"));
    command.current_dir(folder).arg("-passes=mem2reg");
    command
}

/// What the command prints: the output if it exits with 0, or the errors if it exits with 1.
fn outcome(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let done = mir_opt(folder).args(arguments).output().unwrap();
    match done.status.code() {
        Some(0) => Ok(String::from_utf8(done.stdout).unwrap()),
        Some(1) if done.stdout.is_empty() => Err(String::from_utf8(done.stderr).unwrap()),
        _ => panic!("{done:?}"),
    }
}

fn on_file(name: &str, bytes: impl AsRef<[u8]>, arguments: &[&str]) -> Result<String, String> {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    outcome(folder.path(), &[&[name], arguments].concat())
}

#[test]
fn odd_files_read_like_a_clean_one() {
    let expected = on_file("clean.ll", CLEAN, &[]).unwrap();
    let windows = format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n"));
    for bytes in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into_bytes(),
        [b"; caf\xE9\n", CLEAN.as_bytes()].concat(),
        CLEAN.replace(' ', "\t").into_bytes(),
        CLEAN.trim_end().into(),
    ] {
        assert_eq!(on_file("with space é.ll", bytes, &[]).unwrap(), expected);
    }
    assert_eq!(on_file("empty.ll", "", &[]).unwrap(), "");
}

#[test]
fn what_is_not_ir_is_named_with_a_fix() {
    for (name, bytes, advice) in [
        ("a.ll", &b"@s = constant [1 x i8] c\"\xE9\""[..], "save the file as UTF-8"),
        ("a.bc", b"BC\xC0\xDE\x35\x14", "llvm-dis"),
        ("a.o", b"\x7FELF\x02", "machine code"),
        ("a.c", b"int x;", "clang -S -emit-llvm"),
        ("a.ll", b"#define N 3\nint main(void) { return N; }", "clang -S -emit-llvm"),
        ("a.rs", b"fn main() {}", "rustc --emit=llvm-ir"),
    ] {
        let errors = on_file(name, bytes, &[]).unwrap_err();
        assert!(errors.contains(advice), "{errors}");
    }
}

#[test]
fn a_bad_path_is_named_with_its_cause() {
    let folder = tempdir().unwrap();
    assert!(
        outcome(folder.path(), &["gone.ll"])
            .unwrap_err()
            .contains("`gone.ll`: there is no such file")
    );
    assert!(
        on_file("a.ll", CLEAN, &["-o", "gone/b.ll"])
            .unwrap_err()
            .contains("its folder does not exist")
    );
    if cfg!(unix) {
        assert!(outcome(folder.path(), &["."]).unwrap_err().contains("it is a folder"));
        assert!(on_file("a.ll", CLEAN, &["-o", "."]).unwrap_err().contains("it is a folder"));
    }
}

#[test]
fn the_output_is_replaced_whole_or_not_at_all() {
    let folder = tempdir().unwrap();
    let (good, bad) = (folder.path().join("good.ll"), folder.path().join("bad.ll"));
    fs::write(&good, CLEAN).unwrap();
    fs::write(bad, format!("{CLEAN} define void @f() {{ ret i8 0 }}")).unwrap();

    outcome(folder.path(), &["bad.ll", "-o", "good.ll"]).unwrap_err();
    assert_eq!(fs::read_to_string(&good).unwrap(), CLEAN);

    let expected = outcome(folder.path(), &["good.ll"]).unwrap();
    outcome(folder.path(), &["good.ll", "-o", "good.ll"]).unwrap();
    assert_eq!(fs::read_to_string(&good).unwrap(), expected);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

fn many_functions(result: &str) -> String {
    let function = |n: usize| {
        let (width, padding) = (n % 60 + 2, "freeze i8 0\n".repeat(n % 17));
        format!(
            "define i{width} @f{n}(i{width} %n) {{\n{padding}%r = call i{width} @llvm.ctpop.i{width}(i{width} %n)\nret i{width} {result}\n}}\n"
        )
    };
    (0..1500).map(function).collect()
}

#[test]
fn neither_output_nor_errors_depend_on_the_threads() {
    for (result, is_valid) in [("%r", true), ("%missing", false)] {
        let on = |threads| on_file("many.ll", many_functions(result), &[threads]);
        let alone = on("-j1");
        assert_eq!(alone.is_ok(), is_valid);
        assert!(alone == on("-j2") && alone == on("-j7"));
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("many.ll"), many_functions("%r")).unwrap();
    let mut child = mir_opt(folder.path())
        .arg("many.ll")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let done = child.wait_with_output().unwrap();
    assert_eq!((done.status.code(), &done.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn the_command_describes_itself() {
    let folder = tempdir().unwrap();
    for (flag, expected) in [
        ("-help", "--verify-each"),
        ("-print-passes", "default = "),
        ("-completions=bash", "--passes"),
    ] {
        assert!(outcome(folder.path(), &[flag]).unwrap().contains(expected), "{flag}");
    }
}
