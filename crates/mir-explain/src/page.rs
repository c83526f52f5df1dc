//! The HTML report: one file that holds its data, its style and its script.
//!
//! Text from the input reaches the page only inside one block of JSON, and the script makes text
//! nodes of it. So a name cannot become markup.

use mir_ir::Function;
use mir_ssa::Flow;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::History;

/// A page shows functions of this many instructions in all, unless it shows just one.
const MAX_INSTRUCTIONS: usize = 3000;
/// No page shows a function that is larger than this.
const MAX_ALONE: usize = 20_000;

/// The names of as many `functions` as fit on a page. Those with loops come first.
pub fn choose_for_page<'f>(functions: &[&'f Function]) -> Vec<&'f str> {
    let mut room = if functions.len() == 1 { MAX_ALONE } else { MAX_INSTRUCTIONS };
    let mut functions = functions.to_vec();
    functions.sort_by_cached_key(|function| Flow::new(function).loops().len() == 0);
    functions.retain(|function| {
        room.checked_sub(function.all_insts().count()).inspect(|&left| room = left).is_some()
    });
    functions.into_iter().map(Function::name).collect()
}

/// The page for `histories` with [`Detail::Versions`](crate::Detail::Versions). It names the `file`,
/// and the functions that are `left_out`.
pub fn page(file: &str, histories: &[&History], left_out: &[&str]) -> String {
    // Most of what is known of a value outlasts a pass, so versions refer to one list.
    let (mut places, mut values) = (FxHashMap::<Value, usize>::default(), Vec::new());
    let function = |history: &&History| {
        let mut versions = Vec::from_iter(history.versions.iter().map(|version| json!(version)));
        let lists = versions.iter_mut().filter_map(|it| it["facts"]["values"].as_array_mut());
        for value in lists.flatten() {
            let place = places.entry(value.take()).or_insert_with_key(|new| {
                values.push(new.clone());
                values.len() - 1
            });
            *value = json!(place);
        }
        json!({ "name": history.function, "passes": history.steps, "versions": versions })
    };
    let functions: Vec<_> = histories.iter().map(function).collect();
    let data =
        json!({ "file": file, "functions": functions, "values": values, "left_out": left_out });
    format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        script = concat!(include_str!("page/draw.js"), include_str!("page/page.js")),
        // No `<` is left that could end the block.
        data = data.to_string().replace('<', "\\u003c"),
    )
}
