//! One small function for each rule of the IR's meaning.

use mir_interp::{Datum, Fault, Input, Options, Outcome, Program, Unsupported};

const PRELUDE: &str = "
    @words = global [4 x i16] [i16 1, i16 2, i16 3, i16 4]
    @fixed = constant { i8, ptr } { i8 9, ptr @words }
    @second = alias i16, ptr getelementptr (i16, ptr @words, i64 1)
    declare ptr @llvm.stacksave.p0()
    declare void @llvm.stackrestore.p0(ptr)
    declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
    declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
    declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
    declare void @llvm.lifetime.start.p0(ptr)
    declare void @llvm.lifetime.end.p0(ptr)
    declare void @llvm.assume(i1)
    declare {i8, i1} @llvm.sadd.with.overflow.i8(i8, i8)
    declare void @exit(i32)
    define ptr @leak() { %slot = alloca i16  ret ptr %slot }
    define i16 @strict(i16 noundef range(i16 0, 10) %x) { ret i16 %x }
    define void @scribble(ptr byval(i16) %copy) { store i16 0, ptr %copy  ret void }
    !0 = distinct !{!0, !1}
    !1 = !{!\"llvm.loop.mustprogress\"}
";

/// Runs `body`, which computes an `i16` named `%r`.
fn outcome_on(layout: &str, body: &str) -> Outcome {
    let text = format!(
        "target datalayout = \"{layout}\"\n{PRELUDE}\ndefine i16 @f() {{\n{body}\nret i16 %r\n}}"
    );
    let module = mir_parser::parse(&text).unwrap();
    let program = Program::new(&module);
    program
        .load(module.function("f").unwrap())
        .run(&Input::default(), Options::with_fuel(10_000))
        .outcome
}

fn result_on(layout: &str, body: &str) -> String {
    match outcome_on(layout, body) {
        Outcome::Returned(Some(Datum::Int(int))) => int.to_string(),
        Outcome::Returned(Some(Datum::Poison(_))) => "poison".into(),
        Outcome::Returned(Some(Datum::Undef)) => "undef".into(),
        other => format!("{other:?}"),
    }
}

#[test]
fn results() {
    for (expected, body) in [
        ("poison", "%r = add nuw i16 -1, 1"),
        ("poison", "%r = and i16 poison, 0"),
        (
            "6",
            "%p = getelementptr i16, ptr @words, i8 3  %end = ptrtoint ptr %p to i16
               %r = sub i16 %end, ptrtoint (ptr @words to i16)",
        ),
        ("255", "%r = ptrtoint ptr inttoptr (i8 -1 to ptr) to i16"),
        ("7", "%r = select i1 true, i16 7, i16 poison"),
        ("poison", "%r = select i1 poison, i16 7, i16 7"),
        ("5", "%r = call i16 @llvm.expect.i16(i16 5, i16 poison)"),
        ("0", "%f = freeze i16 poison  %r = sub i16 %f, %f"),
        ("undef", "%s = alloca i16  %r = load i16, ptr %s"),
        (
            "poison",
            "%s = alloca i16  store i16 5, ptr %s  store i8 poison, ptr %s  %r = load i16, ptr %s",
        ),
        (
            "poison",
            "%s = alloca i16  call void @llvm.lifetime.end.p0(ptr %s)  %r = load i16, ptr %s",
        ),
        (
            "poison",
            "%s = alloca i16  %r = load i16, ptr %s  call void @llvm.lifetime.start.p0(ptr %s)",
        ),
        (
            "5",
            "%s = alloca i16  call void @llvm.lifetime.start.p0(ptr %s)  store i16 5, ptr %s
               %r = load i16, ptr %s",
        ),
        ("poison", "%s = alloca i16  %t = alloca i16  call void @llvm.lifetime.end.p0(ptr %s)
               call void @llvm.memcpy.p0.p0.i64(ptr %t, ptr %s, i64 2, i1 false)  %r = load i16, ptr %t"),
        ("poison", "%r = load i16, ptr @words, !range !{i16 2, i16 5}"),
        ("1", "call void @scribble(ptr byval(i16) @words)  %r = load i16, ptr @words"),
        (
            "-1",
            "%p = call {i8, i1} @llvm.sadd.with.overflow.i8(i8 100, i8 28)
                %o = extractvalue {i8, i1} %p, 1  %r = sext i1 %o to i16",
        ),
        (
            "3",
            "%f = getelementptr {i8, ptr}, ptr @fixed, i64 0, i32 1  %w = load ptr, ptr %f
               %p = getelementptr inbounds i16, ptr %w, i8 2  %r = load i16, ptr %p",
        ),
        (
            "2",
            "%a = ptrtoint ptr @words to i64  %b = add i64 %a, 2  %p = inttoptr i64 %b to ptr
               %r = load i16, ptr %p",
        ),
        ("8", "%p = getelementptr inbounds i16, ptr @words, i64 4  %r = ptrtoint ptr %p to i16"),
        (
            "poison",
            "%p = getelementptr inbounds i16, ptr @words, i64 5  %r = ptrtoint ptr %p to i16",
        ),
        ("-2", "%p = getelementptr nusw i16, ptr @words, i64 -1  %r = ptrtoint ptr %p to i16"),
        ("poison", "%p = getelementptr nuw i16, ptr @words, i64 -1  %r = ptrtoint ptr %p to i16"),
        ("4", "%a = load [4 x i16], ptr @words  %r = extractvalue [4 x i16] %a, 3"),
        (
            "6",
            "%a = insertvalue {i8, [2 x i16]} poison, i16 6, 1, 0
               %r = extractvalue {i8, [2 x i16]} %a, 1, 0",
        ),
        (
            "257",
            "call void @llvm.memset.p0.i64(ptr @words, i8 1, i64 8, i1 false)  %r = load i16, ptr @words",
        ),
        (
            "2",
            "%p = getelementptr i8, ptr @words, i64 2
               call void @llvm.memmove.p0.p0.i64(ptr @words, ptr %p, i64 6, i1 false)
               %r = load i16, ptr @words",
        ),
        ("-2", "%q = fdiv float -5.0, 2.0  %r = fptosi float %q to i16"),
        ("poison", "%r = fptoui double 65536.0 to i16"),
        ("1", "%n = fdiv double 0.0, 0.0  %c = fcmp ult double %n, 1.0  %r = zext i1 %c to i16"),
        ("2", "%r = load i16, ptr @second"),
        (
            "-96",
            "%n = fneg float 0x7FF4000000000000  %b = bitcast float %n to i32
               %t = lshr i32 %b, 16  %r = trunc i32 %t to i16",
        ),
        ("Stopped", "call void @exit(i32 1)  unreachable\nnever: %r = add i16 0, 0"),
    ] {
        assert_eq!(result_on("e", body), expected, "{body}");
    }
}

#[test]
fn the_layout_decides_byte_order_and_the_width_of_addresses() {
    let first_byte = "%b = load i8, ptr @words  %r = zext i8 %b to i16";
    assert_eq!([result_on("e", first_byte), result_on("E", first_byte)], ["1", "0"]);
    let far = "%p = getelementptr i8, ptr @words, i64 4294967298  %r = load i16, ptr %p";
    assert_eq!(result_on("e-p:32:32", far), "2");
    assert!(matches!(outcome_on("e", far), Outcome::Undefined { fault: Fault::OutOfBounds, .. }));
}

#[test]
fn undefined_behaviour() {
    for (expected, body) in [
        ("division by zero", "%x = udiv i16 1, undef"),
        ("division by poison", "%x = urem i16 1, poison"),
        ("does not fit", "%x = sdiv i16 -32768, -1"),
        ("branch on", "br i1 undef, label %on, label %on\non:"),
        ("outside its allocation", "%x = load i128, ptr @words, align 2"),
        ("no live allocation", "%x = load i16, ptr null"),
        (
            "outside its lifetime",
            "%s = alloca i16  store i16 5, ptr %s  call void @llvm.lifetime.start.p0(ptr %s)",
        ),
        ("no live allocation", "%p = call ptr @leak()  %x = load i16, ptr %p"),
        (
            "no live allocation",
            "%top = call ptr @llvm.stacksave.p0()  %s = alloca i16
             call void @llvm.stackrestore.p0(ptr %top)  %x = load i16, ptr %s",
        ),
        ("not aligned", "%p = getelementptr i8, ptr @words, i64 1  %x = load i16, ptr %p"),
        ("write to a constant", "store i8 0, ptr @fixed"),
        ("must be defined", "%x = call i16 @strict(i16 10)"),
        ("no function of this type", "%x = call i16 @strict(i8 1)"),
        ("is false", "call void @llvm.assume(i1 false)"),
        (
            "overlapping",
            "%p = getelementptr i8, ptr @words, i64 2
                         call void @llvm.memcpy.p0.p0.i64(ptr @words, ptr %p, i64 4, i1 false)",
        ),
    ] {
        let outcome = outcome_on("e", &format!("{body}\n%r = add i16 0, 0"));
        let Outcome::Undefined { fault, .. } = outcome else { panic!("{body}: {outcome:?}") };
        assert!(fault.to_string().contains(expected), "{body}: {fault}");
    }
}

#[test]
fn a_loop_is_endless_only_if_memory_repeats_too() {
    let counting_by = |step| {
        format!(
            "br label %loop
             loop: %r = load i16, ptr @words  %next = add i16 %r, {step}  store i16 %next, ptr @words
                   %go = icmp ne i16 %r, 500  br i1 %go, label %loop, label %done
             done:"
        )
    };
    assert_eq!(result_on("e", &counting_by(1)), "500");
    assert_eq!(result_on("e", &counting_by(2)), "OutOfFuel");
    assert!(matches!(
        outcome_on("e", &counting_by(4096)),
        Outcome::Endless { must_progress: false, .. }
    ));
}

#[test]
fn a_fixed_address_may_hold_a_device_or_memory() {
    for body in [
        "%r = load volatile i16, ptr null",
        "%r = load i16, ptr addrspace(3) null",
        "%p = getelementptr inbounds i16, ptr inttoptr (i64 1073741824 to ptr), i64 1
         %r = load volatile i16, ptr %p",
        "call void @llvm.memset.p0.i64(ptr null, i8 1, i64 2, i1 true)  %r = add i16 0, 0",
    ] {
        let outcome = outcome_on("e", body);
        assert!(matches!(outcome, Outcome::Unsupported(_, Unsupported::Address)), "{body}");
    }
}

#[test]
fn wide_integers_take_more_fuel() {
    let counting_in = |ty| {
        format!(
            "br label %loop
             loop: %i = phi {ty} [ 0, %0 ], [ %next, %loop ]  %next = add {ty} %i, 1
                   %go = icmp ne {ty} %next, 100  br i1 %go, label %loop, label %done
             done: %r = trunc {ty} %next to i16"
        )
    };
    assert_eq!(result_on("e", &counting_in("i128")), "100");
    assert_eq!(result_on("e", &counting_in("i65536")), "OutOfFuel");
}

#[test]
fn the_members_of_an_aggregate_take_fuel_and_are_bounded() {
    let copying = |ty| {
        format!(
            "%s = alloca {ty}  br label %loop
             loop: %i = phi i16 [ 0, %0 ], [ %r, %loop ]  %r = add i16 %i, 1
                   %all = load {ty}, ptr %s  store {ty} %all, ptr %s
                   %go = icmp ne i16 %r, 100  br i1 %go, label %loop, label %done
             done:"
        )
    };
    assert_eq!(result_on("e", &copying("{ [8 x i8], {}, {} }")), "100");
    assert_eq!(result_on("e", &copying("[4096 x i8]")), "OutOfFuel");
    let outcome = outcome_on("e", &copying("[4096 x { i8, {}, {}, {} }]"));
    assert!(matches!(outcome, Outcome::Unsupported(_, Unsupported::Type)));
}

#[test]
fn a_promise_of_progress_binds_only_a_run_that_stays_in_its_loop() {
    let must_progress = |step| {
        let body = format!(
            "br label %outer
             outer: br label %inner
             inner: %r = phi i16 [ 0, %outer ], [ %next, %inner ]  %next = add i16 %r, {step}
                    %go = icmp ne i16 %next, 3  br i1 %go, label %inner, label %again, !llvm.loop !0
             again: br label %outer
             never:"
        );
        let Outcome::Endless { must_progress, .. } = outcome_on("e", &body) else { panic!() };
        must_progress
    };
    assert_eq!([must_progress(0), must_progress(1)], [true, false]);
}

#[test]
fn a_pointer_too_narrow_for_a_buffer_is_unsupported() {
    let outcome = outcome_on("e-p:8:8", "%r = ptrtoint ptr null to i16");
    assert!(matches!(outcome, Outcome::Unsupported(_, Unsupported::Type)));
}

#[test]
fn large_values_take_fuel_and_memory_without_a_loop() {
    let copies = |count| {
        let copy = |n| format!("%all{n} = freeze [16000 x {{}}] poison\n");
        String::from_iter((0..count).map(copy)) + "%r = add i16 0, 0"
    };
    assert_eq!(result_on("e", &copies(100)), "OutOfFuel");
    assert!(matches!(outcome_on("e", &copies(600)), Outcome::Unsupported(_, Unsupported::Memory)));
}
