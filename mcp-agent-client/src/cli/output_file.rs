//! Output files, which are validated before a command runs and written after it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::connection::{ConnectionArgs, ResolvedServer};
use super::error::{CliError, Exit};
use crate::atomic_file::{AtomicFile, Permissions, resolve_symlinks};
use crate::auth::CredentialStore;
use crate::transport::{CommandLine, Target};

pub(super) struct OutputFile<'a> {
    /// The flag that names the file.
    flag: &'static str,
    path: &'a Path,
}

/// A file that a command reads and must not overwrite.
pub(super) struct InputFile {
    /// Names the file in error messages, such as `the --config file`.
    description: &'static str,
    path: PathBuf,
}

impl InputFile {
    pub(super) fn new(description: &'static str, path: &Path) -> Self {
        let path = path.to_owned();
        Self { description, path }
    }

    /// Lists the files that resolving and starting `servers` reads.
    pub(super) fn list_for_servers(
        connection: &ConnectionArgs,
        servers: &[ResolvedServer],
    ) -> Vec<Self> {
        let mut inputs = Vec::new();
        if let Some(path) = &connection.config {
            inputs.push(Self::new("the --config file", path));
        }
        if let Some(path) = connection.oauth.get_key_path() {
            inputs.push(Self::new("the --client-key file", Path::new(path)));
        }
        if let Some(path) = CredentialStore::from_env().path() {
            inputs.push(Self::new("the credentials file", path));
        }
        for server in servers {
            for path in &server.files {
                inputs.push(Self::new("a file referenced by --config", path));
            }
            if let Target::Stdio(command) = &server.target {
                inputs.extend(Self::list_in_command(command));
            }
        }
        inputs
    }

    /// Lists the existing files that `command` references, such as its script.
    pub(super) fn list_in_command(command: &CommandLine) -> Vec<Self> {
        let words = [&command.program].into_iter().chain(&command.args);
        let words = words.chain(command.env.iter().map(|(_, value)| value));
        // A path may also be inside a script for `sh -c`, or follow `--flag=`.
        let paths = words.flat_map(|word| word.split([' ', '=']).chain([word.as_str()]));
        let directory = command.cwd.clone().unwrap_or_default();
        let paths = paths.map(|path| directory.join(path));
        let to_input = |path: PathBuf| Self::new("a file referenced by the command", &path);
        paths.filter(|path| path.is_file()).map(to_input).collect()
    }
}

impl<'a> OutputFile<'a> {
    /// Fails if `path` is not writable, or is the same file as one of `inputs`.
    pub(super) fn validate_path(
        flag: &'static str,
        path: &'a Path,
        inputs: &[InputFile],
    ) -> Result<Self, CliError> {
        if let Some(input) = inputs.iter().find(|input| is_same_file(path, &input.path)) {
            return Err(CliError::usage(format_args!(
                "{flag} {} would overwrite {}, {}",
                path.display(),
                input.description,
                input.path.display()
            )));
        }
        let output = Self { flag, path };
        // Dropped immediately, so that a killed run leaves no temporary file.
        let write_test =
            AtomicFile::create(path, Permissions::Preserve).and_then(|mut file| file.reserve(1));
        match write_test {
            Ok(()) => Ok(output),
            Err(error) => Err(output.describe_error(&error)),
        }
    }

    pub(super) fn path(&self) -> &Path {
        self.path
    }

    pub(super) fn write_text(&self, text: &str) -> Result<(), CliError> {
        let file = AtomicFile::create(self.path, Permissions::Preserve);
        (file.and_then(|file| file.commit(text.as_bytes())))
            .map_err(|error| self.describe_error(&error))
    }

    pub(super) fn describe_error(&self, error: &io::Error) -> CliError {
        let (flag, path) = (self.flag, self.path.display());
        let message = format!("cannot write {path} for {flag}: {error}");
        CliError::new(get_write_error_exit(error), message)
    }
}

/// Classifies a full disk as resource exhaustion, and any other write error as invalid input.
pub(super) fn get_write_error_exit(error: &io::Error) -> Exit {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            Exit::Unreachable
        }
        _ => Exit::Usage,
    }
}

/// Compares only regular files: sharing a device overwrites nothing, and opening a pipe would block.
fn is_same_file(output: &Path, input: &Path) -> bool {
    if output.exists() || input.exists() {
        return output.is_file()
            && input.is_file()
            && same_file::is_same_file(output, input).unwrap_or(false);
    }
    resolve_symlinks(output)
        .is_ok_and(|output| resolve_symlinks(input).is_ok_and(|input| input == output))
}
