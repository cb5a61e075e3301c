//! Collects what a command prints.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    process::Stdio,
};

use nix::{
    fcntl::OFlag,
    pty::{PtyMaster, posix_openpt, ptsname_r, unlockpt},
    sys::{
        memfd::{MFdFlags, memfd_create},
        termios,
    },
};
use pinfall_core::ledger::masked;

const SHOWN_BYTES: u64 = 2000;
const SHOWN_LINES: usize = 8;

/// Hashes and UUIDs stay, since they are how a program names what is damaged.
pub fn without_secrets(bytes: &[u8]) -> String {
    let is_hash = |word: &str| {
        word.trim_end_matches(|it: char| !it.is_alphanumeric())
            .chars()
            .all(|it| it.is_ascii_hexdigit() || it == '-')
    };
    let text = String::from_utf8_lossy(bytes);
    let words =
        text.split_inclusive(|it: char| !it.is_alphanumeric() && !matches!(it, '_' | '-' | ':'));
    words
        .map(|word| {
            if is_hash(word) {
                word.into()
            } else {
                masked(word)
            }
        })
        .collect()
}

/// A file in memory, for one of a command's streams.
pub struct Capture {
    file: File,
    taken: u64,
}

impl Capture {
    pub fn holding(bytes: &[u8]) -> io::Result<Self> {
        let file = File::from(memfd_create(c"pinfall", MFdFlags::MFD_CLOEXEC)?);
        file.write_all_at(bytes, 0)?;
        Ok(Self { file, taken: 0 })
    }

    pub fn stream(&self) -> io::Result<Stdio> {
        self.file.try_clone().map(Stdio::from)
    }

    pub fn size(&self) -> u64 {
        self.file.metadata().map_or(0, |it| it.len())
    }

    fn from(&self, start: u64) -> Vec<u8> {
        let mut bytes = vec![0; self.size().saturating_sub(start) as usize];
        let length = self.file.read_at(&mut bytes, start).unwrap_or(0);
        bytes.truncate(length);
        bytes
    }

    /// What has come since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        let bytes = self.from(self.taken);
        self.taken += bytes.len() as u64;
        bytes
    }

    /// Its last lines, fit to be shown.
    pub fn ending(&self) -> String {
        // More than is shown, so that no secret is cut in two before it is masked.
        let bytes = self.from(self.size().saturating_sub(16 * SHOWN_BYTES));
        let text = without_secrets(&bytes)
            .replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), "");
        let text =
            &text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES as usize))..];
        let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
        lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
    }
}

/// A program prints each line to a terminal at once, where it would save them up for a pipe.
pub(super) struct Terminal(PtyMaster);

impl Terminal {
    /// Also returns the program's end.
    pub fn open() -> io::Result<(Self, File)> {
        use std::os::unix::fs::OpenOptionsExt;
        let ours =
            posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
        unlockpt(&ours)?;
        let theirs = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NOCTTY)
            .open(ptsname_r(&ours)?)?;
        let mut settings = termios::tcgetattr(&theirs)?;
        termios::cfmakeraw(&mut settings);
        termios::tcsetattr(&theirs, termios::SetArg::TCSANOW, &settings)?;
        Ok((Self(ours), theirs))
    }

    /// What has come since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        // It ends with an error, which says that there is no more.
        let _ = (&mut self.0).take(1 << 20).read_to_end(&mut bytes);
        bytes
    }
}
