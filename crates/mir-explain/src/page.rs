//! The HTML report: one file that holds its data, its style and its script.
//!
//! Text from the input reaches the page only inside one block of JSON, and the script makes text
//! nodes of it. So a name cannot become markup.

use mir_ir::Function;
use mir_ssa::Flow;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::History;
use crate::history::{Step, Version};

/// A page shows functions of this many instructions in all, unless it shows just one.
const MAX_INSTRUCTIONS: usize = 3000;
/// No page shows a function that is larger than this.
const MAX_ALONE: usize = 20_000;

/// What the script reads. The large parts are text already, as trees of them take 25 times the room.
#[derive(Serialize)]
struct Data<'a> {
    file: &'a str,
    functions: Vec<Shown<'a>>,
    values: Vec<Box<RawValue>>,
    left_out: &'a [&'a str],
}

#[derive(Serialize)]
struct Shown<'a> {
    name: &'a str,
    passes: &'a [Step],
    versions: Vec<Box<RawValue>>,
}

fn text_of(item: &impl Serialize) -> Box<RawValue> {
    to_raw_value(item).expect("the keys of a report are strings")
}

/// The names of as many `functions` as fit on a page. Those with loops come first.
pub fn choose_for_page<'f>(functions: &[&'f Function]) -> Vec<&'f str> {
    let mut functions = functions.to_vec();
    functions.retain(|function| function.all_insts().count() <= MAX_ALONE);
    let has_loop = |function: &Function| Flow::new(function).loops().len() > 0;
    functions.sort_by_cached_key(|function| !has_loop(function));
    let (first, mut room) = (functions.first().copied(), MAX_INSTRUCTIONS);
    functions.retain(|function| {
        room.checked_sub(function.all_insts().count()).inspect(|&left| room = left).is_some()
    });
    // A large function is shown alone if nothing as interesting fits.
    if functions.first().copied().map(has_loop) < first.map(has_loop) {
        functions = Vec::from_iter(first);
    }
    functions.into_iter().map(Function::name).collect()
}

/// The page for `histories` with [`Detail::Versions`](crate::Detail::Versions). It names the `file`,
/// and the functions that are `left_out`.
pub fn page<'h>(file: &str, histories: &[&'h History], left_out: &[&str]) -> String {
    // Most of what is known of a value outlasts a pass, so versions refer to one list.
    let (mut places, mut values) = (FxHashMap::<String, usize>::default(), Vec::new());
    let mut version = |version: &Version| {
        let mut tree = json!(version);
        for value in tree["facts"]["values"].as_array_mut().into_iter().flatten() {
            let place = places.entry(value.to_string()).or_insert_with(|| {
                values.push(text_of(value));
                values.len() - 1
            });
            *value = json!(place);
        }
        text_of(&tree)
    };
    let shown = |history: &&'h History| Shown {
        name: &history.function,
        passes: &history.steps,
        versions: history.versions.iter().map(&mut version).collect(),
    };
    let functions = histories.iter().map(shown).collect();
    let data = text_of(&Data { file, functions, values, left_out });
    format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        script = concat!(include_str!("page/draw.js"), include_str!("page/page.js")),
        // No `<` is left that could end the block.
        data = data.get().replace('<', "\\u003c"),
    )
}
