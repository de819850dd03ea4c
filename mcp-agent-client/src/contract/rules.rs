//! One rule per kind of incompatible change. A rule at level MUST is breaking; the others warn.

use shared_protocol::conformance::Rule;

macro_rules! rules {
    ($($name:ident = $level:ident($id:literal, $clause:literal, $fix:literal);)*) => {
        $(
            #[doc = $clause]
            pub static $name: Rule = Rule::$level($id).clause($clause).fix($fix);
        )*
        /// Every rule, in report order.
        pub static RULES: &[&Rule] = &[$(&$name),*];
    };
}

rules! {
    REVISION_REMOVED = must(
        "contract/revision-removed",
        "The server still supports each protocol revision.",
        "Keep the revision until no client needs it."
    );
    CAPABILITY_REMOVED = must(
        "contract/capability-removed",
        "The server still declares each capability and extension.",
        "Keep the capability until no client needs it."
    );
    TOOL_REMOVED = must(
        "contract/tool-removed",
        "Each tool is still listed under its name.",
        "Keep the old tool next to its replacement, and deprecate it in its description."
    );
    INPUT_SCHEMA = must(
        "contract/input-schema",
        "A tool still accepts all arguments that it accepted.",
        "Keep accepting the old arguments, and make each new argument optional."
    );
    OUTPUT_SCHEMA = must(
        "contract/output-schema",
        "A tool's result still has each declared property, with a value that the old `outputSchema` allows.",
        "Keep the old properties and their types, or add a tool for the new result."
    );
    OUTPUT_SCHEMA_REMOVED = must(
        "contract/output-schema-removed",
        "A tool still declares its `outputSchema`.",
        "Keep the `outputSchema`, and keep returning `structuredContent`."
    );
    TASK_SUPPORT = must(
        "contract/task-support",
        "A tool can still be called in the same way: directly, or as a task.",
        "Set `execution.taskSupport` to `optional`."
    );
    RESOURCE_REMOVED = must(
        "contract/resource-removed",
        "Each resource is still listed under its URI.",
        "Keep serving the old URI."
    );
    TEMPLATE_REMOVED = must(
        "contract/template-removed",
        "Each resource template is still listed.",
        "Keep serving the old template."
    );
    MIME_TYPE = must(
        "contract/mime-type",
        "A resource or template keeps its MIME type.",
        "Serve the new format under a new URI."
    );
    PROMPT_REMOVED = must(
        "contract/prompt-removed",
        "Each prompt is still listed under its name.",
        "Keep the old prompt next to its replacement."
    );
    ARGUMENT_REMOVED = must(
        "contract/prompt-argument-removed",
        "A prompt still declares each of its arguments.",
        "Keep the old argument as an optional one."
    );
    ARGUMENT_REQUIRED = must(
        "contract/prompt-argument-required",
        "A prompt requires no argument that it did not require.",
        "Make the argument optional, with a default."
    );
    OUTPUT_PROPERTY_ADDED = should(
        "contract/output-property-added",
        "A tool's result has no property that the old `outputSchema` forbids.",
        "Check that clients list the tools again after a release, or leave `additionalProperties` open."
    );
    SAFETY_ANNOTATION = should(
        "contract/safety-annotation",
        "A tool keeps each safety claim of its annotations, on which hosts base their approvals.",
        "Restore the old behavior, or tell the users who have approved the tool."
    );
    DESCRIPTION = should(
        "contract/description",
        "The descriptions and instructions, which steer a model, are unchanged.",
        "Review the new text, and then update the snapshot."
    );
    SCHEMA_ANNOTATION = should(
        "contract/schema-annotation",
        "A schema keeps the descriptions and defaults on which its users rely.",
        "Review the change, and then update the snapshot."
    );
    METADATA = should(
        "contract/metadata",
        "The server keeps its change notifications, MIME type declarations, template variables and order of prompt arguments.",
        "Check that no client relies on the old metadata, and then update the snapshot."
    );
    UNDECIDED = should(
        "contract/undecided",
        "Each schema change can be proved compatible.",
        "Compare the two schemas manually, and then update the snapshot."
    );
}
