//! The harness must be able to fail: each directive, on an output that meets it and one that does not.

use libtest_mimic::Trial;

use crate::{filecheck, shell};

/// A name, check lines, an output that they accept, and one that they refuse.
const CHECKS: &[(&str, &str, &str, &str)] = &[
    ("order", "; CHECK: a\n; CHECK: b", "a b", "b a"),
    ("blanks", "; CHECK: a   b", "a\tb", "ab"),
    ("next", "; CHECK: a\n; CHECK-NEXT: b", "a\nb", "a\n\nb"),
    ("same", "; CHECK: a\n; CHECK-SAME: b", "a b", "a\nb"),
    ("not", "; CHECK: a\n; CHECK-NOT: x\n; CHECK: b", "x a b x", "a x b"),
    ("not_at_the_end", "; CHECK: a\n; CHECK-NOT: x", "x a", "a x"),
    ("label", "; CHECK-LABEL: f\n; CHECK: a\n; CHECK-LABEL: g", "f a g", "f g a g"),
    ("dag", "; CHECK-DAG: a\n; CHECK-DAG: b\n; CHECK: c", "b a c", "b c a"),
    ("dag_twice", "; CHECK-DAG: a\n; CHECK-DAG: a", "a a", "a"),
    ("regex", "; CHECK: i{{[0-9]{2}}} x.{{$}}", "i32 x.", "i32 xy"),
    ("name", "; CHECK: [[V:%[a-z]+]] =\n; CHECK: ret [[V]]", "%a =\nret %a", "%a =\nret %b"),
    ("name_on_one_line", "; CHECK: [[V:[a-z]]],[[V]]", "a,b c,c", "a,b c,d"),
    ("name_in_brackets", "; CHECK: [[V:[a-z]]]\n; CHECK: [[[V]]]", "a [a]", "a [b]"),
    ("line", "\n; CHECK: :[[@LINE+1]]:", ":3:", ":2:"),
];

/// A name, a faulty test, and part of the complaint.
const FAULTY: &[(&str, &str, &str)] = &[
    ("no_run_line", "; CHECK: a", "no RUN line"),
    ("unused_checks", "; RUN: mir-opt --version\n; CHECK: a", "no RUN line gives"),
    ("no_checks", "; RUN: mir-opt --version | FileCheck %s", "no `CHECK:` line"),
    (
        "mistyped_directive",
        "; RUN: mir-opt --version | FileCheck %s\n; CHECK-NXT: a",
        "no directive",
    ),
    ("failure", "; RUN: mir-opt --no-such-flag", "exited with 2"),
    ("missing_failure", "; RUN: not mir-opt --version", "exited with 0"),
];

pub fn trials() -> Vec<Trial> {
    let checks = CHECKS.iter().map(|&(name, lines, good, bad)| {
        Trial::test(format!("harness/{name}"), move || {
            filecheck::check(lines, &["CHECK"], good)?;
            assert!(filecheck::check(lines, &["CHECK"], bad).is_err(), "accepted {bad:?}");
            Ok(())
        })
    });
    let faulty = FAULTY.iter().map(|&(name, text, complaint)| {
        Trial::test(format!("harness/{name}"), move || {
            let error = shell::run_file("test.ir", text).unwrap_err();
            assert!(error.contains(complaint), "{error}");
            Ok(())
        })
    });
    checks.chain(faulty).collect()
}
