//! Measuring and splitting text in UTF-16 units, as Telegram's limits are safest read.

/// The longest message that Telegram takes.
pub(crate) const MESSAGE_LIMIT_UNITS: usize = 4096;

/// Begins a message that may have shown already.
pub(crate) const REPEAT_MARK: &str = "[possible repeat]\n";

pub(crate) fn units(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

/// As much as fits `limit` units, in whole code points.
pub(crate) fn prefix(text: &str, limit: usize) -> &str {
    let mut used = 0;
    let over = text.find(|it: char| {
        used += it.len_utf16();
        used > limit
    });
    &text[..over.unwrap_or(text.len())]
}

/// Splits between code points into pieces of at most `limit` units.
pub(crate) fn chunks(mut text: &str, limit: usize) -> Vec<&str> {
    let next = || {
        let piece;
        (piece, text) = text.split_at(prefix(text, limit).len());
        Some(piece).filter(|it| !it.is_empty())
    };
    std::iter::from_fn(next).collect()
}

/// On one line, and cut short with an ellipsis if it is over `limit` units.
pub(crate) fn excerpt(text: &str, limit: usize) -> String {
    let line = Vec::from_iter(cleaned(text).split_whitespace()).join(" ");
    match units(&line) > limit {
        true => format!("{}…", prefix(&line, limit.saturating_sub(1))),
        false => line,
    }
}

/// As Telegram stores it: control characters become spaces, and a few others go.
pub(crate) fn cleaned(text: &str) -> String {
    let clean = |character| match character {
        '\r' | '\u{2028}'..='\u{202e}' | '\u{30a}' | '\u{333}' | '\u{33f}' => None,
        '\0'..='\u{1f}' if character != '\n' => Some(' '),
        _ => Some(character),
    };
    text.chars().filter_map(clean).collect()
}

/// Whether nothing of it would show. Telegram refuses such a message.
pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(|character| {
        character.is_whitespace()
            || matches!(character, '\0'..='\u{1f}' | '\u{30a}' | '\u{333}' | '\u{33f}' | '\u{180e}'
                | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2800}' | '\u{feff}' | '\u{fffc}')
    })
}

pub(crate) fn truncated(text: &str, characters: usize) -> String {
    text.chars().take(characters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_surrogate_pair_is_never_split() {
        assert_eq!(chunks("ab😀c😀😀", 3), ["ab", "😀c", "😀", "😀"]);
        assert_eq!(chunks("abc", 3), ["abc"]);
        assert!(chunks("", 3).is_empty());
    }

    #[test]
    fn text_that_would_not_show_is_blank() {
        assert!(is_blank("\u{200b}\u{1b}\u{feff} \n") && !is_blank("\u{200b}."));
        assert_eq!(cleaned("a\u{1b}b\r\n\u{202e}c"), "a b\nc");
    }
}
