//! Input at a limit is read, and input past it is refused by name.

use mir_ir::GlobalKind;
use mir_parser::{Colour, Level, MAX_ERRORS, MAX_INT_WIDTH, MAX_NESTING, Source, parse};

fn refusal(text: &str) -> String {
    parse(text).map(drop).unwrap_err()[0].message.clone()
}

fn nest(open: &str, core: &str, close: &str, depth: u32) -> String {
    open.repeat(depth as usize) + core + &close.repeat(depth as usize)
}

#[test]
fn nesting() {
    let shapes: [fn(u32) -> String; 4] = [
        |depth| format!("@g = external global {}", nest("[1 x ", "i8", "]", depth)),
        |depth| format!("@g = global ptr {}", nest("bitcast (ptr ", "@g", " to ptr)", depth)),
        |depth| format!("!0 = {}", nest("!{", "", "}", depth)),
        |depth| {
            (0..depth).map(|n| format!("%{n} = type {{ %{} }}\n", n + 1)).collect::<String>()
                + &format!("%{depth} = type i8")
        },
    ];
    for shape in shapes {
        parse(&shape(MAX_NESTING)).unwrap();
        for depth in [MAX_NESTING + 1, 20_000] {
            assert_eq!(refusal(&shape(depth)), "this is nested deeper than the limit of 256");
        }
    }
}

#[test]
fn names_for_types_cannot_blow_up() {
    let doubling = |n| format!("%{} = type [1 x {{ %{n}, %{n} }}]\n", n + 1);
    let text = String::from("%0 = type i8\n") + &(0..60).map(doubling).collect::<String>();
    assert!(refusal(&text).contains("limit of 4096 bytes"));
}

#[test]
fn a_name_for_a_type_is_refused_before_it_is_spelled_out() {
    let row = |member, count| format!("type [1 x {{ {} }}]\n", vec![member; count].join(","));
    let text = format!("%row = {}%table = {}", row("i8", 1000), row("%row", 20_000));
    let memory = allocation_counter::measure(|| assert!(refusal(&text).contains("4096 bytes")));
    assert!(memory.bytes_max < 20 << 20);
}

#[test]
fn void_has_no_other_name() {
    assert!(refusal("%nothing = type void").contains("only a function's result"));
}

#[test]
fn a_nested_type_is_spelled_whole_and_by_its_names() {
    let text = "%pair = type { i8, i8 }\n\n@g = external global [2 x [3 x { %pair, <4 x i8> }]]";
    let module = parse(text).unwrap();
    let context = module.context();
    let GlobalKind::Variable(variable) = &context.globals().next().unwrap().1.kind else {
        panic!()
    };
    assert_eq!(context.type_name(variable.ty), "[2 x [3 x { %pair, <4 x i8> }]]");
}

#[test]
fn long_flat_input_needs_no_stack() {
    parse(&format!("@g = external global i8{}", "*".repeat(200_000))).unwrap();
    parse(&"; a comment\n".repeat(200_000)).unwrap();
}

#[test]
fn a_body_that_is_cut_short_could_go_on_in_any_way() {
    assert!(refusal("define void @f() { ret void").contains("expected `,`, `}` or an instruction"));
}

#[test]
fn a_stray_character_of_several_bytes_is_one_token() {
    assert_eq!(refusal("@g = global i8 0\tö"), "unexpected character `ö`");
}

#[test]
fn integers() {
    let widest = format!("@g = global i{MAX_INT_WIDTH} {}", "9".repeat(19_700));
    assert_eq!(parse(&widest).unwrap().to_string().trim_end(), widest);
    assert!(
        refusal(&format!("@g = global i8 {}", "9".repeat(1 << 20))).contains("limit of 65536 bits")
    );
    assert!(refusal("@g = external global [99999999999999999999 x i8]").contains("out of range"));
}

#[test]
fn only_the_first_errors_are_reported() {
    let line = |n| format!("define i8 @f{n}() {{ ret i8 %missing{} }}\n", "g".repeat(n));
    let errors = parse(&(0..500).map(line).collect::<String>()).map(drop).unwrap_err();
    assert_eq!(errors.len(), MAX_ERRORS);
    assert!(
        errors.iter().enumerate().all(|(n, error)| error.message.starts_with(&format!("`@f{n}`")))
    );
}

#[test]
fn a_long_line_is_drawn_in_a_hundred_columns() {
    for length in [60, 90, 150, 5000] {
        let text = format!("define void @f() {{\n  ret {{ i8{} }} poison\n}}", " ".repeat(length));
        let error = parse(&text).map(drop).unwrap_err()[0].clone();
        let drawn = Source::new("a.ll", &text).render(&error, Level::Error, Colour::Off);
        assert!(drawn.lines().all(|line| line.len() <= 100), "{drawn}");
    }
}

#[test]
fn a_raw_control_byte_in_a_string_is_not_taken_for_an_operand() {
    let text = "define void @f() { call void asm \"\0\", \"\"() \"\u{1}\" ret void }";
    assert!(parse(text).unwrap().to_string().contains(r#"call void asm "\00", ""() "\01""#));
}

#[test]
fn a_native_width_is_no_wider_than_an_integer() {
    assert!(refusal("target datalayout = \"n8:65537\"").contains("`n8:65537` is not a valid part"));
}

#[test]
fn a_slip_is_named_however_long_its_function() {
    let lines = "  store i8 0, ptr %p\n".repeat(5000);
    let text = format!("define void @f(ptr %p) {{\n{lines}  store i8 0, %p\n  ret void\n}}");
    assert_eq!(refusal(&text), "expected a type before `%p`");
}

#[test]
fn an_error_far_along_a_line_is_drawn_without_reading_all_of_it() {
    let padding = "/* é */ ".repeat(100_000);
    let text = format!("\n{padding}@g = global i8 @nowhere{padding}");
    let (source, errors) = (Source::new("long.ll", &text), parse(&text).map(drop).unwrap_err());
    let draw = || source.render(&errors[0], Level::Error, Colour::Off);
    assert!(draw().contains("--> long.ll:2:800016\n"), "{}", draw());
    assert!(allocation_counter::measure(|| _ = draw()).bytes_total < 100_000);
}

#[test]
fn a_huge_type_is_shortened_in_a_message() {
    let huge = vec!["i8"; 10_000].join(", ");
    let message = refusal(&format!("define {{ {huge} }} @f() {{ ret void }}"));
    assert!(message.len() < 2000 && message.ends_with("i8 }`, found `void`"), "{message}");
}

#[test]
fn a_second_mark_on_a_long_line_becomes_a_note() {
    let text = format!("@g = global i8 0{}@g = global i8 1", " ".repeat(5000));
    let error = &parse(&text).map(drop).unwrap_err()[0];
    let drawn = Source::new("long.ll", &text).render(error, Level::Error, Colour::Off);
    assert!(drawn.len() < 1000 && drawn.contains("note: line 1, column 1: "), "{drawn}");
}
