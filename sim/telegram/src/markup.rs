//! Turns text under a `parse_mode` into plain text and entities.
//!
//! It knows the common styles, code and links: enough to reject markup that a client forgot to
//! escape. Custom emoji, Markdown quotations and code languages are not recognised.

use serde_json::{Value, json};

use super::Params;
use super::response::Failure;

const MAX_RAW_BYTES: usize = 32_768;
const MAX_SCALARS: usize = 4_096;
const V2_RESERVED: &str = "_*[]()~`>#+-=|{}.!";

/// Plain text, and its entities in the Bot API's shape.
#[derive(Default)]
pub(super) struct Formatted {
    pub text: String,
    pub entities: Vec<Value>,
    /// The length of `text` in UTF-16 units, which entities count in.
    units: usize,
}

/// A style that has begun and not ended.
struct Open<'a> {
    marker: &'a str,
    kind: &'static str,
    url: Option<&'a str>,
    start: usize,
    byte: usize,
}

/// A call's `text` or `caption`, under its `parse_mode` or else with the entities that it gives.
/// `overlong` is the description for too much text, which differs from method to method.
pub(super) fn of(params: &Params, field: &str, overlong: &str) -> Result<Formatted, Failure> {
    let (raw, mode) = (params.text(field), params.text("parse_mode"));
    let mut formatted = parse(raw, mode, overlong)?;
    let given = params.text(if field == "text" {
        "entities"
    } else {
        "caption_entities"
    });
    if let Some((raw, given)) = raw.zip(given).filter(|_| mode.is_none()) {
        let given: Vec<Value> = serde_json::from_str(given)
            .map_err(|_| Failure::bad("can't parse entities JSON object"))?;
        for entity in given {
            formatted.entities.extend(fitted(entity, raw)?);
        }
    }
    Ok(formatted)
}

/// An entity as it stands once its text has been cleaned and trimmed, if anything is left of it.
fn fitted(mut entity: Value, raw: &str) -> Result<Option<Value>, Failure> {
    let bad = |cause: &str| Failure::bad(format_args!("can't parse entities: {cause}"));
    let number = |name| entity[name].as_u64().map(|it| it as usize);
    let (offset, length) = number("offset")
        .zip(number("length"))
        .filter(|_| entity["type"].is_string())
        .ok_or_else(|| bad("an entity needs a type, an offset and a length"))?;
    let (all, units) = (Vec::from_iter(raw.encode_utf16()), |text: &str| {
        text.encode_utf16().count()
    });
    let whole = units(cleaned(raw).trim());
    let moved = |at: usize| -> Result<usize, Failure> {
        let before = all
            .get(..at)
            .ok_or_else(|| bad("an entity ends after the end of the text"))?;
        let before =
            String::from_utf16(before).map_err(|_| bad("an entity splits a UTF-16 symbol"))?;
        Ok(units(cleaned(&before).trim_start()).min(whole))
    };
    let (start, end): (usize, usize) = (moved(offset)?, moved(offset.saturating_add(length))?);
    (entity["offset"], entity["length"]) = (start.into(), (end - start).into());
    Ok((start < end).then_some(entity))
}

fn parse(raw: Option<&str>, mode: Option<&str>, overlong: &str) -> Result<Formatted, Failure> {
    let raw = raw.ok_or_else(|| Failure::bad("message text is empty"))?;
    if raw.len() > MAX_RAW_BYTES {
        return Err(Failure::bad("text is too long"));
    }
    let raw = cleaned(raw);
    let parsed = match mode.map(str::to_ascii_lowercase).as_deref() {
        None => Ok(Formatted {
            text: raw.trim().to_owned(),
            ..Formatted::default()
        }),
        Some("html") => html(raw.trim()),
        Some("markdown") => markdown(raw.trim(), false),
        Some("markdownv2") => markdown(raw.trim(), true),
        Some(_) => return Err(Failure::bad("unsupported parse_mode")),
    };
    let mut formatted =
        parsed.map_err(|e| Failure::bad(format_args!("can't parse entities: {e}")))?;
    formatted
        .entities
        .sort_by_key(|entity| entity["offset"].as_u64());
    if is_empty(&formatted.text) {
        Err(Failure::bad("text must be non-empty"))
    } else if formatted.text.chars().count() > MAX_SCALARS {
        Err(Failure::bad(overlong))
    } else {
        Ok(formatted)
    }
}

/// The server turns control characters into spaces, and drops those that upset the layout.
pub(super) fn cleaned(text: &str) -> String {
    const DROPPED: &str =
        "\r\u{2028}\u{2029}\u{202a}\u{202b}\u{202c}\u{202d}\u{202e}\u{30a}\u{333}\u{33f}";
    let kept = text.chars().filter(|c| !DROPPED.contains(*c));
    kept.map(|c| if c < ' ' && c != '\n' { ' ' } else { c })
        .collect()
}

/// Whether it holds only white space and characters that take no room.
pub(super) fn is_empty(text: &str) -> bool {
    const UNSEEN: &str = "\u{180e}\u{200b}\u{200c}\u{200d}\u{200e}\u{200f}\u{2800}\u{feff}\u{fffc}";
    text.chars()
        .all(|c| c.is_whitespace() || UNSEEN.contains(c))
}

impl Formatted {
    fn push(&mut self, c: char) {
        self.text.push(c);
        self.units += c.len_utf16();
    }

    fn close(&mut self, open: Open) {
        let length = self.units - open.start;
        let mut entity = json!({"type": open.kind, "offset": open.start, "length": length});
        match open.url {
            Some(url) => entity["url"] = url.into(),
            None if open.kind == "text_link" => return,
            None => {}
        }
        if length > 0 {
            self.entities.push(entity);
        }
    }
}

fn html(raw: &str) -> Result<Formatted, String> {
    let (mut out, mut stack, mut byte) = (Formatted::default(), Vec::<Open>::new(), 0);
    while let Some(c) = raw[byte..].chars().next() {
        let rest = &raw[byte..];
        if c != '<' {
            let (c, length) = character_reference(rest).unwrap_or((c, c.len_utf8()));
            out.push(c);
            byte += length;
            continue;
        }
        let end = rest
            .find('>')
            .ok_or(format!("Unclosed start tag at byte offset {byte}"))?;
        let tag = &rest[1..end];
        if let Some(name) = tag.strip_prefix('/') {
            let open = stack
                .pop()
                .ok_or(format!("Unexpected end tag at byte offset {byte}"))?;
            if !open.marker.eq_ignore_ascii_case(name.trim()) {
                return Err(format!(
                    "Unmatched end tag at byte offset {byte}, expected \"</{}>\", found \"</{name}>\"",
                    open.marker
                ));
            }
            out.close(open);
        } else {
            let (name, attributes) = tag.split_once(char::is_whitespace).unwrap_or((tag, ""));
            let kind = tag_kind(name).ok_or(format!(
                "Unsupported start tag \"{name}\" at byte offset {byte}"
            ))?;
            let href = attributes.trim().strip_prefix("href=");
            let url = href.map(|url| url.trim_matches(['"', '\'']));
            stack.push(Open {
                marker: name,
                kind,
                url,
                start: out.units,
                byte,
            });
        }
        byte += end + 1;
    }
    match stack.pop() {
        Some(open) => Err(format!(
            "Can't find end tag corresponding to start tag \"{}\"",
            open.marker
        )),
        None => Ok(out),
    }
}

fn tag_kind(name: &str) -> Option<&'static str> {
    Some(match name.to_ascii_lowercase().as_str() {
        "b" | "strong" => "bold",
        "i" | "em" => "italic",
        "u" | "ins" => "underline",
        "s" | "strike" | "del" => "strikethrough",
        "tg-spoiler" | "span" => "spoiler",
        "code" => "code",
        "pre" => "pre",
        "blockquote" => "blockquote",
        "a" => "text_link",
        _ => return None,
    })
}

/// The character that `text` starts by naming, and the name's length.
fn character_reference(text: &str) -> Option<(char, usize)> {
    let (name, _) = text.strip_prefix('&')?.split_once(';')?;
    let c = match name {
        "lt" => '<',
        "gt" => '>',
        "amp" => '&',
        "quot" => '"',
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        })?,
    };
    Some((c, name.len() + 2))
}

fn markdown(raw: &str, v2: bool) -> Result<Formatted, String> {
    const COMMON: [(&str, &str); 5] = [
        ("```", "pre"),
        ("`", "code"),
        ("*", "bold"),
        ("_", "italic"),
        ("[", "text_link"),
    ];
    const V2_ONLY: [(&str, &str); 3] = [
        ("__", "underline"),
        ("~", "strikethrough"),
        ("||", "spoiler"),
    ];
    let (mut out, mut stack, mut byte) = (Formatted::default(), Vec::<Open>::new(), 0);
    while let Some(c) = raw[byte..].chars().next() {
        let rest = &raw[byte..];
        // Nothing nests inside code, nor inside anything in the first version.
        let literal = stack
            .last()
            .is_some_and(|open| !v2 || open.marker.starts_with('`'));
        let escapable = |c: &char| {
            if v2 {
                c.is_ascii()
            } else {
                !literal && "_*`[".contains(*c)
            }
        };
        let closer = |open: &Open<'_>| {
            if open.marker == "[" {
                "]".len()
            } else {
                open.marker.len()
            }
        };
        let closes = |open: &mut Open<'_>| {
            rest.starts_with(if open.marker == "[" { "]" } else { open.marker })
        };
        let mut markers = V2_ONLY
            .iter()
            .filter(|_| v2)
            .chain(&COMMON)
            .filter(|_| !literal);

        if let Some(c) = rest
            .strip_prefix('\\')
            .and_then(|r| r.chars().next())
            .filter(escapable)
        {
            out.push(c);
            byte += 2;
        } else if let Some(mut open) = stack.pop_if(closes) {
            byte += closer(&open);
            let target = raw[byte..]
                .strip_prefix('(')
                .and_then(|rest| rest.split_once(')'));
            if let ("[", Some((url, _))) = (open.marker, target) {
                open.url = Some(url);
                byte += url.len() + 2;
            }
            out.close(open);
        } else if let Some((marker, kind)) = markers.find(|(marker, _)| rest.starts_with(marker)) {
            stack.push(Open {
                marker,
                kind,
                url: None,
                start: out.units,
                byte,
            });
            byte += marker.len();
        } else if v2 && !literal && V2_RESERVED.contains(c) {
            return Err(format!(
                "Character '{c}' is reserved and must be escaped with the preceding '\\'"
            ));
        } else {
            out.push(c);
            byte += c.len_utf8();
        }
    }
    match stack.pop() {
        Some(open) => Err(format!(
            "Can't find end of the entity starting at byte offset {}",
            open.byte
        )),
        None => Ok(out),
    }
}
