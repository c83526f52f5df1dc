//! What holds of every explanation: it changes no output, fits a terminal, and is well formed.

use std::fs;

use mir_opt::{Status, Streams};
use serde_json::Value;

const QUESTIONS: [&str; 3] = ["-explain", "-why", "-print-changed"];

/// What the command writes to standard output and to standard error.
fn run(arguments: &[&str], is_terminal: bool) -> [String; 2] {
    let (mut input, mut output, mut errors) = (std::io::empty(), Vec::new(), Vec::new());
    let mut streams = Streams::new(&mut input, &mut output, &mut errors);
    streams.errors_is_terminal = is_terminal;
    let status = mir_opt::run(["mir-opt"].iter().chain(arguments), streams);
    let texts = [output, errors].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status, Status::Success, "{arguments:?}: {}", texts[1]);
    texts
}

/// The data of the page for `arguments`.
fn page_data(arguments: &[&str]) -> Value {
    let page = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    run(&[arguments, &[&format!("-html={}", page.display())]].concat(), false);
    let text = fs::read_to_string(page).unwrap();
    let (_, rest) = text.split_once(r#"type="application/json">"#).unwrap();
    // As in a browser, the first `<` might end the data.
    serde_json::from_str(rest.split('<').next().unwrap()).unwrap()
}

#[test]
fn asking_changes_no_output_and_fits_a_terminal() {
    let files = ["tests/explain", "tests/indvars"].map(|folder| fs::read_dir(folder).unwrap());
    for file in files.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let file = file.to_str().unwrap();
        let [ir, report] = run(&[&[file], &QUESTIONS[..]].concat(), false);
        assert_eq!(ir, run(&[file], false)[0], "{file}");
        assert_eq!(report.lines().find(|line| line.chars().count() > 100), None, "{file}");
        assert!(!report.contains('\x1b'), "{file}");

        let [same, json] = run(&[&[file, "-format=json"], &QUESTIONS[..]].concat(), false);
        assert_eq!(same, ir, "{file}");
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["version"], 1, "{file}");
    }
}

#[test]
fn a_terminal_gets_colour_unless_that_is_forbidden() {
    let [_, report] = run(&["tests/explain/why.ir", "-explain"], true);
    let is_allowed = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    assert_eq!(report.contains('\x1b'), is_allowed);
}

#[test]
fn a_name_cannot_end_the_data_of_the_page() {
    let data = page_data(&["tests/explain/page.ir", "-func=markup"]);
    assert!(data.to_string().contains("</script><!--"));
}

#[test]
fn each_changed_line_goes_back_to_its_decision() {
    let data = page_data(&["tests/explain/page.ir", "-func=fill", "-passes=indvars"]);
    let pass = data["functions"][0]["passes"].as_array().unwrap().last().unwrap();
    let reason = |change: &str, text: &str| {
        let is_it =
            |row: &&Value| row["change"] == change && row["text"].as_str().unwrap().contains(text);
        let row = pass["diff"].as_array().unwrap().iter().find(is_it).unwrap();
        &pass["remarks"][row["remark"].as_u64().unwrap() as usize]["kind"]
    };
    assert_eq!(reason("removed", "sext"), "widened");
    assert_eq!(reason("added", "phi i64"), "widened");
    assert_eq!(reason("added", "icmp ne"), "plain-test");
    assert_eq!(reason("added", "%count"), "exit-value");
}

#[test]
fn a_page_names_what_it_leaves_out() {
    let body = "store volatile i8 0, ptr %p\n".repeat(2000);
    let function = |name| format!("define void @{name}(ptr %p) {{ {body} ret void }}\n");
    let module = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&module, function("first") + &function("second")).unwrap();
    let module = module.to_str().unwrap();

    assert_eq!(page_data(&[module])["left_out"], serde_json::json!(["second"]));
    assert_eq!(page_data(&[module, "-func=second"])["functions"][0]["name"], "second");

    let large =
        format!("define void @large(ptr %p) {{ br label %top top: {body} {body} br label %top }}");
    fs::write(module, function("first") + &large).unwrap();
    assert_eq!(page_data(&[module])["left_out"], serde_json::json!(["first"]));
}

#[test]
fn the_search_for_flags_says_when_it_gives_up_and_spends_nothing_on_other_loops() {
    const LOOPS: usize = 150;
    let mut text = "define void @f(i1 %again) {\nentry:\n  br label %loop0\n".to_owned();
    for (n, next) in (0..LOOPS).zip(1..) {
        let before = if n == 0 { "entry".into() } else { format!("after{}", n - 1) };
        text += &format!(
            "loop{n}:
               %i{n} = phi i8 [ 0, %{before} ], [ %next{n}, %body{n} ]
               %more{n} = icmp ne i8 %i{n}, 10
               br i1 %more{n}, label %body{n}, label %after{n}
             body{n}:
               %next{n} = add nsw i8 %i{n}, 3
               br i1 %again, label %loop{n}, label %after{n}
             after{n}:
               br label %loop{next}\n"
        );
    }
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&file, format!("{text}loop{LOOPS}:\n  ret void\n}}\n")).unwrap();
    let ask = |question| run(&[file.to_str().unwrap(), question], false)[1].clone();

    let all = ask("-explain");
    let [named, cut_off] = ["rests on the `nsw`", "was cut off"].map(|it| all.matches(it).count());
    assert!(named > 8 && cut_off > 0);
    assert_eq!(named + cut_off, LOOPS);
    assert!(ask("-explain=%loop149").contains("rests on the `nsw` in `%next149"));
}
