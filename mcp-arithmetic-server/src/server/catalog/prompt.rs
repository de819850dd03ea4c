use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;
use shared_protocol::mcp::{self, Content, GetPromptResult, PromptArgument, PromptMessage, Role};

use crate::{HandlerContext, HandlerError};
use shared_protocol::{RawJson, Revision};

use super::handler::{Handler, Suggestions, box_handler, generate_schema};
use super::listing::impl_list_item;

/// A [prompt](https://modelcontextprotocol.io/specification/2026-07-28/server/prompts). Its arguments
/// are the fields of a struct, each a `String` or an `Option` of one.
///
/// ```
/// use mcp_arithmetic_server::Prompt;
/// use shared_protocol::mcp::Content;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Topic {
///     /// What to explain
///     topic: String,
/// }
///
/// let explain = Prompt::new("explain", "Asks for an explanation.", async |Topic { topic }, _| {
///     Ok(vec![Content::text(format!("Explain {topic} simply."))])
/// })
/// .suggestions("topic", ["fractions", "powers"]);
/// ```
pub struct Prompt {
    pub(super) definition: mcp::Prompt,
    pub(crate) suggestions: Suggestions,
    pub(crate) handler: Handler<GetPromptResult>,
}

impl_debug!(Prompt, definition);

impl Prompt {
    /// Creates a prompt whose messages all have the `user` role.
    pub fn new<A, F>(
        name: &str,
        description: &str,
        get: impl Fn(A, HandlerContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<Vec<Content>, HandlerError>> + Send + 'static,
    {
        let role = Role::User;
        let to_message = move |content| PromptMessage { role, content };
        Self::with_roles(name, description, move |arguments, context| {
            let contents = get(arguments, context);
            async move { Ok(contents.await?.into_iter().map(to_message).collect()) }
        })
    }

    /// Creates a prompt whose handler sets the role of each message.
    pub fn with_roles<A, F>(
        name: &str,
        description: &str,
        get: impl Fn(A, HandlerContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<Vec<PromptMessage>, HandlerError>> + Send + 'static,
    {
        let arguments = extract_arguments(&generate_schema::<A>(SchemaSettings::draft2020_12()));
        Self {
            definition: mcp::Prompt {
                name: name.into(),
                description: Some(description.into()),
                arguments: (!arguments.is_empty()).then_some(arguments),
                ..Default::default()
            },
            suggestions: Suggestions::new(),
            handler: box_handler(get, |messages| GetPromptResult {
                description: None,
                messages,
            }),
        }
    }

    /// Sets the completion `values` of `argument`, which are matched by prefix.
    pub fn suggestions(
        mut self,
        argument: &str,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        self.suggestions.insert(argument.into(), values);
        self
    }

    /// Applies `edit` to the definition that `prompts/list` returns.
    pub fn edit_definition(mut self, edit: impl FnOnce(&mut mcp::Prompt)) -> Self {
        edit(&mut self.definition);
        self
    }
}

impl_list_item!(Prompt, "prompts", "prompt", name);

fn extract_arguments(schema: &Value) -> Vec<PromptArgument> {
    let required = schema["required"].as_array();
    (schema["properties"].as_object().into_iter().flatten())
        .map(|(name, property)| PromptArgument {
            name: name.clone(),
            title: None,
            description: property["description"].as_str().map(Into::into),
            required: Some(required.into_iter().flatten().any(|other| other == name)),
        })
        .collect()
}
