//! A question as plain-text messages, the same on every node and never truncated.

use super::Decision;
use crate::agent::{Block, Outcome, Provenance, Question};
use crate::ids::Digest;
use crate::text::{MESSAGE_LIMIT_UNITS, REPEAT_MARK, chunks, excerpt, units};

/// Room for `[20/20] <fingerprint>` and its newline, and for the mark of a repeat.
const BODY_LIMIT_UNITS: usize = MESSAGE_LIMIT_UNITS - 24 - REPEAT_MARK.len();

pub(super) fn normalised(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub(super) fn blocks(question: &Question) -> Vec<String> {
    let render = |block: &Block| match block {
        Block::Paragraph(text) | Block::Preformatted(text) => text.clone(),
        Block::Section { heading, text } => format!("{heading}\n{text}"),
        Block::Bullets(items) => items
            .iter()
            .map(|item| format!("• {item}"))
            .collect::<Vec<_>>()
            .join("\n"),
        Block::Fields(fields) => fields
            .iter()
            .map(|(name, value)| format!("{name}: {value}"))
            .collect::<Vec<_>>()
            .join("\n"),
    };
    let opening = [question.title.clone(), question.summary.clone()].into_iter();
    opening
        .chain(question.blocks.iter().map(render))
        .map(|block| normalised(&block))
        .collect()
}

/// Splits between blocks, then lines, then code points.
pub(super) fn parts(question: &Question) -> Vec<String> {
    let blocks = blocks(question);
    let mut bodies: Vec<String> = Vec::new();
    let mut add = |separator: &str, piece: &str| match bodies.last_mut() {
        Some(body) if units(body) + separator.len() + units(piece) <= BODY_LIMIT_UNITS => {
            body.extend([separator, piece]);
        }
        _ => bodies.push(piece.to_owned()),
    };
    for block in &blocks {
        if units(block) <= BODY_LIMIT_UNITS {
            add("\n\n", block);
            continue;
        }
        let mut separator = "\n\n";
        for line in block.split('\n') {
            let pieces = if line.is_empty() {
                vec![""]
            } else {
                chunks(line, BODY_LIMIT_UNITS)
            };
            for piece in pieces {
                add(std::mem::take(&mut separator), piece);
            }
            separator = "\n";
        }
    }
    let (fingerprint, total) = (Digest::of(&blocks), bodies.len());
    let numbered = (1..).zip(bodies);
    numbered
        .map(|(number, body)| format!("[{number}/{total}] {:.12}\n{body}", fingerprint.as_str()))
        .collect()
}

/// The last part, followed by what came of the question. A full part has the room of the repeat mark.
pub(super) fn ended(decision: &Decision) -> Option<String> {
    // After a `delete` the words are only in the chat, and an edit would take them from there.
    let last = (decision.parts.as_ref()?.0.last()).filter(|it| !it.is_empty())?;
    let outcome = match &decision.outcome.as_ref()?.0 {
        Outcome::Answered { pick, provenance } => {
            let label = &decision.request().choice(&pick.choice)?.label;
            match provenance {
                Provenance::Telegram => format!("✓ {label}"),
                Provenance::Operator => format!("✓ {label} (by an operator)"),
                Provenance::Timeout => format!("✓ {label} (by default)"),
            }
        }
        Outcome::Expired => "✗ Expired".into(),
        Outcome::Cancelled | Outcome::Refused { .. } => "✗ Cancelled".into(),
    };
    let room = MESSAGE_LIMIT_UNITS.saturating_sub(units(last) + 2);
    Some(format!("{last}\n\n{}", excerpt(&outcome, room)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_question_is_split_at_the_widest_gap_and_loses_nothing() {
        let lines = vec!["l".repeat(3000); 2].join("\n");
        let question = Question {
            title: "Title".into(),
            subject: "hidden".into(),
            summary: "s".repeat(3000),
            blocks: vec![
                Block::Paragraph("p".repeat(3000)),
                Block::Preformatted(lines),
                Block::Paragraph("😀".repeat(3000)),
            ],
            ..Question::default()
        };
        let parts = parts(&question);
        let bodies: Vec<_> = parts
            .iter()
            .map(|part| part.split_once('\n').unwrap().1)
            .collect();
        assert_eq!(
            bodies[..4],
            [
                format!("Title\n\n{}", "s".repeat(3000)),
                "p".repeat(3000),
                "l".repeat(3000),
                "l".repeat(3000)
            ]
        );
        assert_eq!(bodies[4..].concat(), "😀".repeat(3000));
        assert!(parts[5].starts_with("[6/6] "));
        assert!(
            parts
                .iter()
                .all(|part| units(part) <= MESSAGE_LIMIT_UNITS && !part.contains("hidden"))
        );
    }
}
