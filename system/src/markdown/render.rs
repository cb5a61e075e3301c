//! Markdown to text and styles. It only ever deletes markers, so all else stays as it was written.
//!
//! Agents also write globs, sums and identifiers that CommonMark would take for emphasis. Those,
//! escapes, HTML, and links that Telegram would refuse are left alone.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::Style;
use crate::text::is_blank;

/// Telegram drops the entities past this many in a message, and a link's address would go with one.
const MOST_STYLES_BEFORE_A_LINK: usize = 90;
/// It refuses a message whose entities are too long. Later links stay as they were written.
const ADDRESS_BYTES: usize = 4000;

/// Ranges count bytes.
pub(super) struct Shown {
    pub text: String,
    pub styles: Vec<(Range<usize>, Style)>,
}

struct Marking<'a> {
    source: &'a str,
    markers: Vec<Range<usize>>,
    styles: Vec<(Range<usize>, Style)>,
}

pub(super) fn render(source: &str) -> Shown {
    let mut marking = Marking {
        source,
        markers: Vec::new(),
        styles: Vec::new(),
    };
    let mut address_bytes = 0;
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES;
    let mut events = Parser::new_ext(source, options).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let mut until = |end| {
            let inner = events
                .by_ref()
                .take_while(|(event, _)| *event != Event::End(end));
            inner.map(|(_, range)| range).collect::<Vec<_>>()
        };
        match event {
            Event::Start(Tag::Strong) => marking.emphasis(range, &["**"], Style::Bold),
            Event::Start(Tag::Emphasis) => marking.emphasis(range, &["*", "_"], Style::Italic),
            Event::Start(Tag::Strikethrough) => {
                marking.emphasis(range, &["~~"], Style::Strikethrough)
            }
            Event::Code(_) => {
                let ticks = source[range.clone()]
                    .bytes()
                    .take_while(|it| *it == b'`')
                    .count();
                marking.enclose(range, ticks, ticks, Style::Code);
            }
            Event::Start(Tag::Heading { .. }) => marking.heading(range),
            Event::Start(Tag::Link {
                link_type: LinkType::Inline,
                dest_url,
                ..
            }) => {
                let target = format!("]({dest_url})");
                let text = &source[range.clone()];
                address_bytes += dest_url.len();
                let has_room = address_bytes <= ADDRESS_BYTES
                    && marking.styles.len() < MOST_STYLES_BEFORE_A_LINK;
                if has_room
                    && is_public(&dest_url)
                    && text
                        .strip_suffix(&target)
                        .is_some_and(|it| !is_blank(&it[1..]))
                {
                    let url = dest_url.into_string();
                    marking.enclose(range, 1, target.len(), Style::TextLink { url });
                }
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                marking.code_block(range, &until(TagEnd::CodeBlock), info.trim());
            }
            // In a fixed font, its columns line up as they were written.
            Event::Start(Tag::Table(_)) => {
                until(TagEnd::Table);
                let end = range.start + source[range.clone()].trim_end().len();
                let language = String::new();
                marking
                    .styles
                    .push((range.start..end, Style::Pre { language }));
            }
            _ => {}
        }
    }
    marking.finish()
}

/// Telegram refuses the whole message for a link to a host such as `localhost`.
fn is_public(url: &str) -> bool {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
    let host = rest
        .and_then(|it| it.split(['/', '?', '#']).next())
        .unwrap_or_default();
    let is_label = |it: &str| {
        !it.is_empty()
            && it
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'-')
    };
    url.bytes().all(|it| it.is_ascii_graphic())
        && host.split('.').all(is_label)
        && host
            .rsplit_once('.')
            .is_some_and(|(_, top)| top.bytes().all(|it| it.is_ascii_alphabetic()))
}

impl Marking<'_> {
    fn enclose(&mut self, range: Range<usize>, opening: usize, closing: usize, style: Style) {
        let inner = range.start + opening..range.end - closing;
        self.markers
            .extend([range.start..inner.start, inner.end..range.end]);
        self.styles.push((inner, style));
    }

    fn emphasis(&mut self, range: Range<usize>, markers: &[&str], style: Style) {
        let (before, after) = (&self.source[..range.start], &self.source[range.end..]);
        let text = &self.source[range.clone()];
        let in_a_word = before
            .ends_with(|it: char| it.is_ascii_alphanumeric() || "/.\\".contains(it))
            || after.starts_with(|it: char| it.is_ascii_alphanumeric());
        let marker = markers
            .iter()
            .find(|it| text.starts_with(**it) && text.ends_with(**it));
        if let Some(marker) =
            marker.filter(|it| !in_a_word && !text[it.len()..].starts_with(['/', '.']))
        {
            self.enclose(range, marker.len(), marker.len(), style);
        }
    }

    fn heading(&mut self, range: Range<usize>) {
        let line = self.source[range.clone()].trim_end();
        let title = line.trim_start_matches('#');
        if title.len() < line.len() && title.starts_with(' ') && !line.contains(['\n', '\r']) {
            let opening = line.len() - title.trim_start().len();
            self.enclose(
                range.start..range.start + line.len(),
                opening,
                0,
                Style::Bold,
            );
        }
    }

    /// Whatever lies between its `lines` is a fence, or the indentation of a list around it.
    fn code_block(&mut self, range: Range<usize>, lines: &[Range<usize>], language: &str) {
        let source = self.source;
        let has_words = lines.iter().any(|it| !is_blank(&source[it.clone()]));
        // Words after the language would be lost.
        let Some((first, last)) = (lines.first().zip(lines.last()))
            .filter(|_| has_words && !language.contains(char::is_whitespace))
        else {
            return;
        };
        let indented = source[..range.start].trim_end_matches(' ');
        let start = if indented.ends_with('\n') {
            indented.len()
        } else {
            range.start
        };
        let closed = last.end < range.end && source[..last.end].ends_with('\n');
        let end = last.end - usize::from(closed);
        self.markers
            .extend(lines.windows(2).map(|it| it[0].end..it[1].start));
        let language = language.into();
        self.enclose(
            start..range.end,
            first.start - start,
            range.end - end,
            Style::Pre { language },
        );
    }

    fn finish(mut self) -> Shown {
        self.markers.retain(|it| !it.is_empty());
        self.markers.sort_by_key(|it| it.start);
        // For each marker: where it begins, and how much of the text lies before it.
        let (mut text, mut kept_from, mut steps) = (String::new(), 0, vec![(0..0, 0)]);
        for marker in self.markers {
            text.push_str(&self.source[kept_from..marker.start.max(kept_from)]);
            kept_from = kept_from.max(marker.end);
            steps.push((marker.start..kept_from, text.len()));
        }
        text.push_str(&self.source[kept_from..]);
        if is_blank(&text) {
            return Shown {
                text: self.source.into(),
                styles: Vec::new(),
            };
        }
        let moved = |at: usize| {
            let (marker, before) = &steps[steps.partition_point(|(it, _)| it.start <= at) - 1];
            before + at.saturating_sub(marker.end)
        };
        let styles = self.styles.into_iter();
        let styles = styles.map(|(range, style)| (moved(range.start)..moved(range.end), style));
        Shown {
            styles: styles.collect(),
            text,
        }
    }
}
