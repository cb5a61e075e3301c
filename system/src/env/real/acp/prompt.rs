//! A message as ACP content: what it replies to, its text, and its files.

use agent_client_protocol::v1::schema::{ContentBlock, ImageContent, ResourceLink, TextContent};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::agent::{File, Invocation};
use crate::ids::json;

const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];
/// Five megabytes once encoded. Past that, a model's API may refuse the whole conversation.
const IMAGE_LIMIT_BYTES: usize = 3_750_000;
const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub(super) fn blocks(
    Invocation { input, files, .. }: &Invocation,
    sees_images: bool,
) -> Vec<ContentBlock> {
    let quote = input
        .quote
        .iter()
        .map(|it| format!("In reply to:\n> {}", it.replace('\n', "\n> ")));
    let text = Some(input.text.clone()).filter(|it| !it.is_empty());
    let saved = |file: &File| {
        format!(
            "The attached file {} is saved as {}",
            json(&file.name),
            file.path.display()
        )
    };
    let text = Vec::from_iter(quote.chain(text).chain(files.iter().map(saved))).join("\n\n");
    let attached = |file: &File| {
        if sees_images
            && IMAGE_TYPES.contains(&&*file.media_type)
            && file.data.len() <= IMAGE_LIMIT_BYTES
        {
            return ContentBlock::Image(ImageContent::new(
                STANDARD.encode(&file.data),
                &file.media_type,
            ));
        }
        let path = percent_encode(file.path.as_os_str().as_encoded_bytes(), ESCAPED_IN_A_PATH);
        // An agent may take the name for a path, so it is not the sender's.
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        ContentBlock::ResourceLink(ResourceLink::new(name, format!("file://{path}")))
    };
    [ContentBlock::Text(TextContent::new(text))]
        .into_iter()
        .chain(files.iter().map(attached))
        .collect()
}
