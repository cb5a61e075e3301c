//! A reply as Telegram shows it: Markdown as text and entities, in parts that each fit a message.

mod render;
mod split;

use serde::{Deserialize, Serialize};

use crate::text::{MESSAGE_LIMIT_UNITS, is_blank};

/// A caption takes 1,024, and must have room for these words and for the mark of a repeat.
const CAPTION_LIMIT_UNITS: usize = 900;
const SEE_THE_FILE: &str = "[The whole reply is in the file.]";

/// The content of one message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Post {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entities: Vec<Entity>,
    /// The text of a file, of which `text` is then the caption.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// As the Bot API spells it. It counts UTF-16 units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entity {
    #[serde(flatten)]
    style: Style,
    pub offset: usize,
    length: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Style {
    Bold,
    Italic,
    Strikethrough,
    Code,
    Pre {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        language: String,
    },
    TextLink {
        url: String,
    },
}

impl Post {
    pub fn plain(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

/// One that needs more than `most_parts` goes as a file. Some parts may be blank, and do not count.
pub(crate) fn posts(reply: &str, most_parts: usize, keeps_code_whole: bool) -> Vec<Post> {
    let shown = render::render(reply);
    let parts = |limit| split::parts(&shown, limit, keeps_code_whole);
    let has_words = |post: &Post| !is_blank(&post.text);
    if parts(MESSAGE_LIMIT_UNITS)
        .filter(has_words)
        .nth(most_parts)
        .is_none()
    {
        return parts(MESSAGE_LIMIT_UNITS).collect();
    }
    let opening = parts(CAPTION_LIMIT_UNITS)
        .find(has_words)
        .unwrap_or_default();
    let gap = if opening.text.ends_with("\n\n") {
        ""
    } else {
        "\n\n"
    };
    vec![Post {
        text: opening.text + gap + SEE_THE_FILE,
        entities: opening.entities,
        file: Some(reply.into()),
    }]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::units;

    /// Each entity as `style:text`.
    fn styled(post: &Post) -> Vec<String> {
        let all: Vec<_> = post.text.encode_utf16().collect();
        let show = |it: &Entity| {
            let style = serde_json::to_value(&it.style).unwrap();
            let words = style
                .as_object()
                .unwrap()
                .values()
                .filter_map(|it| it.as_str());
            let text = String::from_utf16(&all[it.offset..it.offset + it.length]).unwrap();
            format!("{}:{text}", Vec::from_iter(words).join(" "))
        };
        post.entities.iter().map(show).collect()
    }

    #[test]
    fn markup_becomes_entities() {
        for (source, text, entities) in [
            (
                "😀 **a** *b* ~~c~~ `d*`",
                "😀 a b c d*",
                &["bold:a", "italic:b", "strikethrough:c", "code:d*"][..],
            ),
            (
                "## Plan\n- ***x***",
                "Plan\n- x",
                &["bold:Plan", "italic:x", "bold:x"],
            ),
            (
                "Run:\n```sh\nls *\n\n  x\n```\nok",
                "Run:\nls *\n\n  x\nok",
                &["pre sh:ls *\n\n  x"],
            ),
            (
                "1. Do\n   ```\n   a\n    b\n   ```",
                "1. Do\na\n b",
                &["pre:a\n b"],
            ),
            (
                "[the `docs`](https://example.org/a)",
                "the docs",
                &["text_link https://example.org/a:the docs", "code:docs"],
            ),
            (
                "|a|**b**|\n|-|-|\n",
                "|a|**b**|\n|-|-|\n",
                &["pre:|a|**b**|\n|-|-|"],
            ),
        ] {
            let [post] = &posts(source, 4, true)[..] else {
                panic!("{source}")
            };
            assert_eq!(post.text, text);
            assert_eq!(styled(post), entities, "{source}");
        }
    }

    #[test]
    fn what_is_not_markup_stays_as_it_is() {
        for source in [
            "2*3*4 and 2**3**4, a * b, snake_case_name, __init__.py, ~5 to ~6",
            r"<b>tag</b> &amp; C:\Users\_x\* src/*/lib/* rm *.o *.a",
            "[app](http://localhost:3000) [file](src/main.rs) ![alt](https://example.org/a.png)",
            "#include <x>\n\n    indented\n\ntitle\n---\n> quoted\n[1]: https://example.org",
            "```\n```",
            "**open and `half",
        ] {
            assert_eq!(posts(source, 4, true), [Post::plain(source.into())]);
        }
    }

    #[test]
    fn a_link_that_telegram_might_drop_keeps_its_address_in_the_text() {
        let long = format!("[a](https://example.org/{})", "x".repeat(2100));
        let link = "[b](https://example.org/last)";
        for before in [format!("{long} {long}"), "`c` ".repeat(100)] {
            let parts = posts(&format!("{before} {link}"), 4, true);
            assert!(parts.last().unwrap().text.ends_with(link));
        }
    }

    #[test]
    fn a_long_reply_breaks_at_paragraphs_and_around_code() {
        let (prose, code) = ("word ".repeat(500), "line\n\n".repeat(400));
        let parts = posts(
            &format!("{prose}\n\n{prose}\n```\n{code}end\n```\n{prose}"),
            4,
            true,
        );
        let texts: Vec<_> = parts.iter().map(|it| it.text.trim()).collect();
        let code = code + "end";
        assert_eq!(texts, [prose.trim(), prose.trim(), &code, prose.trim()]);
        assert_eq!(styled(&parts[2]), [format!("pre:{code}")]);
    }

    #[test]
    fn what_has_no_break_is_cut_between_lines_words_or_characters() {
        for unit in ["a line\n", "word ", "😀"] {
            let parts = posts(&format!("```\n{}\n```", unit.repeat(2100)), 4, true);
            assert!(parts.len() > 1 && parts.iter().all(|it| it.text.ends_with(unit)));
            assert!(
                parts
                    .iter()
                    .all(|it| styled(it) == [format!("pre:{}", it.text)])
            );
        }
    }

    #[test]
    fn a_very_long_reply_is_its_opening_and_a_file() {
        let reply = format!("**Done.**\n\n{}", "x".repeat(20_000));
        let [post] = &posts(&reply, 4, true)[..] else {
            panic!()
        };
        assert_eq!(post.text, format!("Done.\n\n{SEE_THE_FILE}"));
        assert_eq!(
            (styled(post), post.file.as_ref()),
            (vec!["bold:Done.".into()], Some(&reply))
        );
    }

    #[test]
    fn any_text_keeps_its_words_and_gives_entities_that_fit() {
        let pieces = [
            "*",
            "**",
            "_",
            "`",
            "```",
            "\n",
            "\n\n",
            "\r\n",
            " ",
            "\t",
            "# ",
            "> ",
            "- ",
            "~~",
            "[",
            "]",
            "](https://a.org)",
            "|",
            "|-|",
            "\\",
            "é",
            "😀",
            "7",
            "7",
            "\0",
        ];
        let mut luck = 1_usize;
        for _ in 0..20_000 {
            let mut piece = |_| {
                luck = luck.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                pieces[(luck >> 33) % pieces.len()]
            };
            let source: String = (0..14).map(&mut piece).collect();
            let shown = render::render(&source);
            let parts: Vec<_> = split::parts(&shown, 6, true).collect();
            assert!(parts.iter().all(|it| units(&it.text) <= 6), "{source:?}");
            let text: String = parts.iter().map(|it| &*it.text).collect();
            // A code block's language is the one word that does not show.
            let kept = parts
                .iter()
                .flat_map(styled)
                .filter(|it| it.starts_with("pre "))
                .count();
            let sevens = |text: &str| text.matches('7').count();
            assert!(kept > 0 || sevens(&text) == sevens(&source), "{source:?}");
        }
    }
}
