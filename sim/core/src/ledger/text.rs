//! Shows untrusted text and long ids on one short line.

use std::fmt;

const QUOTED_CHARS: usize = 48;
/// Tokens and keys are unbroken runs at least this long, and prose has none.
const SECRET_CHARS: usize = 24;
const ID_CHARS: usize = 8;

/// Text in quotes: escaped, shortened, and with anything that could be a secret masked.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = masked(self.0);
        match text.char_indices().nth(QUOTED_CHARS) {
            Some((cut, _)) => {
                let length = self.0.chars().count();
                write!(f, "{:?}… ({length} characters)", &text[..cut])
            }
            None => write!(f, "{text:?}"),
        }
    }
}

/// An id with each long run of hex digits cut to its end, where ids with a shared prefix differ.
pub struct Short<'a>(pub &'a str);

impl fmt::Display for Short<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for piece in self.0.split_inclusive(|c: char| !c.is_ascii_hexdigit()) {
            let digits = piece.bytes().take_while(u8::is_ascii_hexdigit).count();
            if digits >= SECRET_CHARS {
                write!(f, "…{}", &piece[digits - ID_CHARS..])?;
            } else {
                f.write_str(piece)?;
            }
        }
        Ok(())
    }
}

/// Replaces each run that looks like a token or a key.
pub fn masked(text: &str) -> String {
    let in_run = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | ':');
    let mut shown = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c| !in_run(c)) {
        let run = piece.trim_end_matches(|c| !in_run(c));
        if run.len() >= SECRET_CHARS && run.bytes().any(|byte| byte.is_ascii_digit()) {
            shown.push_str("[hidden]");
            shown.push_str(&piece[run.len()..]);
        } else {
            shown.push_str(piece);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_inside_text_is_hidden() {
        let text = "GET /bot123456:AAH-fake_token_fake_token_fake/getMe\nfailed";
        assert_eq!(Quoted(text).to_string(), r#""GET /[hidden]/getMe\nfailed""#);
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let shown = Quoted(&"é".repeat(100)).to_string();
        assert_eq!(shown, format!("\"{}\"… (100 characters)", "é".repeat(48)));
    }
}
