//! Terminal prompts for [elicitation](https://modelcontextprotocol.io/specification/2026-07-28/client/elicitation).

use std::io::{self, Write};

use indicatif::ProgressDrawTarget;
use serde_json::{Value, json};
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{ElicitAction, ElicitParams, ElicitResult, JsonObject};
use tokio::sync::{Mutex, MutexGuard, Notify};
use url::Url;

use super::terminal::{PROGRESS_BARS, print_warning, to_display_string};
use crate::client::ClientBuilder;
use crate::json_schema::{self, FormatValidation};
use crate::report::escape::{escape_line, escape_text};

/// Locked by the dialog or the line editor that reads from the terminal.
static STDIN_LOCK: Mutex<()> = Mutex::const_new(());
static DIALOG_CANCELLATION: Notify = Notify::const_new();

/// Cancels the pending dialogs, and defers new ones until the guard is dropped.
pub(super) async fn take_stdin() -> MutexGuard<'static, ()> {
    DIALOG_CANCELLATION.notify_waiters();
    STDIN_LOCK.lock().await
}

/// Adds handlers that prompt for form and URL elicitations on the terminal.
pub(super) fn add_elicitation_handlers(builder: ClientBuilder) -> ClientBuilder {
    let server = builder.target().to_string();
    let handler = move |params| handle_elicitation(server.clone(), params);
    builder
        .on_elicitation(handler.clone())
        .on_url_elicitation(handler)
}

async fn handle_elicitation(
    server: String,
    params: ElicitParams,
) -> Result<ElicitResult, ErrorObject> {
    tokio::select! {
        biased;
        () = DIALOG_CANCELLATION.notified() => Ok(ElicitResult { action: ElicitAction::Cancel, content: None }),
        result = run_dialog(&server, params) => result,
    }
}

async fn run_dialog(server: &str, params: ElicitParams) -> Result<ElicitResult, ErrorObject> {
    let mut dialog = Dialog::open().await;
    let message = params.message.replace('\n', "\n  ");
    print_prompt(&format!("\n{server} requests input:\n  {message}\n"));
    let schema = params.requested_schema.as_ref();
    let answer = match (&params.url, schema) {
        (Some(url), None) => dialog.confirm_url(&parse_web_url(url)?).await,
        _ => dialog.fill_form(schema.unwrap_or(&Value::Null)).await,
    };
    let (action, content) = answer.unwrap_or((ElicitAction::Cancel, None));
    Ok(ElicitResult { action, content })
}

/// The user's action, and the form's content if it was accepted.
type DialogAnswer = (ElicitAction, Option<JsonObject>);

/// Locks stdin and hides the progress bars until dropped. Its methods return `None` at end of input.
struct Dialog {
    _stdin: MutexGuard<'static, ()>,
}

impl Dialog {
    async fn open() -> Self {
        let stdin = STDIN_LOCK.lock().await;
        let _ = PROGRESS_BARS.clear();
        PROGRESS_BARS.set_draw_target(ProgressDrawTarget::hidden());
        Self { _stdin: stdin }
    }

    async fn fill_form(&mut self, schema: &Value) -> Option<DialogAnswer> {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        loop {
            let mut content = JsonObject::new();
            for (name, schema) in schema["properties"].as_object().into_iter().flatten() {
                let field = Field {
                    name,
                    schema,
                    is_required: required.contains(&json!(name)),
                };
                let value = self.prompt_field(&field).await?;
                content.extend(value.map(|value| (name.clone(), value)));
            }
            match self.prompt_choice("Send the form?", "yes/no/edit").await? {
                "yes" => return Some((ElicitAction::Accept, Some(content))),
                "no" => return Some((ElicitAction::Decline, None)),
                _ => {}
            }
        }
    }

    async fn prompt_field(&mut self, field: &Field<'_>) -> Option<Option<Value>> {
        print_prompt(&field.format_help());
        loop {
            match field.parse_input(&self.prompt_line(&field.format_prompt()).await?) {
                Ok(value) => return Some(value),
                Err(reason) => print_prompt(&format!("  {reason}\n")),
            }
        }
    }

    async fn confirm_url(&mut self, url: &Url) -> Option<DialogAnswer> {
        let host = url.host_str().unwrap_or_default();
        print_prompt(&format!(
            "The server requests that you open a page on {host}:\n  {url}\n"
        ));
        if host.contains("xn--") {
            print_warning(
                "the host name contains non-ASCII characters and may imitate another host",
            );
        }
        if self.prompt_choice("Open the URL?", "yes/no").await? == "no" {
            return Some((ElicitAction::Decline, None));
        }
        if open::that_detached(url.as_str()).is_err() {
            print_prompt("Could not start a browser. Open the URL manually.\n");
        }
        self.prompt_line("Press Enter when you have finished in the browser. ")
            .await?;
        Some((ElicitAction::Accept, None))
    }

    /// Prompts until the input is a prefix of one of the `/`-separated `options`. There is no
    /// default, so that consent is explicit.
    async fn prompt_choice<'a>(&mut self, question: &str, options: &'a str) -> Option<&'a str> {
        let prompt = format!("{question} ({options}) ");
        loop {
            let input = self.prompt_line(&prompt).await?.trim().to_lowercase();
            let answer = options.split('/').find(|answer| answer.starts_with(&input));
            if answer.is_some() && !input.is_empty() {
                return answer;
            }
        }
    }

    async fn prompt_line(&mut self, prompt: &str) -> Option<String> {
        print_prompt(prompt);
        let line = read_terminal_line().await;
        if line.is_none() {
            print_prompt("\n");
        }
        line
    }
}

impl Drop for Dialog {
    fn drop(&mut self) {
        PROGRESS_BARS.set_draw_target(ProgressDrawTarget::stderr());
    }
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

impl Field<'_> {
    fn format_help(&self) -> String {
        let description = self.schema["description"].as_str();
        let mut help = description.map_or_default(|text| format!("{}\n", escape_line(text)));
        for ((_, title), number) in self.list_choices().into_iter().zip(1..) {
            help += &format!("  {number}. {}\n", escape_line(&title));
        }
        help
    }

    fn format_prompt(&self) -> String {
        let kind = match self.schema["type"].as_str() {
            Some("boolean") => Some("yes/no"),
            Some("array") => Some("comma-separated list"),
            Some("string") => self.schema["format"].as_str(),
            other => other,
        };
        let default_note = match &self.schema["default"] {
            Value::Null if self.is_required => None,
            Value::Null => Some("optional".to_owned()),
            default => Some(format!("default {default}")),
        };
        let notes: Vec<_> = kind.into_iter().chain(default_note.as_deref()).collect();
        let notes = if notes.is_empty() {
            String::new()
        } else {
            format!(" ({})", notes.join(", "))
        };
        let title = self.schema["title"].as_str().unwrap_or(self.name);
        escape_line(&format!("{title}{notes}: ")).into_owned()
    }

    fn parse_input(&self, input: &str) -> Result<Option<Value>, String> {
        let input = input.trim();
        if input.is_empty() {
            return match &self.schema["default"] {
                Value::Null if self.is_required => {
                    Err("this field is required; press Ctrl-D to cancel".into())
                }
                Value::Null => Ok(None),
                default => Ok(Some(default.clone())),
            };
        }
        let value = match self.schema["type"].as_str() {
            Some("array") => input
                .split(',')
                .map(|item| self.resolve_choice(item.trim()))
                .collect(),
            Some("boolean") => match &*input.to_lowercase() {
                "y" | "yes" | "true" => json!(true),
                "n" | "no" | "false" => json!(false),
                _ => return Err("expected yes or no".into()),
            },
            Some("number" | "integer") if self.list_choices().is_empty() => {
                Value::Number(input.parse().map_err(|_| "expected a number")?)
            }
            _ => self.resolve_choice(input),
        };
        let validator = json_schema::try_compile_schema(self.schema, FormatValidation::Enabled);
        if let Some(validator) = validator
            && let Err(error) = json_schema::validate_value(&validator, self.schema, &value)
        {
            let fallback = "the value does not match the field's schema";
            return Err(error.map_or(fallback.to_owned(), |error| error.to_string()));
        }
        Ok(Some(value))
    }

    /// Matches `input` to a choice by value, then title, then number. Falls back to `input` as a string.
    fn resolve_choice(&self, input: &str) -> Value {
        let choices = self.list_choices();
        let find_choice =
            |is_match: &dyn Fn(&&(Value, String)) -> bool| choices.iter().find(is_match);
        find_choice(&|(value, _)| to_display_string(value) == input)
            .or_else(|| find_choice(&|(_, title)| title.eq_ignore_ascii_case(input)))
            .or_else(|| choices.get(input.parse::<usize>().ok()?.checked_sub(1)?))
            .map_or(json!(input), |(value, _)| value.clone())
    }

    /// Returns the value and title of each choice, from any of the specification's five enum forms.
    fn list_choices(&self) -> Vec<(Value, String)> {
        let schema = self.schema.get("items").unwrap_or(self.schema);
        let list_items = |key: &str| schema[key].as_array().into_iter().flatten();
        let enumerated = list_items("enum")
            .enumerate()
            .map(|(index, value)| (value, &schema["enumNames"][index]));
        let titled = list_items("oneOf").chain(list_items("anyOf"));
        let titled = titled.filter_map(|choice| Some((choice.get("const")?, &choice["title"])));
        let to_choice = |(value, title): (&Value, &Value)| {
            let title = if title.is_null() { value } else { title };
            (value.clone(), to_display_string(title))
        };
        enumerated.chain(titled).map(to_choice).collect()
    }
}

/// Accepts only `http` and `https`, since another scheme would let the server launch a local program.
fn parse_web_url(url: &str) -> Result<Url, ErrorObject> {
    let is_web_url = |url: &Url| matches!(url.scheme(), "http" | "https");
    let url = Url::parse(url).ok().filter(is_web_url);
    url.ok_or_else(|| ErrorObject::invalid_params("`url` must be an http or https URL"))
}

async fn read_terminal_line() -> Option<String> {
    // The read starts only once a line is available, so that a cancelled dialog consumes no input.
    #[cfg(unix)]
    {
        use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
        use std::{os::fd::AsFd, time::Duration};

        let stdin = io::stdin();
        let mut descriptors = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
        while poll(&mut descriptors, PollTimeout::ZERO) == Ok(0) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next());
    line.await.ok()??.ok()
}

fn print_prompt(text: &str) {
    let _ = io::stderr().write_all(escape_text(text).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_input(schema: &Value, input: &str) -> Result<Option<Value>, String> {
        Field {
            name: "field",
            schema,
            is_required: true,
        }
        .parse_input(input)
    }

    #[test]
    fn converts_input_to_field_type() {
        let colors =
            json!([{"const": "#f00", "title": "Red"}, {"const": "#0f0", "title": "Green"}]);
        for (schema, input, value) in [
            (json!({"type": "string"}), " 12 ", json!("12")),
            (json!({"type": "integer", "default": 30}), "", json!(30)),
            (json!({"type": "number"}), "2.5", json!(2.5)),
            (json!({"type": "boolean"}), "Y", json!(true)),
            (
                json!({"type": "string", "enum": ["2", "1"]}),
                "1",
                json!("1"),
            ),
            (
                json!({"type": "string", "enum": ["a"], "enumNames": ["Ant"]}),
                "ant",
                json!("a"),
            ),
            (
                json!({"type": "string", "oneOf": colors}),
                "2",
                json!("#0f0"),
            ),
            (
                json!({"type": "array", "items": {"anyOf": colors}}),
                "green, 1",
                json!(["#0f0", "#f00"]),
            ),
        ] {
            assert_eq!(parse_input(&schema, input), Ok(Some(value)), "{schema}");
        }
    }

    #[test]
    fn rejects_input_that_violates_schema() {
        for (schema, input, reason) in [
            (json!({"type": "string"}), "", "required"),
            (json!({"type": "integer"}), "1.5", "integer"),
            (json!({"type": "number", "minimum": 18}), "7", "minimum"),
            (json!({"type": "string", "format": "email"}), "me", "email"),
            (json!({"type": "string", "enum": ["a"]}), "0", "not one of"),
        ] {
            let message = parse_input(&schema, input).unwrap_err();
            assert!(message.contains(reason), "{schema}: {message}");
        }
    }

    #[test]
    fn accepts_only_http_urls() {
        assert!(parse_web_url("https://example.test/pay").is_ok());
        assert!(parse_web_url("file:///example").is_err());
    }
}
