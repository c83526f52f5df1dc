//! The command as a process: encodings, files, pipes and threads.

use std::fs;
use std::path::Path;
use std::process::Command;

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
        format!("; a\r{}", CLEAN.replace("{\n", "{ ; }\r").replace("}\n", "}\r")).into_bytes(),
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
        ("a.rs", b"fn main() {}", "rustc --crate-type=lib --emit=llvm-ir"),
        ("a.ll", b"  define i8 f() { ret i8 0 }", "write `@f`"),
        ("a.ll", b"; if (x) { y; }\n%pair = type { i8, }", "expected a type"),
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
    fs::write(&bad, format!("{CLEAN} define void @f() {{ ret i8 0 }}")).unwrap();

    outcome(folder.path(), &["bad.ll", "-o", "good.ll"]).unwrap_err();
    assert_eq!(fs::read_to_string(&good).unwrap(), CLEAN);

    fs::write(&bad, "define void @main() { unreachable }").unwrap();
    let undefined = ["bad.ll", "-o=good.ll", "-html=a.html", "-run"];
    let done = mir_opt(folder.path()).args(undefined).output().unwrap();
    assert_eq!(done.status.code(), Some(1));
    assert_eq!(fs::read_to_string(&good).unwrap(), CLEAN);

    for output in ["-o=gone/", "-o=gone/."] {
        outcome(folder.path(), &["good.ll", output, "-html=a.html"]).unwrap_err();
    }
    if cfg!(target_os = "linux") {
        outcome(folder.path(), &["good.ll", "-o=good.ll", "-html=/dev/full"]).unwrap_err();
    }
    assert_eq!(fs::read_to_string(&good).unwrap(), CLEAN);

    let expected = outcome(folder.path(), &["good.ll"]).unwrap();
    outcome(folder.path(), &["good.ll", "-o", "good.ll"]).unwrap();
    assert_eq!(fs::read_to_string(&good).unwrap(), expected);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
#[cfg(unix)]
fn the_output_goes_where_a_link_points() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a.ll"), CLEAN).unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    std::os::unix::fs::symlink("new", folder.path().join("sub/link")).unwrap();
    let clash = outcome(folder.path(), &["a.ll", "-o=sub/link", "-html=sub/new"]);
    assert!(clash.unwrap_err().contains("the page would replace"));
    outcome(folder.path(), &["a.ll", "-o=sub/link"]).unwrap();
    let written = fs::read_to_string(folder.path().join("sub/new")).unwrap();
    assert_eq!(Ok(written), outcome(folder.path(), &["a.ll"]));
}

#[test]
fn the_page_does_not_replace_ir() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a.ll"), CLEAN).unwrap();
    let done = mir_opt(folder.path()).args(["-html", "a.ll"]).output().unwrap();
    assert_eq!(done.status.code(), Some(2));
    assert_eq!(fs::read_to_string(folder.path().join("a.ll")).unwrap(), CLEAN);

    fs::write(folder.path().join("a.txt"), CLEAN).unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    for arguments in [["a.ll", "-html=a.txt", "-o=b.ll"], ["a.ll", "-html=sub/../c", "-o=c"]] {
        assert!(outcome(folder.path(), &arguments).unwrap_err().contains("the page would replace"));
    }
    for _ in 0..2 {
        outcome(folder.path(), &["a.ll", "-html=page"]).unwrap();
    }
    assert_eq!(fs::read_to_string(folder.path().join("a.txt")).unwrap(), CLEAN);
}

#[test]
fn input_at_the_limits_goes_through_every_mode() {
    let nest = |open: &str, core, close: &str| open.repeat(255) + core + &close.repeat(255);
    let (deep, address) =
        (nest("[1 x ", "i8", "]"), nest("getelementptr (i8, ptr ", "@g", ", i8 0)"));
    let doubling = |n| format!("%t{} = type {{ %t{n}, %t{n} }}\n", n + 1);
    let link = |n| format!("%v{} = xor i8 %v{n}, %n\n", n + 1);
    let text = format!(
        "@g = global i8 0
         %t0 = type {{}}
         {types}
         define void @deep() {{ %v = load {deep}, ptr @g  store {deep} %v, ptr {address}  ret void }}
         define void @empty() {{ %v = load %t60, ptr @g  store %t60 %v, ptr @g  ret void }}
         define i65536 @wide() {{ ret i65536 -1 }}
         define i8 @long(i8 %v0) {{ %n = load i8, ptr @g  {chain} ret i8 %v20000 }}",
        types = (0..60).map(doubling).collect::<String>(),
        chain = (0..20_000).map(link).collect::<String>(),
    );
    let modes = ["-passes=default", "-check", "-check-effort=quick", "-explain", "-html=a.html"];
    assert!(on_file("a.ll", text, &modes).unwrap().contains("define i8 @long("));
}

#[test]
fn the_default_pipeline_is_right_for_other_layouts_and_address_spaces() {
    const LOOPS: &str = "
        @text = constant [4 x i8] c\"\\01\\02\\03\\04\"
        define i16 @f(PTR %p, i8 %n) {
        entry:
          %step = load i16, ptr @text, align 1
          %count = zext i8 %n to i64
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %q = phi PTR [ %p, %entry ], [ %q.next, %loop ]
          %sum = phi i16 [ 0, %entry ], [ %total, %loop ]
          %at = getelementptr inbounds { i8, i64 }, PTR %p, i64 %i, i32 1
          store i16 %sum, PTR %at, align 1
          %total = add i16 %sum, %step
          %q.next = getelementptr i8, PTR %q, i64 4294967299
          %next = add i64 %i, 1
          %more = icmp ult i64 %next, %count
          br i1 %more, label %loop, label %exit
        exit:
          %end = ptrtoint PTR %q to i16
          %both = xor i16 %end, %total
          ret i16 %both
        }";
    for (layout, space) in
        [("e-p:32:32-n8:16:32", 0), ("E-i64:64-n32:64", 0), ("E-p3:32:32-n32:64", 3), ("e-ni:1", 1)]
    {
        let loops = LOOPS.replace("PTR", &format!("ptr addrspace({space})"));
        let text = format!("target datalayout = \"{layout}\" {loops}");
        let flags = ["-passes=default", "-check", "-check-effort=quick", "-disable-output"];
        let report = on_file("a.ll", text, &flags).unwrap();
        assert!(report.ends_with(" passed, 0 not judged\n"), "{layout}: {report}");
    }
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
fn a_closed_pipe_changes_no_exit_code() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a.ll"), "define void @main() { unreachable }").unwrap();
    for (mode, code) in [("-S", 0), ("-run", 1)] {
        let (_, closed) = std::io::pipe().unwrap();
        let done = mir_opt(folder.path()).args(["a.ll", mode]).stdout(closed).output().unwrap();
        assert_eq!((done.status.code(), done.stderr.is_empty()), (Some(code), code == 0));
    }
}

#[cfg(unix)]
#[test]
fn a_file_behind_standard_output_is_not_replaced() {
    let folder = tempdir().unwrap();
    let log = folder.path().join("log");
    fs::write(folder.path().join("a.ll"), "@g = global i8 0\n").unwrap();
    fs::write(&log, "earlier\n").unwrap();
    let end = fs::File::options().append(true).open(&log).unwrap();
    mir_opt(folder.path()).args(["a.ll", "-o=/dev/stdout"]).stdout(end).status().unwrap();
    assert_eq!(fs::read_to_string(log).unwrap(), "earlier\n@g = global i8 0\n");
}

#[test]
fn a_page_with_room_for_no_function_shows_the_first() {
    let function =
        |name| format!("define void @{name}() {{ {} ret void }}", "fence seq_cst\n".repeat(3001));
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a.ll"), function("f") + &function("g")).unwrap();
    outcome(folder.path(), &["a.ll", "-html=a.html", "-disable-output"]).unwrap();
    let page = fs::read_to_string(folder.path().join("a.html")).unwrap();
    assert!(page.contains(r#""left_out":["g"]"#));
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
    let help = outcome(folder.path(), &["--help"]).unwrap();
    assert_eq!(help.lines().find(|line| line.len() > 100), None);
}
