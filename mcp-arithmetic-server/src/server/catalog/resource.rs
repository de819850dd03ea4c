use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use shared_protocol::mcp::{self, ResourceContents};

use crate::{HandlerContext, HandlerError};
use shared_protocol::{RawJson, Revision};

use super::handler::{Handler, NoArguments, Suggestions, box_handler};
use super::listing::impl_list_item;

/// A [resource](https://modelcontextprotocol.io/specification/2026-07-28/server/resources) at one URI.
///
/// ```
/// use mcp_arithmetic_server::Resource;
///
/// let pi = Resource::from_contents("math://pi", "pi", "text/plain", "3.14159");
/// let revision = Resource::new("math://revision", "revision", "text/plain", async |context| {
///     Ok(context.revision().to_string())
/// });
/// ```
pub struct Resource {
    pub(crate) definition: mcp::Resource,
    pub(crate) handler: Handler<Contents>,
}

/// A resource template. Each `{name}` in its URI pattern matches non-empty text without `/`, `?` or
/// `#`, and is deserialized into the `String` field of that name.
///
/// ```
/// use mcp_arithmetic_server::Template;
///
/// #[derive(serde::Deserialize)]
/// struct Table {
///     of: String,
/// }
///
/// let tables = Template::new("math://table/{of}", "table", "text/plain", async |Table { of }, _| {
///     let of: u16 = of.parse()?;
///     Ok((1..=10).map(|times| format!("{}\n", times * u32::from(of))).collect::<String>())
/// });
/// ```
pub struct Template {
    pub(crate) definition: mcp::ResourceTemplate,
    pub(crate) suggestions: Suggestions,
    pub(crate) handler: Handler<Contents>,
}

/// The contents of a resource.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Contents {
    /// Sent as `text`.
    Text(String),
    /// Sent as a Base64 `blob`.
    Bytes(Vec<u8>),
}

impl_debug!(Resource, definition);
impl_debug!(Template, definition);

impl Resource {
    /// Creates a resource whose contents `read` produces on each request.
    pub fn new<R, F>(
        uri: &str,
        name: &str,
        mime_type: &str,
        read: impl Fn(HandlerContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        R: Into<Contents> + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        Self {
            definition: mcp::Resource {
                uri: uri.into(),
                name: name.into(),
                mime_type: Some(mime_type.into()),
                ..Default::default()
            },
            handler: box_handler(move |NoArguments {}, context| read(context), R::into),
        }
    }

    /// Creates a resource with constant `contents`.
    pub fn from_contents(
        uri: &str,
        name: &str,
        mime_type: &str,
        contents: impl Into<Contents>,
    ) -> Self {
        let contents = contents.into();
        Self::new(uri, name, mime_type, move |_| {
            std::future::ready(Ok(contents.clone()))
        })
    }

    /// Applies `edit` to the definition that `resources/list` returns.
    pub fn edit_definition(mut self, edit: impl FnOnce(&mut mcp::Resource)) -> Self {
        edit(&mut self.definition);
        self
    }
}

impl Template {
    /// Creates a template. `read` receives the variables that `pattern` extracts from the URI.
    pub fn new<A, R, F>(
        pattern: &str,
        name: &str,
        mime_type: &str,
        read: impl Fn(A, HandlerContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Into<Contents> + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        Self {
            definition: mcp::ResourceTemplate {
                uri_template: pattern.into(),
                name: name.into(),
                mime_type: Some(mime_type.into()),
                ..Default::default()
            },
            suggestions: Suggestions::new(),
            handler: box_handler(read, R::into),
        }
    }

    /// Sets the completion `values` of `variable`, which are matched by prefix.
    pub fn suggestions(
        mut self,
        variable: &str,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        self.suggestions.insert(variable.into(), values);
        self
    }

    /// Applies `edit` to the definition that `resources/templates/list` returns.
    pub fn edit_definition(mut self, edit: impl FnOnce(&mut mcp::ResourceTemplate)) -> Self {
        edit(&mut self.definition);
        self
    }

    /// Returns the variables as a JSON object, if `uri` matches the pattern.
    pub(crate) fn match_uri(&self, uri: &str) -> Option<RawJson> {
        match_template(&self.definition.uri_template, uri)
            .map(|variables| RawJson::from_value(&variables))
    }
}

impl Contents {
    pub(crate) fn into_resource_contents(
        self,
        uri: String,
        mime_type: Option<String>,
    ) -> ResourceContents {
        let (text, blob) = match self {
            Self::Text(text) => (Some(text), None),
            Self::Bytes(bytes) => (None, Some(BASE64_STANDARD.encode(bytes))),
        };
        ResourceContents {
            uri,
            mime_type,
            text,
            blob,
            meta: None,
        }
    }
}

impl From<String> for Contents {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Contents {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

impl_list_item!(Resource, "resources", "resource", uri);

impl_list_item!(Template, "resourceTemplates", "template", uri_template);

/// Reverses the simple string expansion of
/// [RFC 6570](https://www.rfc-editor.org/rfc/rfc6570#section-3.2.2).
fn match_template<'a>(pattern: &'a str, uri: &str) -> Option<BTreeMap<&'a str, String>> {
    let mut parts = pattern.split('{').peekable();
    let mut rest = uri.strip_prefix(parts.next()?)?;
    let mut variables = BTreeMap::new();
    while let Some(part) = parts.next() {
        let (name, literal) = part.split_once('}')?;
        let value;
        (value, rest) = match parts.peek() {
            Some(_) => rest.split_once(literal)?,
            None => (rest.strip_suffix(literal)?, ""),
        };
        if value.is_empty() || value.contains(['/', '?', '#']) {
            return None;
        }
        variables.insert(name, percent_decode_str(value).decode_utf8().ok()?.into());
    }
    rest.is_empty().then_some(variables)
}

#[cfg(test)]
mod tests {
    use super::match_template;

    #[test]
    fn matches_each_variable_to_one_uri_segment() {
        let match_values = |uri| {
            match_template("x://{a}/in/{b}.txt", uri)
                .map(|variables| variables.into_values().collect::<Vec<_>>())
        };
        assert_eq!(match_values("x://1/in/2.txt").unwrap(), ["1", "2"]);
        assert_eq!(
            match_values("x://a%2Fb+c/in/n.txt.txt").unwrap(),
            ["a/b+c", "n.txt"]
        );
        for uri in [
            "x:///in/2.txt",
            "x://1/in/2/3.txt",
            "x://1/in/2.txt?",
            "y://1/in/2.txt",
            "x://%FF/in/2.txt",
        ] {
            assert_eq!(match_values(uri), None, "{uri}");
        }
    }
}
