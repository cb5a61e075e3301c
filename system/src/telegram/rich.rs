//! A rich message, which is a tree of blocks and styled spans, as the plain text that an agent gets.

use serde_json::Value;

/// The fields that hold what a reader sees, in the order in which it shows.
const CONTENT: [&str; 10] = [
    "label",
    "summary",
    "text",
    "expression",
    "alternative_text",
    "blocks",
    "items",
    "cells",
    "caption",
    "credit",
];
const MEDIA: [&str; 7] = [
    "photo",
    "video",
    "animation",
    "audio",
    "voice_note",
    "document",
    "location",
];

pub(super) fn plain_text(node: &Value) -> String {
    let Value::Object(fields) = node else {
        return match node {
            Value::Array(spans) => joined(spans, "", plain_text),
            _ => node.as_str().unwrap_or_default().to_owned(),
        };
    };
    let field = |name: &str| {
        Some(match (name, fields.get(name)?) {
            ("blocks" | "items", Value::Array(blocks)) => joined(blocks, "\n", plain_text),
            ("cells", Value::Array(rows)) => joined(rows, "\n", |row| match row {
                Value::Array(cells) => joined(cells, " | ", plain_text),
                cell => plain_text(cell),
            }),
            (_, other) => plain_text(other),
        })
    };
    let gap = if fields.contains_key("label") {
        " "
    } else {
        "\n"
    };
    let text = Vec::from_iter(CONTENT.into_iter().filter_map(field)).join(gap);
    match node["url"].as_str() {
        Some(url) if url != text => format!("{text} ({url})"),
        _ => text,
    }
}

pub(super) fn has_media(node: &Value) -> bool {
    match node {
        Value::Array(nodes) => nodes.iter().any(has_media),
        Value::Object(fields) => {
            (fields.iter()).any(|(name, it)| MEDIA.contains(&&**name) || has_media(it))
        }
        _ => false,
    }
}

fn joined(nodes: &[Value], gap: &str, text: impl Fn(&Value) -> String) -> String {
    Vec::from_iter(nodes.iter().map(text)).join(gap)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_word_of_a_rich_message_is_kept_in_order() {
        let paragraph = |text| json!({"type": "paragraph", "text": text});
        let link = json!({"type": "url", "text": "this", "url": "https://example.test"});
        let message = json!({"blocks": [
            paragraph(json!(["Read ", link, {"type": "bold", "text": "!"}])),
            {"type": "list", "items": [{"label": "1.", "blocks": [paragraph(json!("One"))]}]},
            {"type": "table", "cells": [[{"text": "a"}, {"text": "b"}], [{"text": "c"}]]},
        ]});
        let text = "Read this (https://example.test)!\n1. One\na | b\nc";
        assert_eq!(plain_text(&message), text);
        assert!(!has_media(&message));
        assert!(has_media(
            &json!({"blocks": [{"type": "photo", "photo": []}]})
        ));
    }
}
