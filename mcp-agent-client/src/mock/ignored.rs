//! Selects the volatile arguments, such as a timestamp or an idempotency key.

use std::str::FromStr;

/// An argument that is ignored in matching, parsed from `[NAME:]PATH`.
///
/// `NAME` restricts it to one tool or prompt. `PATH` is a list of member names or indexes with `.`
/// between them, or a JSON Pointer. The segment `*` selects every member or item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IgnoredArgument {
    pub(super) item_name: Option<String>,
    pub(super) path: Vec<String>,
}

/// The text of an [`IgnoredArgument`] has an empty name or segment.
#[derive(Debug, thiserror::Error)]
#[error("expected the path of an argument, such as `request_id` or `items.*.time`")]
pub struct IgnoredArgumentError;

impl IgnoredArgument {
    /// Parses `text` as a path, in which a colon has no meaning.
    pub(super) fn from_path(
        item_name: Option<&str>,
        text: &str,
    ) -> Result<Self, IgnoredArgumentError> {
        let unescape = |segment: &str| segment.replace("~1", "/").replace("~0", "~");
        let path: Vec<String> = match text.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(unescape).collect(),
            None => text.split('.').map(Into::into).collect(),
        };
        if item_name == Some("") || path.iter().any(String::is_empty) {
            return Err(IgnoredArgumentError);
        }
        let item_name = item_name.map(Into::into);
        Ok(Self { item_name, path })
    }

    pub(super) fn applies_to(&self, name: &str) -> bool {
        self.item_name.as_deref().is_none_or(|own| own == name)
    }
}

impl FromStr for IgnoredArgument {
    type Err = IgnoredArgumentError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':').filter(|_| !text.starts_with('/')) {
            Some((name, path)) => Self::from_path(Some(name), path),
            None => Self::from_path(None, text),
        }
    }
}
