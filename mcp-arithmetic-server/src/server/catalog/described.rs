//! Lists the items that a [`Responder`](crate::Responder) serves.

use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt;
use shared_protocol::mirror::MirroredParam;

use super::{Catalog, Handler, Prompt, Resource, Template, Tool, ToolHandler};
use crate::Description;

const UNANSWERED: &str = "the responder did not answer, and the item has no handler";

impl Catalog {
    pub(crate) fn add_description(&mut self, description: &Description) {
        let mut features = self.features;
        for definition in description.tools.iter().cloned() {
            // Unlike `Tool::raw`, this accepts the defects of the server that is described.
            let mirrored_params = MirroredParam::collect_from_schema(&definition.input_schema);
            self.add_tool(Tool {
                mirrored_params: mirrored_params.unwrap_or_default(),
                handler: ToolHandler::Async(create_failing_handler()),
                is_task: false,
                definition,
            });
        }
        for definition in description.resources.iter().cloned() {
            let handler = create_failing_handler();
            self.add_resource(Resource {
                definition,
                handler,
            });
        }
        for definition in description.templates.iter().cloned() {
            self.add_template(Template {
                definition,
                suggestions: Default::default(),
                handler: create_failing_handler(),
            });
        }
        for definition in description.prompts.iter().cloned() {
            self.add_prompt(Prompt {
                definition,
                suggestions: Default::default(),
                handler: create_failing_handler(),
            });
        }
        let (declared, listed) = (&description.capabilities, self.features);
        features.tools = listed.tools || declared.tools.is_some();
        features.resources = listed.resources || declared.resources.is_some();
        features.prompts = listed.prompts || declared.prompts.is_some();
        features.completions |= declared.completions.is_some();
        features.logging |= declared.logging.is_some();
        self.features = features;
    }
}

fn create_failing_handler<T: Send + 'static>() -> Handler<T> {
    Arc::new(|_, _| ready(Err(UNANSWERED.into())).boxed())
}
