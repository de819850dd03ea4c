//! Paginated lists, the log level and completion.

use shared_protocol::mcp::{
    CompleteParams, CompleteResult, Completion, Empty, Reference, SetLevelParams,
};

use super::dispatcher::{DispatchResult, REPLIED};
use super::request::RoutedRequest;
use super::response::ResponseWriter;
use crate::server::catalog::{Catalog, ListItem, Listing};

/// The maximum number of values in a completion result.
const MAX_VALUES: usize = 100;

impl RoutedRequest<'_> {
    pub(super) fn list_items<T: ListItem>(
        &self,
        select: fn(&Catalog) -> &Listing<T>,
        out: &mut Vec<u8>,
    ) -> DispatchResult {
        let (cursor, size) = (self.params.cursor.as_deref(), self.state.config.page_size);
        let (state, revision) = (self.state, self.peer.revision);
        ResponseWriter::new(self.id, revision, out)
            .write_result_with(&state.heads.list, |out| {
                select(&state.catalog.read()).write_page(cursor, size, revision, out)
            })?;
        REPLIED
    }

    pub(super) fn set_log_level(&self, out: &mut Vec<u8>) -> DispatchResult {
        let SetLevelParams { level } = self.decode_params()?;
        if let Some(session) = self.dispatcher.session {
            session.preferences.lock().log_level = level;
        }
        self.write_result(&Empty {}, out)
    }

    pub(super) fn complete_argument(&self, out: &mut Vec<u8>) -> DispatchResult {
        let params: CompleteParams = self.decode_params()?;
        let catalog = self.state.catalog.read();
        let suggestions = match &params.reference {
            Reference::Prompt { name } => Some(&catalog.prompts.require_item(name)?.suggestions),
            Reference::Resource { uri } if catalog.resources.get(uri).is_some() => None,
            Reference::Resource { uri } => Some(&catalog.templates.require_item(uri)?.suggestions),
        };
        let prefix = params.argument.value.to_lowercase();
        let values = suggestions.and_then(|suggestions| suggestions.get(&params.argument.name));
        let matching: Vec<_> = (values.into_iter().flatten())
            .filter(|value| value.to_lowercase().starts_with(&prefix))
            .collect();
        let completion = Completion {
            total: Some(matching.len() as u64),
            has_more: Some(matching.len() > MAX_VALUES),
            values: matching.into_iter().take(MAX_VALUES).cloned().collect(),
        };
        self.write_result(&CompleteResult { completion }, out)
    }
}
