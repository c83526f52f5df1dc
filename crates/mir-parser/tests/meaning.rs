//! What the optimiser is told by attributes, metadata, initialisers and the target.

use mir_ir::{Constant, Effects, GlobalKind, Inst, Int, Module, Promises, Type};
use mir_parser::{DebugInfo, parse};

/// The effects and promises of the first instruction of a function with this `line`.
fn first(line: &str, rest: &str) -> (Effects, Promises) {
    let text =
        format!("define void @f(ptr %p, i8 %n, <2 x i8> %v) {{ {line} unreachable }} {rest}");
    let module = parse(&text).unwrap();
    let function = module.function("f").unwrap();
    let (value, _) = function.all_insts().next().unwrap();
    (function.effects(value), function.promises(value).clone())
}

#[test]
fn a_call_may_do_what_neither_its_own_attributes_nor_the_callees_rule_out() {
    let pure =
        "declare void @g(i8) #0  attributes #0 = { nounwind willreturn memory(none) speculatable }";
    for (line, rest, expected) in [
        ("call void %p()", "", "READS | WRITES | UNWINDS | DIVERGES | TRAPS"),
        ("call void @g() nounwind", "declare void @g() readonly", "READS | DIVERGES | TRAPS"),
        (
            "call void %p() memory(read, argmem: write) willreturn",
            "",
            "READS | WRITES | UNWINDS | TRAPS",
        ),
        ("call void %p() readonly argmemonly", "", "READS | UNWINDS | DIVERGES | TRAPS"),
        ("call void %p() readonly writeonly", "", "UNWINDS | DIVERGES | TRAPS"),
        ("call void %p() memory(none) writeonly", "", "WRITES | UNWINDS | DIVERGES | TRAPS"),
        (
            "call void %p() readonly #0",
            "attributes #0 = { argmemonly }",
            "READS | WRITES | UNWINDS | DIVERGES | TRAPS",
        ),
        ("call void @g(i8 %n)", pure, ""),
        ("call void @g(i8 noundef %n)", pure, "TRAPS"),
        ("call void @g(i8 %n) convergent", pure, "PINNED"),
        (
            "call void @g(i8 %n) #01",
            &format!("{pure} attributes #001 = {{ convergent }}"),
            "PINNED",
        ),
        ("call void @g(i8 %n) [ \"deopt\"() ]", pure, "READS | WRITES | PINNED"),
        ("call void @g(ptr %p)", pure, "READS | WRITES | UNWINDS | DIVERGES | TRAPS"),
        (
            "call void asm sideeffect \"\", \"\"() nounwind readnone",
            "",
            "READS | WRITES | DIVERGES | TRAPS | PINNED",
        ),
        ("call void @llvm.assume(i1 true) readnone", "", "WRITES | TRAPS | PINNED"),
        ("call void @llvm.memset.p0.i8(ptr %p, i8 0, i8 %n, i1 false)", "", "WRITES | TRAPS"),
        (
            "call void @llvm.memset.p0.i8(ptr %p, i8 0, i8 %n, i1 true)",
            "",
            "READS | WRITES | DIVERGES | TRAPS | PINNED",
        ),
        (
            "call void @llvm.memset.p0.i8(ptr %p, i8 0, i8 %n, i1 false) noduplicate",
            "",
            "WRITES | TRAPS | PINNED",
        ),
        ("call float @llvm.fabs.f32(float 1.0)", "", ""),
        ("call float @\"llvm.fabs.f32\"(float 1.0)", "", ""),
        ("call float @llvm.fabs.f32(float 1.0), !noundef !{}", "", "TRAPS"),
        ("call i64 @llvm.amdgcn.ballot(i1 true) #0", pure, "TRAPS | PINNED"),
        (
            "call i8 @llvm.amdgcn.permlane64.i8(i8 %n)",
            "declare i8 @llvm.amdgcn.permlane64.i8(i8) nounwind willreturn memory(none)",
            "TRAPS | PINNED",
        ),
        ("call void @llvm.lifetime.end.p0s_struct.Ss(ptr %p)", "", "WRITES | TRAPS | PINNED"),
        ("call void @\"llvm.lifetime.end.p0s_a::bs\"(ptr %p)", "", "WRITES | TRAPS | PINNED"),
        (
            "call void @llvm.nvvm.barrier0() nounwind",
            "",
            "READS | WRITES | DIVERGES | TRAPS | PINNED",
        ),
        (
            "call void @llvm.experimental.noalias.scope.decl(metadata !{})",
            "",
            "READS | WRITES | PINNED",
        ),
        (
            "call void @g(ptr dereferenceable_or_null(4) %p)",
            "declare void @g(ptr) nounwind willreturn memory(none) speculatable",
            "TRAPS",
        ),
        ("inttoptr i8 %n to ptr, !dereferenceable !{i64 4}", "", "TRAPS"),
        ("inttoptr i8 %n to ptr, !nofree !{}", "", "TRAPS"),
        ("udiv <2 x i8> %v, %v", "", "TRAPS"),
        ("fdiv float 1.0, 0.0", "", ""),
        ("load atomic i8, ptr %p acquire, align 1", "", "READS | WRITES | TRAPS | PINNED"),
    ] {
        let names: Vec<_> = first(line, rest).0.iter_names().map(|(name, _)| name).collect();
        assert_eq!(names.join(" | "), expected, "{line}");
    }
}

#[test]
fn promises_come_from_metadata_and_from_the_callee() {
    let (_, load) =
        first("load i8, ptr %p, !range !0, !noundef !{}", "!0 = !{i8 1, i8 3, i8 -2, i8 0}");
    let allowed: Vec<_> = (-4..4).filter(|&n| load.allows(&Int::new(8, n))).collect();
    assert_eq!((load.noundef, allowed), (true, vec![-2, -1, 1, 2]));

    let (_, call) = first("call align 4 ptr @g()", "declare nonnull dereferenceable(8) ptr @g()");
    assert_eq!((call.nonnull, call.noundef, call.align, call.dereferenceable), (true, true, 4, 8));
}

#[test]
fn a_later_attribute_replaces_one_of_its_name() {
    let line = "call align 32 dereferenceable(32) align 2 dereferenceable(2) ptr @g()";
    let (_, call) = first(line, "declare align 4 ptr @g()");
    assert_eq!((call.align, call.dereferenceable), (4, 2));

    let module = parse("@g = global i8 0, align 32, align 2").unwrap();
    let (_, global) = module.context().globals().next().unwrap();
    assert!(matches!(&global.kind, GlobalKind::Variable(it) if it.align == Some(2)));
}

#[test]
fn null_may_be_made_valid_by_a_string() {
    for value in [true, false] {
        let text = format!(r#"define void @f() "null-pointer-is-valid"="{value}" {{ ret void }}"#);
        assert_eq!(parse(&text).unwrap().function("f").unwrap().header().null_is_valid, value);
    }
}

#[test]
fn an_intrinsic_takes_the_type_in_its_name() {
    for text in [
        "declare i16 @llvm.ctpop.i8(i16)",
        "declare i16 @llvm.ctpop.i8(i8)",
        "declare i8 @llvm.ctpop.i8(i8, i8)",
        "declare i8 @llvm.ctpop.i8(i8, ...)",
        "define i8 @f() { %r = call i8 (i8, ...) @llvm.ctpop.i8(i8 5) ret i8 %r }",
        "define i16 @f() { %r = call i16 @llvm.ctpop.i8(i16 5) ret i16 %r }",
    ] {
        let errors = parse(text).unwrap_err();
        assert_eq!(errors[0].message, "by its name, `@llvm.ctpop.i8` has the type `i8 (i8)`");
    }
}

#[test]
fn a_later_attachment_replaces_one_of_its_name() {
    let (_, load) = first("load ptr, ptr %p, !align !{i64 16}, !noundef !{}, !align !{i64 2}", "");
    assert_eq!((load.align, load.noundef), (2, true));

    let nodes = "!0 = distinct !{!0, !{!\"llvm.loop.mustprogress\"}}  !1 = distinct !{!1}";
    let must = |both| first(&format!("br label %next, {both}  next:"), nodes).1.must_progress;
    assert!(must("!llvm.loop !1, !llvm.loop !0") && !must("!llvm.loop !0, !llvm.loop !1"));
}

#[test]
fn no_attachment_goes_unnoticed() {
    let error = |attachments| {
        let module = parse(&format!("define void @f() {{ ret void, {attachments} }}"));
        module.err().map(|errors| errors[0].message.clone())
    };
    assert_eq!(error("!note !9, !note !{}").unwrap(), "there is no metadata `!9`");
    assert_eq!(error(r"!n\6Fte !{}").unwrap(), "write this name without escapes, as `!note`");
    assert_eq!(error(r"!\31st !{}, !two\20words !{i8* null}, !two\20words !{}"), None);

    let on_global = parse(r"@g = external global i8, !absolute\5Fsymbol !{i64 0, i64 4}");
    assert!(on_global.unwrap_err()[0].message.ends_with("as `!absolute_symbol`"));
}

#[test]
fn a_loop_must_progress_only_if_its_own_node_says_so() {
    let must = |option: &str| {
        let rest = format!("!0 = distinct !{{!0, !1}}  !1 = !{{!\"llvm.loop.{option}\"}}");
        first("br label %next, !llvm.loop !0  next:", &rest).1.must_progress
    };
    assert!(must("mustprogress") && !must("unroll.disable"));
}

#[test]
fn an_intrinsic_is_less_defined_with_attributes() {
    for (call, is_bare) in [
        ("i8 @llvm.ctpop.i8(i8 %n)", true),
        ("i8 @llvm.ctpop.i8(i8 range(i8 2, 4) %n)", false),
        ("i8 @llvm.ctpop.i8(i8 %n) noreturn", false),
        ("fastcc i8 @llvm.ctpop.i8(i8 %n)", false),
    ] {
        let (effects, promises) = first(&format!("%r = call {call}"), "");
        assert_eq!(promises.has_unmodelled, !is_bare, "{call}");
        assert_eq!(effects, if is_bare { Effects::empty() } else { Effects::TRAPS });
    }
}

fn variable(module: &Module) -> (Type, Option<Constant>) {
    let context = module.context();
    match &context.global(context.find_global("g").unwrap()).kind {
        GlobalKind::Variable(variable) => (variable.ty, variable.initializer.clone()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_initialiser_is_known_only_if_nothing_can_replace_it() {
    for (linkage, known) in
        [("", true), ("linkonce_odr", true), ("weak", false), ("externally_initialized", false)]
    {
        let module = parse(&format!("@g = {linkage} constant i8 7")).unwrap();
        assert_eq!(variable(&module).1, known.then(|| Int::new(8, 7).into()), "{linkage}");
    }
}

#[test]
fn interposition_can_replace_what_is_not_local() {
    let flag = "!llvm.module.flags = !{!0}  !0 = !{i32 1, !\"SemanticInterposition\", i32 1}";
    for (linkage, known) in [("", false), ("dso_local", true), ("internal", true)] {
        let module = parse(&format!("@g = {linkage} constant i8 7  {flag}")).unwrap();
        assert_eq!(variable(&module).1.is_some(), known, "{linkage}");
    }
}

#[test]
fn a_module_flag_counts_if_it_is_listed_however_it_is_spelled() {
    for (list, key, known) in [
        ("llvm.module.flags", r#"!"Sem\61nticInterposition""#, false),
        ("llvm.module.flags", r#"! "SemanticInterposition""#, false),
        (r"llvm\2Emodule.flags", r#"!"SemanticInterposition""#, false),
        ("notes", r#"!"SemanticInterposition""#, true),
    ] {
        let text = format!("@g = constant i8 7  !{list} = !{{!0}}  !0 = !{{i32 1, {key}, i32 1}}");
        assert_eq!(variable(&parse(&text).unwrap()).1.is_some(), known, "{text}");
    }
}

#[test]
fn the_name_of_an_architecture_may_end_in_its_byte_order() {
    for (triple, is_big) in [
        ("armv7eb-none-eabi", true),
        ("armebv7r-none-eabi", true),
        ("riscv64be", true),
        ("aarch64_be-linux-gnu", true),
        ("mips-linux-gnu", true),
        ("xscaleeb-unknown-linux", true),
        ("ppu-unknown-linux", true),
        (r"\6Dips-linux-gnu", true),
        ("mipsisa64r6el-linux-gnuabi64", false),
        ("powerpc64le-linux-gnu", false),
    ] {
        let module = parse(&format!("target triple = \"{triple}\"")).unwrap();
        assert_eq!(module.context().layout().is_big_endian(), is_big, "{triple}");
    }
}

#[test]
fn a_wide_architecture_may_have_narrow_pointers() {
    for (triple, width) in [
        ("aarch64-unknown-linux-gnu_ilp32", 32),
        ("mips64-unknown-linux-gnuabin32", 32),
        ("mips64-unknown-linux-gnuabi64", 64),
    ] {
        let module = parse(&format!("target triple = \"{triple}\"")).unwrap();
        assert_eq!(module.context().layout().pointer_width(0), width, "{triple}");
    }
}

#[test]
fn offsets_follow_the_layout_that_the_target_implies() {
    let x86 = "triple = \"x86_64-pc-linux-gnu\"";
    for (target, expected) in [
        ("datalayout = \"\"", 24),
        (x86, 48),
        ("triple = \"i686-pc-linux-gnu\"", 48),
        ("triple = \"i386-pc-elfiamcu\"", 24),
        ("triple = \"armv7-apple-darwin\"", 24),
        ("triple = \"arm-apple-ios\"", 24),
        ("triple = \"armv7-unknown-tvos\"", 24),
        ("triple = \"thumbv7m-apple-darwin\"", 32),
        (&format!("{x86} target datalayout = \"e-m:e-i64:64-n8:16:32:64\""), 48),
        ("triple = \"i386-pc-elfiamcu\" target datalayout = \"e-m:e-p:32:32-i64:32\"", 24),
        ("triple = \"aarch64-linux\" target datalayout = \"e-m:e-i64:64\"", 32),
        (&format!("{x86} target datalayout = \"e-m:e-n32:64-i64:64\""), 32),
        ("triple = \"wasm32\" target datalayout = \"e-p:32:32-n32\"", 24),
        ("triple = \"wasm32\" target datalayout = \"e-p:32:32-i64:64\"", 48),
        ("datalayout = \"E-p:32:32-i64:64\"", 32),
        (r#"datalayout = "e\2Di64:64""#, 32),
    ] {
        let address = "getelementptr ({ i8, i128 }, ptr @g, i32 1, i32 1)";
        let module = parse(&format!("target {target} @g = global ptr {address}")).unwrap();
        let Some(Constant::Address(_, offset)) = variable(&module).1 else { panic!("{target}") };
        assert_eq!(offset, expected, "{target}");
    }
}

#[test]
fn the_elements_of_a_vector_have_no_padding() {
    for (ty, expected) in [("[4 x i24]", 8), ("<4 x i24>", 6)] {
        let text = format!("@g = global ptr getelementptr ({ty}, ptr @g, i32 0, i32 2)");
        let offset = variable(&parse(&text).unwrap()).1;
        assert!(matches!(offset, Some(Constant::Address(_, it)) if it == expected), "{ty}");
    }
}

#[test]
fn the_oldest_form_of_a_debug_call_keeps_its_offset() {
    let call = "call void @llvm.dbg.value(metadata i8 %n, i64 0, metadata !{}, metadata !{})";
    let module = parse(&format!("define void @f(i8 %n) {{ {call} ret void }}")).unwrap();
    assert!(module.to_string().contains(call));
}

#[test]
fn a_source_position_shows_the_name_of_its_file_without_escapes() {
    let text = r#"!0 = !DILocation(line: 3, column: 8, scope: !1)
                  !1 = distinct !DISubprogram(file: !2)
                  !2 = !DIFile(filename: "src\\ma\C3\9Fe\0A\E2\80\AE.c", directory: "")"#;
    assert_eq!(DebugInfo::new(text).position("!0").unwrap(), "src\\maße\u{FFFD}\u{FFFD}.c:3:8");
}

#[test]
fn an_absolute_symbol_may_be_null() {
    let module = parse("@g = external global i8, !absolute_symbol !{i64 0, i64 16}").unwrap();
    assert!(module.context().globals().all(|(_, global)| global.may_be_null));
}

#[test]
fn an_address_space_may_be_called_by_name() {
    let layout = "target datalayout = \"p3(near):16:16-A5\"";
    for (name, space, width) in [("near", 3, 16), ("A", 5, 64), (r"\41", 5, 64)] {
        let module =
            parse(&format!("{layout} @g = external global ptr addrspace(\"{name}\")")).unwrap();
        assert_eq!(variable(&module).0, Type::Ptr(space));
        assert_eq!(module.context().layout().pointer_width(space), width);
    }
}

#[test]
fn new_values_make_way_for_the_number_of_an_addressed_block() {
    let text = "@g = global ptr blockaddress(@f, %1)  define void @f() { br label %1  ret void }";
    let mut module = parse(text).unwrap();
    let function = module.functions_mut().next().unwrap();
    let (entry, zero) = (function.entry(), function.int(Int::new(8, 0)));
    function.insert(mir_ir::Place::Start(entry), Inst::Freeze(zero), Type::Int(8), "");
    let printed = module.to_string();
    assert!(
        printed.ends_with("%tmp = freeze i8 0\n  br label %1\n\n1:\n  ret void\n}\n"),
        "{printed}"
    );
}
