use serde::Deserialize;
use serde_json::{Value, json};
use shared_protocol::Revision;
use shared_protocol::mcp::{Empty, method};

/// A capability that a client must declare before the server may send the corresponding request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientCapability {
    /// `elicitation/create` in form mode.
    FormElicitation,
    /// `elicitation/create` in URL mode.
    UrlElicitation,
    /// `sampling/createMessage`.
    Sampling,
    /// `sampling/createMessage` with `tools` or `toolChoice`.
    SamplingWithTools,
    /// `roots/list`.
    Roots,
}

/// The capabilities that a client declared, in a compact form that deserializes without allocating.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(expecting = "an object of capabilities")]
pub(crate) struct DeclaredCapabilities {
    elicitation: Option<Elicitation>,
    sampling: Option<Sampling>,
    roots: Option<Empty>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
struct Elicitation {
    form: Option<Empty>,
    url: Option<Empty>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
struct Sampling {
    tools: Option<Empty>,
}

impl ClientCapability {
    /// Returns the method of the request that this capability permits.
    pub(super) fn get_method(self) -> &'static str {
        match self {
            Self::FormElicitation | Self::UrlElicitation => method::ELICIT,
            Self::Sampling | Self::SamplingWithTools => method::CREATE_MESSAGE,
            Self::Roots => method::ROOTS_LIST,
        }
    }

    /// Returns the minimal `capabilities` object that declares this capability.
    pub(super) fn to_declaration(self) -> Value {
        match self {
            Self::FormElicitation => json!({ "elicitation": { "form": {} } }),
            Self::UrlElicitation => json!({ "elicitation": { "url": {} } }),
            Self::Sampling => json!({ "sampling": {} }),
            Self::SamplingWithTools => json!({ "sampling": { "tools": {} } }),
            Self::Roots => json!({ "roots": {} }),
        }
    }
}

impl DeclaredCapabilities {
    pub(crate) fn contains(self, capability: ClientCapability, revision: Revision) -> bool {
        let elicitation = self.elicitation.filter(|_| revision.has_elicitation());
        match capability {
            // An `elicitation` object with no mode implies form mode.
            ClientCapability::FormElicitation => {
                elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
            }
            ClientCapability::UrlElicitation => {
                revision.has_url_elicitation()
                    && elicitation.is_some_and(|modes| modes.url.is_some())
            }
            ClientCapability::Sampling => self.sampling.is_some(),
            ClientCapability::SamplingWithTools => self
                .sampling
                .is_some_and(|sampling| sampling.tools.is_some()),
            ClientCapability::Roots => self.roots.is_some(),
        }
    }
}
