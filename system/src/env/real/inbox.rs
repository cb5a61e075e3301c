//! Puts people's files where an agent's process can read them, in this turn and in later ones.
//!
//! The folder is beside the authority, so a path stays good when its session moves.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use tokio::task::spawn_blocking;

use super::files::{create_private_dir, private_file, sync};
use crate::agent::{Failure, File, Invocation, TurnEnd};
use crate::env::{Agent, LocalBoxFuture, Reports};
use crate::ids::{AdmissionKey, SessionId};

const EXTENSION_LIMIT: usize = 8;

pub(super) struct Inbox {
    pub root: PathBuf,
    pub agent: Rc<dyn Agent>,
}

/// Of its sender's name it keeps only a plain extension, which tools go by.
fn own_name(file: &File) -> String {
    let is_plain = |it: &&str| {
        (1..=EXTENSION_LIMIT).contains(&it.len()) && it.bytes().all(|it| it.is_ascii_alphanumeric())
    };
    let extension = file
        .name
        .rsplit_once('.')
        .map(|(_, it)| it)
        .filter(is_plain);
    format!("{}.{}", file.sequence, extension.unwrap_or("bin"))
}

/// One that an earlier invocation was given stays as the agent left it.
fn store(dir: &Path, mut files: Vec<File>) -> io::Result<Vec<File>> {
    create_private_dir(dir)?;
    for file in &mut files {
        file.path = dir.join(own_name(file));
        if !file.path.exists() {
            let name = dir.join("draft");
            let mut draft = private_file().truncate(true).open(&name)?;
            draft.write_all(&file.data)?;
            draft.sync_all()?;
            fs::rename(name, &file.path)?;
        }
    }
    sync(dir).map(|()| files)
}

impl Agent for Inbox {
    fn invoke<'a>(
        &'a self,
        mut invocation: Invocation,
        reports: &'a dyn Reports,
    ) -> LocalBoxFuture<'a, TurnEnd> {
        Box::pin(async move {
            if !invocation.files.is_empty() {
                let (dir, files) = (
                    self.root.join(invocation.session.as_str()),
                    invocation.files,
                );
                let stored = spawn_blocking(move || store(&dir, files)).await;
                invocation.files = match stored.unwrap_or_else(|error| Err(error.into())) {
                    Ok(files) => files,
                    Err(error) => {
                        let error =
                            format!("its files cannot be saved, so the agent got nothing: {error}");
                        return TurnEnd::Fail {
                            kind: Failure::Configuration,
                            error,
                        };
                    }
                };
            }
            self.agent.invoke(invocation, reports).await
        })
    }

    fn stop<'a>(&'a self, session: &'a SessionId, key: &'a AdmissionKey) -> LocalBoxFuture<'a, ()> {
        self.agent.stop(session, key)
    }

    fn release<'a>(&'a self, session: &'a SessionId) -> LocalBoxFuture<'a, ()> {
        self.agent.release(session)
    }

    fn erase<'a>(&'a self, session: &'a SessionId) -> LocalBoxFuture<'a, io::Result<()>> {
        let (root, dir) = (self.root.clone(), self.root.join(session.as_str()));
        let remove = move || match dir.try_exists()? {
            true => fs::remove_dir_all(dir).and_then(|()| sync(&root)),
            false => Ok(()),
        };
        Box::pin(async { spawn_blocking(remove).await? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Sequence;

    #[test]
    fn a_senders_name_never_becomes_a_path() {
        for (name, own) in [
            ("report.PDF", "7.PDF"),
            ("../../token", "7.bin"),
            ("/etc/cron.d/x", "7.bin"),
            ("a.sh; rm", "7.bin"),
            ("..", "7.bin"),
            ("", "7.bin"),
        ] {
            let file = File {
                name: name.into(),
                media_type: String::new(),
                path: PathBuf::new(),
                sequence: Sequence(7),
                data: [].into(),
            };
            assert_eq!(own_name(&file), own);
        }
    }
}
