//! Cutting rendered text into messages: at a paragraph or around code, else at a line, else at a word.

use std::ops::Range;

use super::render::Shown;
use super::{Entity, Post, Style};
use crate::text::{prefix, units};

/// Together the parts are the whole text.
pub(super) fn parts(
    shown: &Shown,
    limit: usize,
    keeps_code_whole: bool,
) -> impl Iterator<Item = Post> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let room = start..start + prefix(&shown.text[start..], limit).len();
        let is_last = room.end == shown.text.len();
        let part = start..if is_last {
            room.end
        } else {
            shown.last_break(room, keeps_code_whole)
        };
        start = part.end;
        (!part.is_empty()).then(|| shown.post(part))
    })
}

impl Shown {
    fn styles_in(&self, part: Range<usize>) -> impl Iterator<Item = &(Range<usize>, Style)> {
        let styles = self.styles.iter();
        styles.filter(move |(it, _)| it.start < part.end && part.start < it.end && !it.is_empty())
    }

    /// A block of code that begins in `room` and runs past it is left for the next part.
    fn last_break(&self, room: Range<usize>, keeps_code_whole: bool) -> usize {
        let is_code = |style: &Style| matches!(style, Style::Pre { .. }) && keeps_code_whole;
        let styles = self.styles_in(room.clone());
        let blocks: Vec<_> = styles
            .filter(|(_, style)| is_code(style))
            .map(|(it, _)| it)
            .collect();
        let after = |gap: &'static str| {
            let gaps = self.text[room.clone()].match_indices(gap);
            gaps.map(move |(at, _)| room.start + at + gap.len())
        };
        let paragraphs = after("\n\n").filter(|at| !blocks.iter().any(|it| it.contains(at)));
        let edges = blocks.iter().flat_map(|it| [it.start, it.end]);
        let edges = edges.filter(|at| room.start < *at && *at <= room.end);
        (paragraphs.chain(edges).max())
            .or_else(|| after("\n").last())
            .or_else(|| after(" ").last())
            .unwrap_or(room.end)
    }

    fn post(&self, part: Range<usize>) -> Post {
        let entity = |(range, style): &(Range<usize>, Style)| {
            let (start, end) = (range.start.max(part.start), range.end.min(part.end));
            Entity {
                style: style.clone(),
                offset: units(&self.text[part.start..start]),
                length: units(&self.text[start..end]),
            }
        };
        Post {
            text: self.text[part.clone()].into(),
            entities: self.styles_in(part.clone()).map(entity).collect(),
            file: None,
        }
    }
}
