//! Pairs of functions at the edge of refinement: each is accepted, refuted or left open.

use mir_check::{Breach, Checker, Effort, Unjudged, Verdict};
use mir_interp::Program;

/// Compares `@f` of two modules.
fn compare_modules(before: &str, after: &str) -> Verdict {
    let [old, new] = [before, after].map(|text| mir_parser::parse(text).unwrap());
    let program = Program::new(&old);
    let counterpart = program.counterpart(&new);
    let [before, after] = [(&program, &old), (&counterpart, &new)]
        .map(|(program, module)| program.load(module.function("f").unwrap()));
    Checker::new(Effort::QUICK).rewrite(&before, &after)
}

/// Compares two bodies of `i32 @f(i8 %n, ptr %p)`, which are in different modules.
fn compare(before: &str, after: &str) -> Verdict {
    let [old, new] = [(before, ""), (after, "@extra = global i64 0")].map(|(body, extra)| {
        format!(
            "{extra}\n@cell = global i8 0\ndeclare void @put(i8)\ndeclare void @show(ptr)
             declare i32 @pure(i8) memory(none) nounwind willreturn
             declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)\ndeclare ptr @llvm.stacksave.p0()
             declare void @llvm.lifetime.start.p0(ptr)
             declare ptr @find(i32) memory(none) nounwind willreturn
             declare i32 @length(ptr) memory(argmem: read) nounwind willreturn
             define i32 @f(i8 %n, ptr noundef nonnull %p) {{\nentry:\n{body}\n}}
             !0 = distinct !{{!0, !1}}\n!1 = !{{!\"llvm.loop.mustprogress\"}}"
        )
    });
    compare_modules(&old, &new)
}

const EVENS: &str = "br label %loop
    loop: %i = phi i8 [0, %entry], [%next, %loop]  %next = add i8 %i, 2  %go = icmp ne i8 %i, %n
          br i1 %go, label %loop, label %done";

#[test]
fn accepted_one_way_and_refuted_the_other() {
    for (general, special, breach) in [
        ("ret i32 poison", "ret i32 undef", Breach::Result),
        ("ret i32 undef", "ret i32 4", Breach::Result),
        (
            "store i8 1, ptr %p  call void @show(ptr poison)  ret i32 0",
            "store i8 1, ptr %p  call void @show(ptr %p)  ret i32 0",
            Breach::Calls,
        ),
        (
            "%x = sext i8 %n to i32  ret i32 %x",
            "%f = freeze i8 %n  %x = sext i8 %f to i32  ret i32 %x",
            Breach::Result,
        ),
        (
            "%x = zext i8 %n to i32  ret i32 %x",
            "%x = zext i8 %n to i32  %f = freeze i32 %x  ret i32 %f",
            Breach::Result,
        ),
        ("%f = freeze i4 poison  %x = zext i4 %f to i32  ret i32 %x", "ret i32 11", Breach::Result),
        ("%q = udiv i8 1, %n  ret i32 0", "ret i32 0", Breach::Undefined),
        ("store i8 poison, ptr %p  ret i32 0", "ret i32 0", Breach::Memory),
        // A slot is dead until its marker, also for a callee.
        (
            "%s = alloca i8  call void @show(ptr %s)  call void @llvm.lifetime.start.p0(ptr %s)  ret i32 0",
            "%s = alloca i8  call void @show(ptr %s)  ret i32 0",
            Breach::Memory,
        ),
        (
            "%q = udiv i8 1, %n  call void @put(i8 1)  ret i32 0",
            "call void @put(i8 1)  %q = udiv i8 1, %n  ret i32 0",
            Breach::Undefined,
        ),
    ] {
        let forwards = compare(general, special);
        assert!(forwards.failure.is_none() && forwards.tally.judged > 0, "{general}: {forwards:?}");
        let backwards = compare(special, general).failure;
        assert_eq!(backwards.map(|failure| failure.breach), Some(breach), "{general}");
    }
}

#[test]
fn refuted() {
    for (before, after, breach) in [
        ("call void @put(i8 1)  ret i32 0", "ret i32 0", Breach::Calls),
        ("ret i32 0", "call void @put(i8 1)  ret i32 0", Breach::Calls),
        ("call void @put(i8 1)  ret i32 0", "call void @put(i8 2)  ret i32 0", Breach::Calls),
        ("store volatile i8 0, ptr @cell  ret i32 0", "ret i32 0", Breach::Calls),
        (
            "%s = alloca i8  load volatile i8, ptr %s  call void @llvm.lifetime.start.p0(ptr %s)  ret i32 0",
            "ret i32 0",
            Breach::Calls,
        ),
        (
            "store i8 1, ptr @cell  call void @put(i8 1)  ret i32 0",
            "call void @put(i8 1)  store i8 1, ptr @cell  ret i32 0",
            Breach::Memory,
        ),
        (
            "store i8 1, ptr @cell  call void @put(i8 1) nounwind memory(read)  ret i32 0",
            "call void @put(i8 1) nounwind memory(read)  store i8 1, ptr @cell  ret i32 0",
            Breach::Memory,
        ),
        (
            "call void @show(ptr poison)  store i8 1, ptr @cell  ret i32 0",
            "store i8 1, ptr @cell  call void @show(ptr @cell)  ret i32 0",
            Breach::Memory,
        ),
        (
            "call void @show(ptr poison, ptr %p)  store i8 1, ptr %p  ret i32 0",
            "store i8 1, ptr %p  call void @show(ptr %p, ptr %p)  ret i32 0",
            Breach::Memory,
        ),
        (
            "%s = alloca i8  store i8 1, ptr %s  call void @show(ptr %s)  ret i32 0",
            "%s = alloca i8  call void @show(ptr %s)  ret i32 0",
            Breach::Memory,
        ),
        (
            "store i8 1, ptr %p  %x = call i32 @length(ptr %p)  ret i32 %x",
            "%x = call i32 @length(ptr %p)  store i8 1, ptr %p  ret i32 %x",
            Breach::Result,
        ),
        (
            "call void @put([2 x i8] zeroinitializer)  ret i32 0",
            "call void @put([1 x i8] zeroinitializer)  ret i32 0",
            Breach::Calls,
        ),
        (&format!("{EVENS}\ndone: ret i32 0"), "ret i32 0", Breach::Termination),
        (
            "ret i32 0",
            "br label %loop
             loop: %i = phi i32 [1, %entry], [%next, %loop]  %next = add i32 %i, 1
                   %go = icmp ne i32 %i, 0  br i1 %go, label %loop, label %done
             done: ret i32 0",
            Breach::Overrun,
        ),
        (
            &format!("{EVENS}\ndone: ret i32 0"),
            &format!("{EVENS}, !llvm.loop !0\ndone: ret i32 0"),
            Breach::Undefined,
        ),
        (
            "%s = alloca i8  call void @show(ptr %s)  ret i32 0",
            "call void @show(ptr null)  ret i32 0",
            Breach::Calls,
        ),
        (
            "call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 1, i1 true)  ret i32 0",
            "store i8 1, ptr %p  ret i32 0",
            Breach::Calls,
        ),
        // An arbitrary value elsewhere is no excuse.
        (
            "%s = alloca i8  %x = call noundef i32 @length(ptr %s)  ret i32 0",
            "ret i32 1",
            Breach::Result,
        ),
        (
            "%s = alloca i8  %x = call noundef range(i32 0, 9) i32 @length(ptr %s)  ret i32 0",
            "ret i32 1",
            Breach::Result,
        ),
        (
            "%b = freeze i32 poison  %q = call noundef align 8 ptr @find(i32 %b)  ret i32 0",
            "ret i32 1",
            Breach::Result,
        ),
        (
            "%b = freeze i32 poison  %low = trunc i32 %b to i8
             %x = call noundef i32 @pure(i8 %low)  ret i32 0",
            "ret i32 1",
            Breach::Result,
        ),
        ("%x = add i32 undef, 1  ret i32 0", "ret i32 1", Breach::Result),
        ("%f = freeze i4 poison  %x = zext i4 %f to i32  ret i32 %x", "ret i32 16", Breach::Result),
    ] {
        assert_eq!(
            compare(before, after).failure.map(|failure| failure.breach),
            Some(breach),
            "{before}"
        );
    }
}

#[test]
fn accepted() {
    for (before, after) in [
        (
            "store i8 1, ptr @cell  call void @show(ptr poison) memory(argmem: read)  ret i32 0",
            "store i8 1, ptr @cell  call void @show(ptr @cell) memory(argmem: read)  ret i32 0",
        ),
        (
            "store i8 1, ptr @cell  call void @show(ptr null) memory(argmem: read)  ret i32 0",
            "call void @show(ptr null)  store i8 1, ptr @cell  ret i32 0",
        ),
        (
            "store i8 1, ptr %p  call void @show(ptr %p) memory(argmem: write)  ret i32 0",
            "store i8 1, ptr %p  call void @show(ptr %p)  ret i32 0",
        ),
        (
            "store i8 1, ptr @cell  call void @put(i8 1)  ret i32 0",
            "store i8 1, ptr @cell  call void @put(i8 1) memory(inaccessiblemem: readwrite)  ret i32 0",
        ),
        ("%x = call i32 @pure(i8 %n)  ret i32 0", "ret i32 0"),
        (
            "%b = freeze i32 poison  %q = call noundef align 4096 ptr @find(i32 %b)  ret i32 0",
            "%q = call noundef align 4096 ptr @find(i32 12345)  ret i32 0",
        ),
        (
            "%s = alloca i8  %x = call i32 @length(ptr %s)  ret i32 %x",
            "%s = alloca i8  store i8 7, ptr %s  %x = call i32 @length(ptr %s)  ret i32 %x",
        ),
        (
            "%x = call i32 @pure(i8 1)  %y = call i32 @pure(i8 1)  %d = sub i32 %x, %y  ret i32 %d",
            "ret i32 0",
        ),
        (
            "%t = alloca i64  %s = alloca i8  store i8 %n, ptr %s
             %x = call i32 @length(ptr %s)  ret i32 %x",
            "%s = alloca i8  store i8 %n, ptr %s  %x = call i32 @length(ptr %s)  ret i32 %x",
        ),
        (
            "%q = getelementptr i8, ptr %p, i8 7  store i8 1, ptr %q
             %x = call i32 @length(ptr %p)  ret i32 %x",
            "%x = call i32 @length(ptr %p)
             %q = getelementptr i8, ptr %p, i8 7  store i8 1, ptr %q  ret i32 %x",
        ),
        (
            "%s = alloca i8  %top = call ptr @llvm.stacksave.p0()  store ptr %top, ptr %p  ret i32 0",
            "%top = call ptr @llvm.stacksave.p0()  store ptr %top, ptr %p  ret i32 0",
        ),
        (&format!("{EVENS}, !llvm.loop !0\ndone: ret i32 0"), "ret i32 0"),
        ("call void @show(ptr @cell)  ret i32 0", "call void @show(ptr @cell)  ret i32 0"),
        (
            "%t = alloca i64  %s = alloca i8  call void @show(ptr %s)  ret i32 0",
            "%s = alloca i8  call void @show(ptr %s)  ret i32 0",
        ),
    ] {
        let verdict = compare(before, after);
        assert!(verdict.failure.is_none() && verdict.tally.judged > 0, "{before}: {verdict:?}");
    }
}

#[test]
fn left_open() {
    let long_loop = "br label %loop
        loop: %i = phi i32 [0, %entry], [%next, %loop]  %next = add i32 %i, 1
              %go = icmp ne i32 %next, 1000000000  br i1 %go, label %loop, label %done
        done: ret i32 %next";
    for (before, after, cause) in [
        (long_loop, "ret i32 1000000000", Unjudged::OutOfFuel),
        ("%f = freeze i32 poison  ret i32 %f", "ret i32 12345", Unjudged::Choice),
        ("%x = add i32 undef, 1  ret i32 %x", "ret i32 undef", Unjudged::Choice),
        (
            "%z = fneg nsz float 0.0  %x = bitcast float %z to i32  ret i32 %x",
            "ret i32 0",
            Unjudged::Choice,
        ),
        (
            "%t = alloca i64  %s = alloca i8  %a = ptrtoint ptr %s to i32  ret i32 %a",
            "%s = alloca i8  %a = ptrtoint ptr %s to i32  ret i32 %a",
            Unjudged::StackAddress,
        ),
    ] {
        let Verdict { tally, failure, .. } = compare(before, after);
        assert!(failure.is_none(), "{before}: {failure:?}");
        assert_eq!(
            (tally.judged, Vec::from_iter(tally.unjudged.into_keys())),
            (0, vec![cause]),
            "{before}"
        );
    }
}

#[test]
fn long_runs_under_other_choices_count_against_the_budget() {
    let body = "%end = freeze i32 poison  br label %loop
        loop: %i = phi i32 [0, %entry], [%next, %loop]  %next = add i32 %i, 1
              %go = icmp ult i32 %i, %end  br i1 %go, label %loop, label %done
        done: ret i32 0";
    let verdict = compare(body, body);
    assert!(verdict.failure.is_none() && verdict.tally.tried() < 10, "{verdict:?}");
}

#[test]
fn all_arguments_are_no_proof_if_something_else_may_differ() {
    let is_proof = |before, after| {
        let [old, new] = [before, after].map(|body| {
            format!(
                "@fixed = constant i1 0\n@cell = global i1 0\n@other = external global i1
                 define i1 @f() {{ {body}  ret i1 %x }}"
            )
        });
        let verdict = compare_modules(&old, &new);
        assert!(verdict.failure.is_none(), "{after}");
        verdict.tally.exhaustive
    };
    let zero = "%x = add i1 0, 0";
    assert!(is_proof("%x = load i1, ptr @fixed", zero));
    assert!(!is_proof("%x = load i1, ptr @cell", zero));
    assert!(!is_proof(zero, "%x = load i1, ptr @other"));
    assert!(!is_proof(zero, "%any = freeze i32 poison  %x = icmp eq i32 %any, 77"));
}

#[test]
fn a_counterexample_names_a_result_that_was_made_up_for_one_version() {
    let call = "%x = call i32 @pure(i8 %n)";
    let made_up =
        |before: &str| compare(before, &format!("{call}  ret i32 %x")).failure.unwrap().made_up;
    assert_eq!(made_up("ret i32 1"), ["@pure"]);
    assert!(made_up(&format!("{call}  ret i32 1")).is_empty());
    let dropped = compare_modules(
        "declare i8 @g()  define void @f() { call i8 @g()  ret void }",
        "define void @f() { ret void }",
    );
    assert!(dropped.failure.unwrap().made_up.is_empty());
}

#[test]
fn a_target_may_take_the_name_of_its_alias() {
    let store = "define void @f() { store i8 1, ptr @shown  ret void }";
    let before = format!("@own = internal global i8 0\n@shown = alias i8, ptr @own\n{store}");
    let verdict = compare_modules(&before, &format!("@shown = global i8 0\n{store}"));
    assert!(verdict.failure.is_none() && verdict.tally.judged > 0, "{verdict:?}");
}

#[test]
fn a_store_before_a_call_may_go_only_if_the_callee_cannot_read_it() {
    for (attributes, call, address, may_read) in [
        ("memory(inaccessiblemem: readwrite)", "@g(ptr %p)", "%p", false),
        ("memory(readwrite, argmem: none)", "@g(ptr %p)", "%p", true),
        ("memory(none) memory(readwrite)", "@g(ptr %p)", "@cell", true),
        ("memory(readwrite, argmem: none)", "@g(ptr %p)", "@cell", true),
        ("memory(write, argmem: read)", "@g(ptr %p)", "%p", true),
        ("memory(write, argmem: read)", "@g(ptr %p)", "@cell", false),
        ("memory(errnomem: readwrite)", "@g(ptr %p)", "@cell", true),
        ("inaccessiblememonly", "@g(ptr %p)", "%p", false),
        ("inaccessiblememonly", "@g(ptr %p) [ \"deopt\"() ]", "@cell", true),
        ("inaccessiblememonly", "@g(ptr byval(i32) %p)", "%p", true),
        ("", "@llvm.sideeffect()", "@cell", false),
    ] {
        let [old, new] = [format!("store i32 1, ptr {address}"), String::new()].map(|store| {
            format!(
                "@cell = global i32 0  declare void @g(ptr) {attributes}  declare void @llvm.sideeffect()
                 define i32 @f(ptr noundef nonnull %p) {{
                   {store}  call void {call}  store i32 2, ptr {address}  ret i32 0
                 }}"
            )
        });
        let verdict = compare_modules(&old, &new);
        assert!(may_read || verdict.tally.judged > 0, "{old}");
        assert_eq!(verdict.failure.is_some(), may_read, "{old}");
    }
}
