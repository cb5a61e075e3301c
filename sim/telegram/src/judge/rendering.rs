//! How a reply may look once its Markdown is rendered: markers may go, and nothing else may change.

use std::ops::Range;

const FENCE: &str = "```";
/// A block of code up to this long fits one message with room to spare.
const SHORT_BLOCK_BYTES: usize = 4000;

/// What follows the marker or the white space that `text` begins with.
fn past_marker(text: &str) -> Option<&str> {
    let line = text.split_inclusive('\n').next()?;
    if line.starts_with(FENCE) && !line.trim_start_matches('`').contains('`') {
        return Some(&text[line.len()..]);
    }
    let target = text.strip_prefix("](").and_then(|it| it.split_once(')'));
    target
        .map(|(_, rest)| rest)
        .or_else(|| text.strip_prefix(|it: char| "*_~`#[".contains(it) || it == ' '))
}

/// Where the next thing that must show begins.
pub(super) fn next_word(source: &str, from: usize) -> usize {
    let mut rest = source[from..].trim_start();
    while let Some(more) = past_marker(rest) {
        rest = more.trim_start();
    }
    source.len() - rest.len()
}

/// The first stretch of `source`, at `from` or later, that can show as `shown`.
pub(super) fn find(source: &str, from: usize, shown: &str) -> Option<Range<usize>> {
    if let Some(at) = source[from..].find(shown) {
        return Some(from + at..from + at + shown.len());
    }
    let ending = |start: usize| {
        let mut rest = &source[start..];
        for next in shown.chars() {
            while !rest.starts_with(next) {
                rest = past_marker(rest)?;
            }
            rest = &rest[next.len_utf8()..];
        }
        Some(start..source.len() - rest.len())
    };
    let first = shown
        .chars()
        .next()
        .filter(|_| source.contains(['*', '_', '~', '`', '#', '[']))?;
    source[from..]
        .match_indices(first)
        .find_map(|(at, _)| ending(from + at))
}

/// What is wrong with the way that a stretch of `source` shows by itself.
pub(super) fn flaw(source: &str, part: &Range<usize>, shown: &str) -> Option<&'static str> {
    let fences: Vec<_> = source
        .match_indices(&format!("\n{FENCE}"))
        .map(|(at, _)| at)
        .collect();
    let mut blocks = fences.chunks_exact(2);
    let in_a_word = source[..part.end].ends_with(char::is_alphanumeric)
        && source[part.end..].starts_with(char::is_alphanumeric);
    if fences.len() > 1 && shown.lines().any(|it| it.starts_with(FENCE)) {
        Some("shows the fence of a block of code")
    } else if blocks.any(|it| {
        it[1] - it[0] <= SHORT_BLOCK_BYTES
            && it[0] < part.end
            && next_word(source, part.end) < it[1]
    }) {
        Some("ends inside a block of code that would fit one message")
    } else {
        (in_a_word && shown.contains([' ', '\n'])).then_some("ends in the middle of a word")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "## Plan\nSee **[this](https://a.org)**:\n```sh\nls *\n\npwd\n```\nDone";

    #[test]
    fn markers_may_go_and_words_may_not() {
        let whole = find(SOURCE, 0, "Plan\nSee this:\nls *\n\npwd\nDone");
        assert_eq!(whole, Some(next_word(SOURCE, 0)..SOURCE.len()));
        assert_eq!(find(SOURCE, 0, "Plan\nthis"), None);
        assert_eq!(find("a b", 0, "ab"), None);
    }

    #[test]
    fn a_part_may_not_cut_code_or_a_word_or_show_a_fence() {
        let flawed = |shown| flaw(SOURCE, &find(SOURCE, 0, shown).unwrap(), shown).is_some();
        assert!(flawed("this:\nls *") && flawed("Plan\nSe") && flawed("pwd\n```"));
        assert!(!flawed("See this:") && !flawed("ls *\n\npwd"));
    }
}
