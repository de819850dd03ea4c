//! The structure of a test file.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::document::VERSION;
use super::error::TestFileError;
use super::step::{Step, parse_timeout};
use super::template::{ENVIRONMENT_PREFIX, Scope, Variables};
use crate::text::impl_opaque_debug;
use crate::text_file::read_text;
use crate::yaml::{Fields, Node, ParseError, Position, parse_yaml};

const MAX_FILE_BYTES: u64 = 16 << 20;
pub(super) const FILE_KEYS: &[&str] = &["version", "server", "timeout", "tests"];
pub(super) const TEST_KEYS: &[&str] = &["name", "timeout", "steps"];

/// A validated test file.
#[non_exhaustive]
pub struct TestFile {
    /// The path from which the file was read.
    pub path: PathBuf,
    /// The target that the file names. A command is meant to run in the file's directory.
    pub server: Option<String>,
    /// The tests, in file order. There is at least one.
    pub tests: Vec<Test>,
}

/// A sequence of steps that runs in one session.
#[derive(Clone)]
pub struct Test {
    /// The name, which is the subject of the test's checks in a report.
    pub name: String,
    pub(super) path: PathBuf,
    pub(super) position: Position,
    pub(super) steps: Vec<Step>,
    environment: Vec<(String, Position)>,
}

impl_opaque_debug!(TestFile, Test);

impl TestFile {
    /// Loads a file of at most 16 MiB, in UTF-8 or in UTF-16 with a byte order mark.
    pub fn from_file(path: &Path) -> Result<Self, TestFileError> {
        let text = File::open(path).and_then(|file| read_text(file, MAX_FILE_BYTES));
        let text = text.map_err(|error| TestFileError {
            path: path.to_owned(),
            position: None,
            message: format!("cannot read the test file: {error}"),
        })?;
        Self::from_yaml(&text, path)
    }

    /// Parses `text`. Errors and reports refer to it as `path`.
    pub fn from_yaml(text: &str, path: &Path) -> Result<Self, TestFileError> {
        parse_file(text, path).map_err(|error| error.with_path(path))
    }
}

impl Test {
    /// Fails if an environment variable that the test uses is unset or empty.
    pub fn validate_environment(&self) -> Result<(), TestFileError> {
        self.read_environment().map(drop)
    }

    pub(super) fn read_environment(&self) -> Result<Variables, TestFileError> {
        let variables = self.environment.iter().map(|(name, position)| {
            // CI systems set a missing secret to an empty string, which every text contains.
            match std::env::var(name) {
                Ok(value) if !value.is_empty() => {
                    Ok((format!("{ENVIRONMENT_PREFIX}{name}"), value.into()))
                }
                _ => {
                    let message = format!("the environment variable {name} is unset or empty");
                    Err(position.create_error(message).with_path(&self.path))
                }
            }
        });
        variables.collect()
    }

    /// Formats `position` as `FILE:LINE`.
    pub(super) fn format_location(&self, position: Position) -> String {
        format!("{}:{}", self.path.display(), position.line)
    }
}

fn parse_file(text: &str, path: &Path) -> Result<TestFile, ParseError> {
    let root = parse_yaml(text)?;
    if root.get_scalar() == Some(&Value::Null) {
        return Err(Position::START.create_error("the file has no tests"));
    }
    // The version is validated first, because another version may have other keys.
    let mut entries = root.get_entries("a test file")?.iter();
    if let Some(entry) = entries.find(|entry| entry.key == "version")
        && entry.value.get_scalar().and_then(Value::as_f64) != Some(VERSION as f64)
    {
        let message = format!("unsupported `version`; expected the number {VERSION}");
        return Err(entry.value.create_error(message));
    }
    let fields = root.get_fields("a test file", FILE_KEYS)?;
    let server = fields.get("server").map(parse_server).transpose()?;
    let timeout = parse_timeout(&fields)?;
    let mut names = HashSet::new();
    let tests = get_required_items(&root, &fields, "the file", "tests")?
        .iter()
        .map(|node| {
            let test = parse_test(node, path, timeout)?;
            match names.insert(test.name.clone()) {
                true => Ok(test),
                false => {
                    Err(node.create_error(format_args!("another test is named `{}`", test.name)))
                }
            }
        });
    Ok(TestFile {
        path: path.to_owned(),
        server,
        tests: tests.collect::<Result<_, _>>()?,
    })
}

fn parse_server(node: &Node) -> Result<String, ParseError> {
    match node.get_text("`server`")? {
        text if text.trim().is_empty() => Err(node.create_error("`server` is empty")),
        text if text.contains("{{") => Err(node.create_error(
            "`server` takes no placeholders; a command inherits the environment, and can start with NAME=${NAME}",
        )),
        text => Ok(text.to_owned()),
    }
}

fn parse_test(
    node: &Node,
    path: &Path,
    file_timeout: Option<Duration>,
) -> Result<Test, ParseError> {
    let fields = node.get_fields("a test", TEST_KEYS)?;
    let name = fields
        .get("name")
        .map(|name| name.get_text("`name`"))
        .transpose()?;
    let name = name.map(str::trim).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| node.create_error("the test has no `name`"))?;
    let timeout = parse_timeout(&fields)?.or(file_timeout);
    let mut scope = Scope::default();
    let steps = get_required_items(node, &fields, "the test", "steps")?.iter();
    let steps = steps.map(|step| Step::parse(step, timeout, &mut scope));
    Ok(Test {
        // A report could not show a control character in the command that reruns the test.
        name: name.replace(char::is_control, " "),
        path: path.to_owned(),
        position: node.position,
        steps: steps.collect::<Result<_, _>>()?,
        environment: scope.environment,
    })
}

/// Returns the items of `key`, which must be a non-empty list in the `fields` of `parent`.
fn get_required_items<'a>(
    parent: &Node,
    fields: &Fields<'a>,
    parent_name: &str,
    key: &str,
) -> Result<&'a [Node], ParseError> {
    let node = fields
        .get(key)
        .filter(|node| node.get_scalar() != Some(&Value::Null));
    match node
        .map(|node| node.get_items(&format!("`{key}`")))
        .transpose()?
    {
        None | Some([]) => Err(parent.create_error(format_args!("{parent_name} has no {key}"))),
        Some(items) => Ok(items),
    }
}
