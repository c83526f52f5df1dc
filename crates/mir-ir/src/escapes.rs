//! What stands between the quotes of a name or a string.
//!
//! `"a b"` and `"a\20b"` are the same three bytes, and so the same name. Names are compared as text,
//! so each is first given the one spelling of its bytes.

use std::borrow::Cow;
use std::fmt::Write;

/// The bytes that `text` stands for.
pub fn unescape(text: &str) -> Vec<u8> {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::with_capacity(text.len()));
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let [first, ..] = *rest {
        let (byte, length) = match *rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                (high << 4 | low, 3)
            }
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}

/// The spelling of the same bytes that escapes only what it must.
pub fn respell(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(needs_escape) {
        return text.into();
    }
    let mut spelling = String::new();
    for chunk in unescape(text).utf8_chunks() {
        for character in chunk.valid().chars() {
            match u8::try_from(character) {
                Ok(byte) if needs_escape(byte) => _ = write!(spelling, "\\{byte:02X}"),
                _ => spelling.push(character),
            }
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(spelling, "\\{byte:02X}"));
    }
    spelling.into()
}

fn needs_escape(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\') || byte.is_ascii_control()
}
