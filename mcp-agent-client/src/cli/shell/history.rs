//! Stores the command history, without the lines that contain a secret.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use shared_protocol::redact::{Redactor, is_secret_name};

use crate::atomic_file::{AtomicFile, Permissions};
use crate::cli::terminal::print_warning;
use crate::text_file::read_text;

pub(super) const MAX_HISTORY_LINES: usize = 1000;
const MAX_LINE_BYTES: usize = 4096;
/// Environment variable for the file's path. An empty value disables the file.
const HISTORY_VARIABLE: &str = "MCP_AGENT_HISTORY";

/// The path is `None` if the file is disabled, or after an error.
pub(super) struct HistoryFile(Option<PathBuf>);

impl HistoryFile {
    pub(super) fn from_environment() -> Self {
        Self(match std::env::var_os(HISTORY_VARIABLE) {
            Some(path) => (!path.is_empty()).then(|| path.into()),
            None => dirs::data_local_dir().map(|directory| directory.join("mcp-agent/history")),
        })
    }

    pub(super) fn read_lines(&mut self) -> Vec<String> {
        self.access_file(read_lines).unwrap_or_default()
    }

    pub(super) fn append_line(&mut self, line: &str, redactor: &Redactor) {
        let is_storable = line.len() < MAX_LINE_BYTES
            && line.starts_with(|first| first != ' ')
            && !line.contains('\n');
        if !is_storable || may_contain_secret(line, redactor) {
            return;
        }
        self.access_file(|path| {
            // The file is read again, because another shell may have added lines.
            let mut lines = read_lines(path)?;
            lines.push(line.to_owned());
            lines.dedup();
            let recent = &lines[lines.len().saturating_sub(MAX_HISTORY_LINES)..];
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            AtomicFile::create(path, Permissions::OwnerOnly)?
                .commit((recent.join("\n") + "\n").as_bytes())
        });
    }

    fn access_file<T>(&mut self, operation: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        let path = self.0.take()?;
        let result = operation(&path).inspect_err(|error| {
            print_warning(&format!(
                "cannot use the history file {}: {error}",
                path.display()
            ));
        });
        self.0 = result.is_ok().then_some(path);
        result.ok()
    }
}

fn read_lines(path: &Path) -> io::Result<Vec<String>> {
    let max_bytes = (MAX_HISTORY_LINES * MAX_LINE_BYTES) as u64;
    match File::open(path).and_then(|file| read_text(file, max_bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        text => Ok(text?.lines().map(str::to_owned).collect()),
    }
}

/// A line that cannot be split into words counts as secret, because it cannot be examined.
fn may_contain_secret(line: &str, redactor: &Redactor) -> bool {
    let has_secret = |word: &String| {
        let (key, value) = word.split_once('=').unwrap_or(("", word));
        is_secret_name(key.trim_end_matches(':'))
            || [word, value]
                .iter()
                .any(|text| redactor.redact(text) != *text)
    };
    redactor.redact(line) != line
        || redactor.redact_command_line(line) != line
        || shlex::split(line).is_none_or(|words| words.iter().any(has_secret))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detects_secrets_by_name_shape_and_value() {
        let redactor = Redactor::default();
        redactor.add_value("known-value");
        for (line, expected) in [
            ("call login user=ana password=x", true),
            (r#"call login api_key:='"x"'"#, true),
            (r#"call login '{"token": "hunter2"}'"#, true),
            (r#"call login {"token":"hunter2"}"#, true),
            (r#"call login options="{\"token\": \"hunter2\"}""#, true),
            ("call query url=postgres://ana:hunter2@db/app", true),
            ("call echo text=known-value", true),
            ("call login 'password=x", true),
            ("call translate deepl_key=hunter2", true),
            ("call search 'query=a b' limit=5", false),
            ("read tickets://ticket/TKT-1", false),
        ] {
            assert_eq!(may_contain_secret(line, &redactor), expected, "{line}");
        }
    }
}
