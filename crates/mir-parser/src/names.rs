//! Names: one spelling for each, tables of numbered things, and guesses at mistyped ones.

use std::borrow::Cow;

use mir_ir::respell;

/// A name without its sigil, in quotes only if it needs them: `"a"` and `"\61"` are both `a`.
#[inline]
pub(crate) fn canonical(written: &str) -> Cow<'_, str> {
    if written.starts_with('"') { requote(written).into() } else { written.into() }
}

/// What stands between the quotes of a string, in its one spelling.
pub(crate) fn unquoted(written: &str) -> Cow<'_, str> {
    respell(&written[1..written.len() - 1])
}

fn requote(written: &str) -> String {
    let name = unquoted(written);
    if is_bare(&name) { name.into() } else { format!("\"{name}\"") }
}

/// The digits that tell attribute groups apart: `#01` is `#1`.
pub(crate) fn group_number(written: &str) -> &str {
    written.trim_start_matches(['#', '0'])
}

/// Whether `name` can be written without quotes or escapes.
pub(crate) fn is_bare(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-$._".contains(&byte);
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.bytes().all(is_plain)
}

/// Things that are known by numbers, which mostly count up from zero but may skip.
#[derive(Debug)]
pub(crate) struct Numbered<T>(pub Vec<(u32, T)>);

impl<T: Copy> Numbered<T> {
    /// The entries must be sorted.
    #[inline]
    pub(crate) fn get(&self, number: u32) -> Option<T> {
        match self.0.get(number as usize) {
            Some(&(found, thing)) if found == number => Some(thing),
            _ => Some(self.0[self.0.binary_search_by_key(&number, |entry| entry.0).ok()?].1),
        }
    }
}

/// The candidate that `word` is most likely a slip for, if any is near enough.
///
/// ```
/// assert_eq!(mir_parser::closest("nws", ["nuw", "nsw"]), Some("nsw"));
/// assert_eq!(mir_parser::closest("exact", ["nuw", "nsw"]), None);
/// ```
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest(word, candidates).first().copied()
}

/// All the candidates that are nearest to `word`, if near enough, in the order of the alphabet.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Vec<&'a str> {
    // Comparing takes time for each pair of characters, and nobody types a longer word by hand.
    const LONGEST: usize = 80;
    let limit = (word.len() / 3).clamp(1, 3);
    let near =
        |candidate: &&str| word.len() <= LONGEST && candidate.len().abs_diff(word.len()) <= limit;
    // Generated names share a long start, which needs no comparing.
    let distance = |other: &str| {
        let shared = word.chars().zip(other.chars()).take_while(|(a, b)| a == b);
        let start: usize = shared.map(|(letter, _)| letter.len_utf8()).sum();
        strsim::osa_distance(&word[start..], &other[start..])
    };
    let scored = candidates.into_iter().filter(near).map(|near| (distance(near), near));
    let mut scored =
        Vec::from_iter(scored.filter(|&(distance, _)| distance <= limit && distance < word.len()));
    scored.sort_unstable();
    scored.dedup();
    scored.iter().take_while(|(distance, _)| *distance == scored[0].0).map(|it| it.1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_one_spelling() {
        for (written, name) in [
            ("a.b", "a.b"),
            (r#""\61.b""#, "a.b"),
            (r#""1""#, r#""1""#),
            (r#""\C3\A9 \e9""#, r#""é \E9""#),
            (r#""\\ \x""#, r#""\5C \5Cx""#),
        ] {
            assert_eq!(canonical(written), name);
        }
    }
}
