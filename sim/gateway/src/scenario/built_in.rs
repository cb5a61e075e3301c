//! The scenarios that ship inside the program.

use include_dir::{Dir, include_dir};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

pub(super) fn files() -> Vec<(String, &'static str)> {
    let mut files = Vec::new();
    let mut folders = vec![&BUILT_IN];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        files.extend(folder.files().filter_map(|file| {
            let name = file.path().to_str()?.strip_suffix(".toml")?;
            Some((name.to_owned(), file.contents_utf8()?))
        }));
    }
    files.sort();
    files
}
