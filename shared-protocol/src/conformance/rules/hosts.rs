//! Constructs that the specification allows but known hosts reject.

use super::STREAMABLE;
use crate::Revision::*;
use crate::conformance::{Host, HostSource, Rule};

const CLAUDE: Option<Host> = Some(Host::Claude);
const OPENAI: Option<Host> = Some(Host::OpenAi);
const GEMINI: Option<Host> = Some(Host::Gemini);
const VSCODE: Option<Host> = Some(Host::VsCode);
const CURSOR: Option<Host> = Some(Host::Cursor);
const OTHER: Option<Host> = None;

/// Builds the sources of a rule from rows of host, product, date and path on GitHub.
macro_rules! list_sources {
    ($($host:ident $product:literal $date:literal $path:literal;)+) => {
        &[$(HostSource {
            host: $host,
            product: $product,
            date: $date,
            url: concat!("https://github.com/", $path),
        }),+]
    };
}

rules! {
    TOOL_NAME = Rule::compat("hosts/tool-name")
        .clause("A tool's `name` has only ASCII letters, digits, underscores and hyphens. Its length is at most 64 \
            for Claude and OpenAI, and 58 for Cursor, whose limit includes the server's name.")
        .fix("Shorten the name, and replace other characters with underscores.")
        .sources(list_sources! {
            CLAUDE "Claude Desktop" "2026-08-02" "evoila/meho/issues/2745";
            OPENAI "OpenAI API" "2026-12-30"
                "openai/openai-python/blob/3b72e6a13e23e746405fd3fe0b30746cda2c5532/src/openai/types/shared/function_definition.py";
            CURSOR "Cursor" "2026-02-27" "ComposioHQ/composio/issues/2788";
        });
    TOOL_COUNT = Rule::compat("hosts/tool-count")
        .clause("A server lists at most 128 tools for OpenAI, and 512 for Gemini; they reject a request with more.")
        .fix("Merge related tools, or let users enable them in groups.")
        .sources(list_sources! {
            OPENAI "OpenAI API" "2025-11-19" "obot-platform/mcp-catalog/issues/516";
            GEMINI "Gemini CLI" "2026-04-15" "google-gemini/gemini-cli/issues/25440";
        });
    DESCRIPTION_LENGTH = Rule::compat("hosts/description-length")
        .clause("A tool's `description` has at most 16,384 characters, and the server's `instructions` at most 4,096; \
            Claude Code truncates longer text.")
        .fix("Shorten the text, and put the essential part first.")
        .sources(list_sources! {
            CLAUDE "Claude Code" "2026-10-09"
                "anthropics/claude-code/blob/2301018b1f61073c501a8e7a4813ef48c239163b/CHANGELOG.md";
        });
    PROPERTY_NAME = Rule::compat("hosts/property-name")
        .clause("A top-level property name in an `inputSchema` is 1 to 64 ASCII letters, digits, underscores, hyphens \
            and dots; Claude rejects other names.")
        .fix("Rename the property, and map it to the original name inside the tool.")
        .sources(list_sources! {
            CLAUDE "Claude API" "2026-09-02" "decocms/studio/pull/6874";
        });
    ROOT_COMBINATOR = Rule::compat("hosts/root-combinator")
        .clause("An `inputSchema` has no `anyOf`, `oneOf` or `allOf` at its root; Claude and OpenAI reject them. \
            OpenAI also rejects `not` and `enum` there.")
        .fix("List all properties at the root, and validate their combinations in the tool.")
        .sources(list_sources! {
            CLAUDE "Claude API" "2026-07-17" "abhigyanpatwari/GitNexus/issues/2525";
            OPENAI "OpenAI API" "2026-01-14" "langchain-ai/langchainjs/issues/9804";
        });
    ARRAY_ITEMS = Rule::compat("hosts/array-items")
        .clause("Every array in an `inputSchema` has `items`; VS Code and OpenAI reject an array without it.")
        .fix("Add `items`, even if it is `{}`.")
        .sources(list_sources! {
            VSCODE "VS Code" "2026-08-08"
                "microsoft/vscode/blob/b285c0292b56772e2784d014ac1dbcf809c58a17/extensions/copilot/src/extension/tools/common/toolSchemaNormalizer.ts";
            OPENAI "OpenAI API" "2026-04-14" "yangtaihong59/siyuan-plugins-mcp-sisyphus/issues/13";
        });
    INPUT_DIALECT = Rule::compat("hosts/input-dialect")
        .clause("An `inputSchema` has no array as `items`, which Claude rejects, and no boolean as `exclusiveMinimum` \
            or `exclusiveMaximum`, which VS Code also rejects.")
        .fix("Describe a tuple with one `items` schema, `minItems` and `maxItems`. Make an exclusive bound a number.")
        .sources(list_sources! {
            CLAUDE "Claude API" "2026-08-17" "hyperdxio/hyperdx/pull/2925";
            VSCODE "VS Code" "2026-08-08"
                "microsoft/vscode/blob/b285c0292b56772e2784d014ac1dbcf809c58a17/src/vs/workbench/contrib/mcp/common/mcpServer.ts";
        });
    SCHEMA_REF = Rule::compat("hosts/schema-ref")
        .clause("No `$ref` in an `inputSchema` forms a cycle of required values; Gemini rejects such a cycle.")
        .fix("Make a property in the cycle optional or nullable, or inline the definition to a fixed depth.")
        .sources(list_sources! {
            GEMINI "Gemini API" "2026-05-27" "juspay/juspay-mcp/pull/132";
        });
    TYPE_LIST = Rule::compat("hosts/type-list")
        .clause("No `type` in an `inputSchema` is an array; Gemini's OpenAI-compatible endpoint and its `parameters` \
            field reject type arrays.")
        .fix("Use `anyOf` with one type in each branch, or a single type.")
        .sources(list_sources! {
            GEMINI "Gemini API" "2026-09-17" "aoci-spec/aoci-code/issues/61";
        });
    EMPTY_ENUM_VALUE = Rule::compat("hosts/empty-enum-value")
        .clause("No `enum` in an `inputSchema` contains the empty string; Gemini's `parameters` field rejects it.")
        .fix("Remove the empty string, and make the property optional.")
        .sources(list_sources! {
            GEMINI "Gemini API" "2026-04-24" "sbroenne/mcp-server-excel/issues/607";
        });
    PATTERN_LOOKAROUND = Rule::compat("hosts/pattern-lookaround")
        .clause("No `pattern` in an `inputSchema` has a lookahead or lookbehind; OpenAI rejects them.")
        .fix("Remove the lookaround from the pattern, and enforce it inside the tool.")
        .sources(list_sources! {
            OPENAI "OpenAI API" "2026-09-10" "cline/cline/pull/14019";
        });
    PATTERN_UNICODE = Rule::compat("hosts/pattern-unicode")
        .clause("Each `pattern` in an `inputSchema` is valid with the `u` flag; JavaScript validators set it, and \
            fail every call otherwise.")
        .fix("Remove needless escapes, such as `\\:` or `\\_`, and escape literal braces.")
        .sources(list_sources! {
            OTHER "LangChain.js" "2026-08-12" "langchain-ai/langchainjs/issues/11351";
        });
    OUTPUT_DIALECT = Rule::compat("hosts/output-dialect")
        .since(V2025_06_18)
        .clause("An `outputSchema` declares no dialect older than 2020-12, such as draft-07; Claude Desktop does not \
            call such a tool.")
        .fix("Remove `$schema` from the `outputSchema`, or generate JSON Schema 2020-12.")
        .sources(list_sources! {
            CLAUDE "Claude Desktop" "2026-08-12" "anthropics/claude-code/issues/86142";
        });
    OUTPUT_TUPLE = Rule::compat("hosts/output-tuple")
        .since(V2025_06_18)
        .clause("An `outputSchema` does not combine `prefixItems` with `\"items\": false`; Cursor and Gemini CLI \
            validate as draft-07, and reject every element.")
        .fix("Replace `\"items\": false` with `maxItems`.")
        .sources(list_sources! {
            CURSOR "Cursor" "2026-09-04" "ScriptedAlchemy/agent-bundle/issues/563";
            GEMINI "Gemini CLI" "2026-12-30"
                "google-gemini/gemini-cli/blob/4b0312ccb8e66991d2d927894b1baf2eaf4c3268/packages/core/src/tools/mcp-client.ts";
        });
    RESULT_FORMAT = Rule::compat("hosts/result-format")
        .since(V2025_06_18)
        .clause("Strings in `structuredContent` match their `format` in the `outputSchema`; Claude, Cursor and Gemini \
            CLI discard the result otherwise.")
        .fix("Correct the value or remove `format`. A `date-time` needs an offset, such as `Z`.")
        .sources(list_sources! {
            CLAUDE "Claude Desktop" "2026-09-02" "Ilmar7786/marzban-sdk/issues/112";
            CURSOR "Cursor" "2025-10-22" "Wh1isper/mcp-email-server/issues/64";
            GEMINI "Gemini CLI" "2026-12-30"
                "google-gemini/gemini-cli/blob/4b0312ccb8e66991d2d927894b1baf2eaf4c3268/packages/core/src/tools/mcp-client.ts";
        });
    ERROR_STRUCTURED_CONTENT = Rule::compat("hosts/error-structured-content")
        .since(V2025_06_18)
        .clause("A result with `isError` has no `structuredContent` that violates the `outputSchema`; clients on \
            TypeScript SDK 1.x, such as Gemini CLI, replace the tool's error with their own.")
        .fix("Omit `structuredContent` from error results, or describe it in the `outputSchema`.")
        .sources(list_sources! {
            OTHER "clients on TypeScript SDK 1.x" "2026-09-02" "modelcontextprotocol/typescript-sdk/issues/2748";
            GEMINI "Gemini CLI" "2026-12-30"
                "google-gemini/gemini-cli/blob/4b0312ccb8e66991d2d927894b1baf2eaf4c3268/packages/core/src/tools/mcp-client.ts";
        });
    IMAGE_MIME_TYPE = Rule::compat("hosts/image-mime-type")
        .clause("The `mimeType` of an image in a tool result matches its bytes; Claude rejects a mismatch.")
        .fix("Derive `mimeType` from the encoded image.")
        .sources(list_sources! {
            CLAUDE "Claude API" "2026-03-24" "AnimaApp/anima-sdk/issues/84";
        });
    IMAGE_FORMAT = Rule::compat("hosts/image-format")
        .clause("An image in a tool result is PNG, JPEG, GIF or WebP; Claude accepts no other format.")
        .fix("Convert the image to PNG, or return it as a resource.")
        .sources(list_sources! {
            CLAUDE "Claude API" "2026-02-24" "anthropics/claude-code/issues/28279";
        });
    RESULT_TYPE = Rule::compat("hosts/result-type-too-early")
        .until(V2025_11_25)
        .clause("An empty result, such as that of `logging/setLevel`, has no `resultType` before 2026-07-28; clients \
            on TypeScript SDK 1.x reject it.")
        .fix("Add `resultType` only for the revisions that define it.")
        .sources(list_sources! {
            OTHER "clients on TypeScript SDK 1.x" "2026-07-27" "modelcontextprotocol/csharp-sdk/pull/1753";
        });
    CORS_ALLOW_HEADERS = Rule::compat("hosts/cors-allow-headers")
        .over(STREAMABLE)
        .clause("A server that supports CORS allows the `Mcp-*` request headers in its preflight response; browsers \
            block requests with other headers.")
        .fix("Add the headers to `Access-Control-Allow-Headers`.")
        .sources(list_sources! {
            OTHER "browser-based clients" "2026-04-23" "netdata/netdata/pull/22258";
        });
    CORS_EXPOSE_SESSION = Rule::compat("hosts/cors-expose-session")
        .over(STREAMABLE)
        .until(V2025_11_25)
        .clause("A server that supports CORS and issues session ids exposes `Mcp-Session-Id`; browsers hide it from \
            the client otherwise.")
        .fix("Add `Mcp-Session-Id` to `Access-Control-Expose-Headers`.")
        .sources(list_sources! {
            OTHER "browser-based clients" "2026-07-07" "GDKsoftware/Delphi-MCP-Server/pull/16";
        });
}
