//! Infers what a property denotes, from its name, format and description.

use serde_json::Value;

use super::prose::limit_text;
use super::safety::{Access, READING_VERBS};
use super::words::Words;
use crate::json_schema::traverse::get_members;

/// The last words of the name of a property that identifies an existing entity.
pub(super) const IDENTIFIER_WORDS: &str =
    "id uuid guid pid key slug name number index handle identifier arn";
/// The last words of a property that a tool such as `update_status` sets, and that is no entity.
const ATTRIBUTE_WORDS: &str = "status state priority level title description text color quantity";
const DIRECTORY_WORDS: &str = "dir directory folder cwd workdir";
const FILE_WORDS: &str = "file filename filepath";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Identifier,
    File,
    Directory,
    /// A path that the tool writes to.
    Output,
    Url,
    Host,
    /// Text that the server may execute: a query, a command or source code.
    Query,
    Other,
}

/// The words of a tool's name and of its description.
#[derive(Clone)]
pub(super) struct ToolWords {
    pub name: Words,
    pub description: Words,
}

impl ToolWords {
    pub(super) fn new(tool: &Value) -> Self {
        let [name, description] = ["name", "description"]
            .map(|key| Words::new(limit_text(tool[key].as_str().unwrap_or_default())));
        Self { name, description }
    }
}

/// A property, and the tool that it belongs to.
pub(super) struct Property<'a> {
    pub name: Words,
    pub format: &'a str,
    /// The property's description, followed by the lines of the tool's description that mention it.
    pub description: String,
    pub description_words: Words,
    pub tool_name: &'a Words,
    pub tool_description: &'a Words,
}

impl Role {
    pub(super) fn is_path(self) -> bool {
        matches!(self, Self::File | Self::Directory | Self::Output)
    }
}

/// Whether `tool` takes a program or a formula, so that a runtime's error may be its answer.
pub(crate) fn has_executable_argument(tool: &Value) -> bool {
    let words = ToolWords::new(tool);
    get_members(&tool["inputSchema"]["properties"]).any(|(name, schema)| {
        let property = Property::new(
            &words,
            name,
            schema["description"].as_str().unwrap_or_default(),
        );
        property.infer_role(Access::Read) == Role::Query && property.is_executable()
    })
}

impl<'a> Property<'a> {
    /// Creates a property without a `format`, or lines from the tool's description.
    pub(super) fn new(tool: &'a ToolWords, name: &str, description: &str) -> Self {
        Self {
            name: Words::new(limit_text(name)),
            format: "",
            description: limit_text(description).to_owned(),
            description_words: Words::new(limit_text(description)),
            tool_name: &tool.name,
            tool_description: &tool.description,
        }
    }

    /// Whether a property with [`Role::Query`] is in a formal language, unlike a search term.
    pub(super) fn is_executable(&self) -> bool {
        !self.name.ends_with_any("query")
            || self.find_query().is_some()
            || self.tool_name.has_any("execute exec run") && !self.tool_name.has_any(READING_VERBS)
    }

    pub(super) fn infer_role(&self, access: Access) -> Role {
        let (name, description) = (&self.name, &self.description_words);
        let summary = Words(description.0.iter().take(4).cloned().collect());
        let is_file_name = name.ends_with_any("name") && name.has_any("file dir directory folder");
        let is_source_code = name.ends_with_any("code")
            && (description.has_any("source snippet execute run evaluate python javascript")
                || self.tool_name.has_any("execute exec run eval evaluate"));
        let is_network_address = name.ends_with_any("addr server")
            || name.ends_with_any("address target")
                && !name.has_any("email mail")
                && description.has_any("server host hostname connect ip");
        match self.format {
            "uri" | "url" | "iri" | "uri-reference" => Role::Url,
            "hostname" | "idn-hostname" | "ipv4" | "ipv6" => Role::Host,
            "path" | "file-path" | "directory-path" => self.infer_path_role(),
            _ if name.ends_with_any("url uri href link endpoint webhook website") => Role::Url,
            _ if name.has_any("host hostname domain fqdn ip") && !name.has_any("id") => Role::Host,
            _ if is_network_address => Role::Host,
            _ if is_file_name
                || ["path root", DIRECTORY_WORDS, FILE_WORDS]
                    .iter()
                    .any(|list| name.ends_with_any(list)) =>
            {
                self.infer_path_role()
            }
            _ if name.ends_with_any(IDENTIFIER_WORDS) => Role::Identifier,
            _ if is_source_code
                || name.ends_with_any(
                    "query sql statement command cmd script expression expr cypher graphql jq xpath",
                ) =>
            {
                Role::Query
            }
            _ if summary.has_any("url") => Role::Url,
            _ if summary.has_any("host hostname") => Role::Host,
            _ if summary.has_any("path filename directory") || summary.0.windows(2).any(|pair| pair == ["file", "to"]) => self.infer_path_role(),
            _ if summary.has_any("sql command script statement") => Role::Query,
            _ if name.ends_with_any(ATTRIBUTE_WORDS) && !summary.has_any("id identifier") => Role::Other,
            // `issue` of `close_issue` is an id.
            _ if access == Access::Write
                && (summary.has_any("id identifier") || name.has_overlap(self.tool_name) && !self.tool_name.has_any("set create add")) =>
            {
                Role::Identifier
            }
            _ => Role::Other,
        }
    }

    fn infer_path_role(&self) -> Role {
        let find_role = |words: &Words, directory_words| match () {
            () if words.has_any(DIRECTORY_WORDS) || words.has_any(directory_words) => {
                Some(Role::Directory)
            }
            () => words.has_any(FILE_WORDS).then_some(Role::File),
        };
        let output_words = "output out destination dest dst save export target to new result";
        if self.name.has_any(output_words) || self.description_words.has_any("save write") {
            return Role::Output;
        }
        let summary = Words(self.description_words.0.iter().take(6).cloned().collect());
        (self.name.has_any(FILE_WORDS).then_some(Role::File))
            .or_else(|| find_role(&self.name, "repo repository root project workspace"))
            .or_else(|| find_role(&summary, "repo repository"))
            .or_else(|| find_role(self.tool_name, "list ls tree search find glob grep scan"))
            .unwrap_or(Role::File)
    }
}
