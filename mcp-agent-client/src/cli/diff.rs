//! The `diff` command.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Instant;

use super::command_words::CommandWords;
use super::connection::ResolvedServer;
use super::error::{CliError, Exit};
use super::output_file::InputFile;
use super::reporter::{ReportArgs, TargetRun};
use super::reproduce::ReproduceCommand;
use super::selection::SelectionArgs;
use super::snapshot::ContractReader;
use crate::contract::{Contract, SnapshotError, compare_contracts, rules};
use crate::report::{Check, Report, ReportKind, RunError};
use crate::transport::Target;
use crate::{Error, ErrorKind};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["new", "server", "command"]).required(true))]
#[command(
    override_usage = "mcp-agent diff [OPTIONS] <OLD> <NEW>\n       mcp-agent diff [OPTIONS] <OLD> -- <COMMAND>..."
)]
#[command(mut_arg("strict", |arg| arg.help("Also fail on risky and undecided changes")))]
pub(super) struct DiffArgs {
    /// The contract that clients rely on: a snapshot file, server URL, command line or name from --config
    #[arg(value_name = "OLD")]
    old: String,

    /// The contract that replaces it, in the same forms
    #[arg(value_name = "NEW")]
    new: Option<String>,

    /// The new server, as an alternative to NEW
    #[arg(long, short, value_name = "TARGET")]
    server: Option<String>,

    /// The new server's program and its arguments, which are passed verbatim
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    reader: ContractReader,
}

/// One side of the comparison.
enum ContractSource {
    Snapshot(Box<Contract>),
    Server(Box<ResolvedServer>),
}

impl DiffArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        let started = Instant::now();
        let selection = self.selection.select_rules(rules::RULES.iter().copied())?;
        // The text of each side, which is `None` for the words after `--`, and whether it is a file.
        let arguments = [Some(&self.old), self.new.as_ref().or(self.server.as_ref())];
        let arguments =
            arguments.map(|text| (text, text.is_some_and(|text| self.is_snapshot_path(text))));
        let names = arguments
            .iter()
            .filter_map(|(text, is_file)| text.filter(|_| !is_file).cloned());
        let servers = self.resolve_servers(&Vec::from_iter(names))?;
        let mut inputs = InputFile::list_for_servers(&self.reader.connection, &servers);

        let mut command = ReproduceCommand::new("diff");
        let (mut servers, mut sources) = (servers.into_iter(), Vec::new());
        for argument in arguments {
            if let (Some(path), true) = argument {
                inputs.push(InputFile::new("a snapshot", Path::new(path)));
                command.push_words([path]);
                sources.push((
                    path.clone(),
                    ContractSource::Snapshot(Box::new(load_snapshot(path)?)),
                ));
                continue;
            }
            let server = servers.next().expect("each other argument was resolved");
            match argument.0 {
                Some(text) => command.push_target(text.trim(), &server.target),
                None => command.set_trailing_target(CommandWords(&self.command), &server.target),
            }
            sources.push((
                server.target.to_string(),
                ContractSource::Server(Box::new(server)),
            ));
        }
        command.push_connection(&self.reader.connection);
        command.push_duration("--timeout", self.reader.connection.timeout);
        if let Some(revision) = self.reader.connection.revision {
            command.push_words(["--revision", revision.as_str()]);
        }
        let reporter = self.report.create_reporter(1, inputs)?;

        let mut report = self.compare_sources(sources).await?;
        report.duration_ms = started.elapsed().as_millis() as u64;
        selection.filter_report(&mut report);
        let build_command = Box::new(|check: &Check| {
            let mut command = command.clone();
            command.push_words(["--only", check.id]);
            command
        });
        let runs = vec![TargetRun {
            report,
            build_command,
        }];
        reporter
            .write_report(runs, |id, _| selection.is_selected(id))
            .await
    }

    /// Resolves both servers together, so that one credential is never sent to two origins.
    fn resolve_servers(&self, names: &[String]) -> Result<Vec<ResolvedServer>, CliError> {
        let words = (!self.command.is_empty()).then_some(CommandWords(&self.command));
        match words.map(CommandWords::parse_target).transpose()? {
            None if names.is_empty() => Ok(Vec::new()),
            command => self.reader.connection.resolve_servers(names, command),
        }
    }

    /// Reads the servers in sequence, because two releases may need the same lock or port.
    async fn compare_sources(
        &self,
        sources: Vec<(String, ContractSource)>,
    ) -> Result<Report, CliError> {
        let (mut labels, mut contracts) = (Vec::new(), Vec::new());
        for (label, source) in sources {
            contracts.push(match source {
                ContractSource::Snapshot(contract) => *contract,
                ContractSource::Server(server) => {
                    match self.reader.read_contract(*server, contracts.first()).await {
                        Ok(contract) => contract,
                        Err(error) if error.kind() == ErrorKind::InvalidInput => {
                            return Err(error.into());
                        }
                        Err(error) => return Ok(create_error_report(label, &error)),
                    }
                }
            });
            labels.push(label);
        }
        // On another thread, so that a signal still interrupts the command.
        let comparison =
            tokio::task::spawn_blocking(move || compare_contracts(&contracts[0], &contracts[1]));
        let mut report = (comparison.await)
            .unwrap_or_else(|panicked| std::panic::resume_unwind(panicked.into_panic()));
        report.target = labels.join(" → ");
        Ok(report)
    }

    /// Whether `text` names a snapshot file, which may be missing, rather than a server.
    fn is_snapshot_path(&self, text: &str) -> bool {
        let path = Path::new(text);
        let is_json =
            (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let is_config_name =
            self.reader.connection.config.is_some() && !text.contains(['.', '/', '\\']);
        if path.exists() && !path.is_dir() {
            return !is_config_name && (is_json || !is_program(path));
        }
        // `node server.js config.json` also ends in `.json`.
        is_json
            && match text.parse() {
                Ok(Target::Stdio(command)) => {
                    let has_directory = path.parent().is_some_and(|parent| {
                        parent.is_dir() && parent.to_string_lossy().contains(' ')
                    });
                    command.args.is_empty() || has_directory || !is_installed(&command.program)
                }
                Ok(_) => false,
                Err(_) => !text.contains("://"),
            }
    }
}

fn create_error_report(target: String, error: &Error) -> Report {
    let message = error.to_string();
    let message = message
        .strip_prefix(&format!("{target}: "))
        .unwrap_or(&message);
    Report {
        kind: ReportKind::Diff,
        error: Some(RunError::new(message, error.hint().cloned())),
        ..Report::new(target)
    }
}

fn load_snapshot(path: &str) -> Result<Contract, CliError> {
    Contract::from_file(Path::new(path)).map_err(|error| {
        let hint = match error {
            SnapshotError::Parse(..) if !path.to_lowercase().ends_with(".json") => {
                "to run a script, name its interpreter, as in 'node server.js'"
            }
            _ => "`mcp-agent snapshot TARGET --output FILE` writes a snapshot",
        };
        CliError::usage(error).with_hint(hint)
    })
}

/// Whether `path` is an executable or a script with an interpreter line. Permissions cannot tell,
/// because some file systems mark every file as executable.
fn is_program(path: &Path) -> bool {
    const MAGIC_NUMBERS: [&[u8]; 5] = [
        b"#!",
        b"\x7fELF",
        b"MZ",
        b"\xcf\xfa\xed\xfe",
        b"\xca\xfe\xba\xbe",
    ];
    let mut head = Vec::new();
    // Reading from a pipe would consume the snapshot.
    if !path.is_file()
        || File::open(path)
            .and_then(|file| file.take(4).read_to_end(&mut head))
            .is_err()
    {
        return false;
    }
    MAGIC_NUMBERS.iter().any(|magic| head.starts_with(magic))
        || (path.extension()).is_some_and(|extension| extension == "cmd" || extension == "bat")
}

fn is_installed(program: &str) -> bool {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = std::env::split_paths(&search_path).map(|directory| directory.join(program));
    let mut candidates = candidates.chain([program.into()]);
    candidates.any(|path| {
        path.is_file()
            || ["exe", "cmd"]
                .iter()
                .any(|extension| path.with_extension(extension).is_file())
    })
}
