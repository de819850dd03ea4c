//! The registry of tools, resources, templates and prompts, and their public types.

mod described;
mod handler;
mod listing;
mod prompt;
mod resource;
mod tool;

pub use handler::NoArguments;
pub(crate) use handler::{Handler, box_handler, serialize_object};
pub(crate) use listing::{ListItem, Listing};
pub use prompt::Prompt;
pub use resource::{Contents, Resource, Template};
pub(crate) use tool::ToolHandler;
pub use tool::{ExtensionResult, Structured, Tool, ToolOutput, ToolResponse};

#[derive(Default)]
pub(crate) struct Catalog {
    pub tools: Listing<Tool>,
    pub resources: Listing<Resource>,
    pub templates: Listing<Template>,
    pub prompts: Listing<Prompt>,
    pub features: Features,
}

/// The features to advertise, derived from registrations. Removing an entry does not clear a flag.
#[derive(Clone, Copy, Default)]
pub(crate) struct Features {
    pub tools: bool,
    pub resources: bool,
    pub prompts: bool,
    pub completions: bool,
    /// At least one handler receives a context, and can therefore log.
    pub logging: bool,
}

impl Catalog {
    pub(crate) fn add_tool(&mut self, tool: Tool) {
        self.features.logging |= matches!(tool.handler, ToolHandler::Async(_));
        self.features.tools = true;
        self.tools.insert(tool);
    }

    pub(crate) fn add_resource(&mut self, resource: Resource) {
        self.features.resources = true;
        self.features.logging = true;
        self.resources.insert(resource);
    }

    pub(crate) fn add_template(&mut self, template: Template) {
        self.features.resources = true;
        self.features.logging = true;
        self.features.completions |= !template.suggestions.is_empty();
        self.templates.insert(template);
    }

    pub(crate) fn add_prompt(&mut self, prompt: Prompt) {
        self.features.prompts = true;
        self.features.logging = true;
        self.features.completions |= !prompt.suggestions.is_empty();
        self.prompts.insert(prompt);
    }
}
