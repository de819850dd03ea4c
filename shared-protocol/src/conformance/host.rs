//! The hosts whose restrictions the `hosts` rules describe.

/// An application or a model provider that rejects some valid MCP servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Host {
    /// Claude's applications and the Anthropic API.
    Claude,
    /// ChatGPT, Codex and the OpenAI API.
    OpenAi,
    /// Gemini CLI and the Gemini API.
    Gemini,
    /// Visual Studio Code with GitHub Copilot.
    VsCode,
    /// Cursor.
    Cursor,
}

impl Host {
    /// Every host.
    pub const ALL: [Self; 5] = [
        Self::Claude,
        Self::OpenAi,
        Self::Gemini,
        Self::VsCode,
        Self::Cursor,
    ];

    /// Returns the host's lowercase name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::OpenAi => "openai",
            Self::Gemini => "gemini",
            Self::VsCode => "vscode",
            Self::Cursor => "cursor",
        }
    }
}

/// A public report, or source code, that shows a product rejecting what a rule forbids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostSource {
    /// The host that the product belongs to, or `None` for a class of other clients.
    pub host: Option<Host>,
    /// The application or API, such as `Claude Desktop`.
    pub product: &'static str,
    /// The date of the report, or of the commit that `url` names, as `YYYY-MM-DD`.
    pub date: &'static str,
    /// The location of the report or the code.
    pub url: &'static str,
}

impl HostSource {
    /// Whether `hosts` includes its host. A source without a host requires every host.
    pub fn is_selected_by(&self, hosts: &[Host]) -> bool {
        match self.host {
            Some(host) => hosts.contains(&host),
            None => Host::ALL.iter().all(|host| hosts.contains(host)),
        }
    }
}
