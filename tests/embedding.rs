//! The crates as a library: what is built or edited prints as what was verified and checked.

use mir_check::{Checker, Effort, PassChecker};
use mir_explain::{Detail, Explainer};
use mir_interp::Program;
use mir_ir::{Access, Builtin, Constant, FloatKind, Inst, Shape};
use mir_ir::{BinaryOp, Builder, Flags, Function, Intrinsic, Item, Module, Place, Type, Value};
use mir_parser::{Colour, Source};
use mir_transforms::{Options, Pass, Pipeline, Refusal};

const DECLARATIONS: &str = "declare i8 @log(i8, ...)  declare range(i8 1, 7) i8 @dice()
    declare i8 @llvm.umax.i8(i8, i8)  declare void @llvm.assume(i1)";

/// The text of the module `DECLARATIONS` with `void @f(i8 %n)`, whose body `build` makes.
fn built(build: impl FnOnce(&mut Builder, Value)) -> Result<String, String> {
    let mut module = mir_parser::parse(DECLARATIONS).unwrap();
    let mut function = Function::new(module.context().clone(), "f", Type::Void);
    let (n, entry) = (function.add_parameter(Type::Int(8), "n"), function.add_block("entry"));
    let mut builder = Builder::new(&mut function, entry);
    builder.ret(None);
    build(&mut builder, n);
    if let [error, ..] = &mir_ssa::verify(&function)[..] {
        return Err(format!("{}, {}", error.message, error.notes.concat()));
    }
    module.push(Item::Function(function.into()));
    let text = module.to_string();
    mir_parser::parse(&text).expect(&text);
    Ok(text)
}

#[test]
fn a_call_can_be_built() {
    let text = built(|build, n| {
        let (log, wide) = (build.function().context().find_global("log"), build.int(16, 300));
        build.call(log.unwrap(), &[n, wide], "status");
    });
    assert!(text.unwrap().contains("%status = call i8 (i8, ...) @log(i8 %n, i16 300)"));
}

#[test]
fn names_stay_valid_and_distinct() {
    let text = built(|build, n| {
        let one = build.int(8, 1);
        build.function().set_name(one, "one");
        let first = build.binary(BinaryOp::Add, Flags::empty(), [n, one], "a\"b");
        build.function().remove(first);
        let second = build.binary(BinaryOp::Sub, Flags::empty(), [n, one], "a\"b");
        build.function().place(first, Place::After(second));
        build.function().place(first, Place::Before(first));
    });
    let expected = "%\"a\\22b\" = sub i8 %n, 1\n  %\"a\\22b1\" = add i8 %n, 1";
    assert!(text.unwrap().contains(expected));
}

#[test]
fn two_spellings_of_a_name_are_one_name() {
    let text = built(|build, n| {
        for name in ["a b", "a\\20b", "\\6E", "two\nlines"] {
            build.binary(BinaryOp::Add, Flags::empty(), [n, n], name);
        }
    })
    .unwrap();
    let names = text.lines().filter_map(|line| Some(line.split_once(" = ")?.0.trim()));
    assert_eq!(Vec::from_iter(names), [r#"%"a b""#, r#"%"a b1""#, "%n2", r#"%"two\0Alines""#]);
}

#[test]
fn a_name_that_llvm_would_cut_short_becomes_a_number() {
    let name = "x".repeat(1025);
    let text = built(|build, n| _ = build.binary(BinaryOp::Add, Flags::empty(), [n, n], &name));
    assert!(text.unwrap().contains("%0 = add i8 %n, %n"));
}

#[test]
#[should_panic = "exactly a `float`"]
fn a_float_constant_is_not_rounded() {
    _ = built(|build, _| {
        let tenth = Constant::Float(0.1_f64.to_bits());
        build.function().constant(Type::Float(FloatKind::Float), tenth);
    });
}

#[test]
#[should_panic = "the function is of another module"]
fn a_module_takes_no_function_of_another() {
    let stranger = module().functions().next().unwrap().clone();
    module().push(Item::Function(stranger.into()));
}

#[test]
fn the_verifier_says_where_built_code_is_wrong() {
    let error = built(|build, n| {
        let odd = build.cast(mir_ir::CastOp::Trunc, n, Type::BOOL, "odd");
        build.intrinsic(Intrinsic::Abs, &[n, odd], "size");
    });
    assert!(error.unwrap_err().ends_with("`true` or `false`, in instruction 2 of `%entry`"));
}

const MODULE: &str = "define i8 @f(i8 %n) { %m = add i8 %n, 1  ret i8 %m }";

fn module() -> Module {
    mir_parser::parse(MODULE).unwrap()
}

#[test]
fn a_pass_that_hides_its_change_is_caught() {
    const SLY: Pass = Pass::new("sly", "adds a flag and denies it", |function, _| {
        let (first, _) = function.all_insts().next().unwrap();
        function.set_flags(first, Flags::NSW);
        false
    });
    let (module, checker, options) = (module(), Checker::new(Effort::QUICK), Options::default());
    let (program, mut function) = (Program::new(&module), module.function("f").unwrap().clone());
    let mut watcher = PassChecker::new(&checker, &program, &function, &options);
    let pipeline = Pipeline::parse_with("sly", &[SLY]).unwrap();
    let error = pipeline.run(&mut function, &options, &mut watcher).unwrap_err();
    assert_eq!(error.diagnostics[0].message, "pass `sly` changed @f, and says that it has not");
    assert_eq!(
        error.to_string(),
        format!("a check failed at pass `sly`: {}", error.diagnostics[0])
    );
}

#[test]
#[should_panic = "the function is of another module"]
fn a_program_runs_no_function_of_another_module() {
    Program::new(&module()).load(module().function("f").unwrap());
}

#[test]
#[should_panic = "through `Program::counterpart`"]
fn unrelated_programs_are_not_compared() {
    let modules = [module(), module()];
    let programs = modules.each_ref().map(Program::new);
    let [old, new] =
        [0, 1].map(|index| programs[index].load(modules[index].function("f").unwrap()));
    Checker::new(Effort::QUICK).rewrite(&old, &new);
}

#[test]
fn a_parse_error_displays_its_place() {
    let error = mir_parser::parse("\ndefine i8 @f() { ret i8 %a } define i8 @g() { ret i8 %b }");
    let shown = error.unwrap_err().to_string();
    assert!(shown.starts_with("2:25: ") && shown.ends_with(" (and 1 more)"), "{shown}");
}

/// What `-why` would say of a pass that holds a setting and refuses in its own words.
fn story(options: &Options) -> String {
    let limit = 7;
    let pass = Pass::from_closure("shy", "does nothing", move |function, cx| {
        let (first, _) = function.all_insts().next().unwrap();
        cx.remark(function, first, Refusal::Other { text: format!("it is below {limit}") });
        false
    });
    let (source, module) = (Source::new("f.ir", MODULE), module());
    let (program, mut function) = (Program::new(&module), module.function("f").unwrap().clone());
    let explainer = Explainer::new(&source, &program, options);
    let mut recorder = explainer.recorder(&function, Detail::Remarks, None);
    let pipeline = Pipeline::parse_with("shy", &[pass]).unwrap();
    pipeline.run(&mut function, options, &mut recorder).unwrap();
    recorder.finish().render_remarks(&source, Colour::Off)
}

#[test]
fn a_closure_is_a_pass_with_reasons_of_its_own() {
    let mut options = Options::default();
    options.remarks = true;
    assert!(story(&options).contains("%m is left alone: it is below 7"));
}

#[test]
fn a_history_without_remarks_makes_up_no_reason() {
    assert!(story(&Options::default()).contains("only under `Options::remarks`"));
}

#[test]
fn the_verifier_refuses_a_width_that_could_not_be_read_back() {
    let error = built(|build, n| {
        build.cast(mir_ir::CastOp::ZExt, n, Type::Int(Type::MAX_WIDTH + 1), "vast");
    });
    assert!(error.unwrap_err().contains("from 1 to 65536 bits, and not 65537"));
}

#[test]
fn the_verifier_stops_when_it_has_enough_errors() {
    let phis = String::from_iter((0..200).map(|n| format!("%p{n} = phi i8 [ 0, %b0 ]\n")));
    let sources = String::from_iter((0..200).map(|n| format!("b{n}: br label %join\n")));
    let text = format!("define void @f() {{ {sources} join: {phis} ret void }}");
    let module = mir_parser::parse(&text).unwrap();
    assert_eq!(mir_ssa::verify(module.functions().next().unwrap()).len(), 100);
}

#[test]
fn a_built_call_means_what_it_would_when_read() {
    built(|build, n| {
        let (context, yes) = (build.function().context().clone(), build.int(1, 1));
        let mut call =
            |name, arguments| build.call(context.find_global(name).unwrap(), arguments, "");
        let (pair, condition) = ([n, n], [yes]);
        let [dice, most, assume] =
            [call("dice", &[]), call("llvm.umax.i8", &pair), call("llvm.assume", &condition)];
        let function = build.function();
        assert!(matches!(function.inst(most), Some(Inst::Intrinsic(Intrinsic::UMax, ..))));
        assert_eq!(function.inst(assume).unwrap().builtin(), Some(Builtin::Assume));
        // Its text still says what it said, so the promise must stay too.
        function.drop_annotations(dice);
        assert_eq!(function.promises(dice).ranges.len(), 1);
    })
    .unwrap();
}

#[test]
fn inbounds_alone_is_printed() {
    let text = built(|build, n| {
        let base = build.function().add_parameter(Type::PTR, "p");
        build.gep(Type::Int(8), Flags::INBOUNDS, base, n, "at");
    });
    assert!(text.unwrap().contains("getelementptr inbounds i8"));
}

#[test]
fn moving_blocks_keeps_the_list_and_the_names() {
    let mut function = module().function("f").unwrap().clone();
    let first = function.add_block("twin");
    function.remove_block(first);
    let second = function.add_block("twin");
    function.move_block_before(first, None);
    function.move_block_before(second, Some(second));
    let names = Vec::from_iter(function.blocks().take(4).map(|block| function.block_name(block)));
    assert_eq!(names, ["", "twin", "twin1"]);
}

#[test]
#[should_panic = "only an instruction can be placed"]
fn a_parameter_has_no_place() {
    _ = built(|build, n| {
        let entry = build.function().entry();
        build.function().place(n, Place::End(entry));
    });
}

#[test]
fn the_verifier_refuses_what_would_not_be_read_back() {
    type Make = fn(&mut Function, Value, Value) -> (Inst, Type);
    let cases: [(Make, &str); 5] = [
        (|_, p, n| (Inst::Gep(Type::Void, [p, n][..].into()), Type::PTR), "what is indexed"),
        (|_, _, _| (Inst::Unreachable, Type::BOOL), "the result must be `void`"),
        (
            |_, p, _| {
                let mut access = Access::default();
                access.align = 3;
                (Inst::Load(p, access), Type::BOOL)
            },
            "a power of two",
        ),
        (
            |function, p, n| {
                let shape = Shape::Struct { fields: [Type::BOOL].into(), packed: false };
                let (ty, zero) = (
                    function.context().compound_type(shape),
                    function.int(mir_ir::Int::new(64, 0)),
                );
                (Inst::Gep(ty, [p, n, zero][..].into()), Type::PTR)
            },
            "an `i32` constant",
        ),
        (
            |function, _, _| {
                let ty =
                    function.context().compound_type(Shape::Array { len: 2, element: Type::BOOL });
                (Inst::ExtractValue(function.add_parameter(ty, "pair"), 2), Type::BOOL)
            },
            "has no member 2",
        ),
    ];
    for (make, expected) in cases {
        let error = built(|build, n| {
            let function = build.function();
            let pointer = function.add_parameter(Type::PTR, "p");
            let (inst, ty) = make(function, pointer, n);
            function.insert(Place::End(function.entry()), inst, ty, "");
        });
        assert!(error.unwrap_err().contains(expected), "{expected}");
    }
}

#[test]
#[should_panic = "have the types of the parameters"]
fn a_run_takes_no_argument_of_another_width() {
    let module = module();
    let input = mir_interp::Input::new([mir_ir::Int::new(32, 300).into()]);
    let program = Program::new(&module);
    program.load(module.function("f").unwrap()).run(&input, mir_interp::Options::with_fuel(10));
}

#[test]
#[should_panic = "a replacement keeps the type"]
fn a_value_is_not_replaced_by_one_of_another_type() {
    _ = built(|builder, parameter| {
        let mut replacements = mir_ir::Replacements::default();
        replacements.insert(parameter, builder.int(7, 0));
        builder.function().replace_uses(&mut replacements);
    });
}
