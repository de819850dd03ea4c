//! The executable behind `{command}`. It is one path without arguments or special characters, so a
//! client can use it as a program, split it into words, or pass it to a shell.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::transport::CommandLine;

/// Dropping it removes the script.
pub(super) struct RelayScript {
    path: String,
    _directory: TempDir,
}

impl RelayScript {
    /// Writes a script that runs `command` and ignores its own arguments.
    pub(super) fn create(command: &CommandLine) -> io::Result<Self> {
        let directory = TempDir::with_prefix_in("mcp-check-client-", find_parent_directory())?;
        let words = ([&command.program].into_iter().chain(&command.args)).map(String::as_str);
        let mut options = OpenOptions::new();
        let (name, text) = cfg_select! {
            unix => {{
                std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o700);
                let line = shlex::try_join(words).map_err(io::Error::other)?;
                ("server", format!("#!/bin/sh\nexec {line}\n"))
            }}
            _ => {{
                let quoted = words.map(|word| format!("\"{}\"", word.replace('%', "%%")));
                ("server.cmd", format!("@{}\r\n", Vec::from_iter(quoted).join(" ")))
            }}
        };
        let path = directory.path().join(name);
        let mut file = options.write(true).create_new(true).open(&path)?;
        file.write_all(text.as_bytes())?;
        Ok(Self {
            path: path.to_string_lossy().into_owned(),
            _directory: directory,
        })
    }

    pub(super) fn path(&self) -> &str {
        &self.path
    }
}

/// Returns the temporary directory, unless its path would need quoting.
fn find_parent_directory() -> PathBuf {
    let is_literal = |path: &Path| {
        let mut characters = path.as_os_str().as_encoded_bytes().iter();
        characters.all(|byte| byte.is_ascii_alphanumeric() || b"/._-+".contains(byte))
    };
    match std::env::temp_dir() {
        directory if cfg!(unix) && !is_literal(&directory) => PathBuf::from("/tmp"),
        directory => directory,
    }
}
