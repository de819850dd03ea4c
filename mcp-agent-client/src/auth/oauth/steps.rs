//! Traces the steps of a sign-in and their requests, without secrets.

use std::fmt::Display;

use http::HeaderMap;
use shared_protocol::redact::{MASK, Redactor};
use url::Url;

use crate::Error;
use crate::transport::{Direction, Target, Trace};

/// The parameters and members whose values are traced. Any other value may be a secret.
const PUBLIC_PARAMETERS: [&str; 16] = [
    "application_type",
    "client_assertion_type",
    "client_id",
    "client_name",
    "error",
    "expires_in",
    "grant_type",
    "grant_types",
    "iss",
    "redirect_uri",
    "redirect_uris",
    "resource",
    "response_types",
    "scope",
    "token_endpoint_auth_method",
    "token_type",
];

/// Does nothing without a [`Trace`].
#[derive(Clone, Default)]
pub(super) struct StepTracer(Option<(Trace, Redactor)>);

impl StepTracer {
    pub(super) fn new(trace: Option<Trace>, server: &Url) -> Self {
        let create_redactor = || Target::Http(server.clone()).create_redactor(&HeaderMap::new());
        Self(trace.map(|trace| (trace, create_redactor())))
    }

    /// Runs `step`, and traces its start and its outcome. `describe` summarizes a success.
    pub(super) async fn run_step<T>(
        &self,
        name: &str,
        step: impl Future<Output = Result<T, Error>>,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<T, Error> {
        self.write_line(Direction::Note, format_args!("{name}: started"));
        let outcome = step.await;
        let summary = match &outcome {
            Ok(value) => format!("ok, {}", describe(value)),
            Err(error) => format!("FAILED, {}", error.message()),
        };
        self.write_line(Direction::Note, format_args!("{name}: {summary}"));
        outcome
    }

    pub(super) fn write_line(&self, direction: Direction, line: impl Display) {
        if let Some((trace, redactor)) = &self.0 {
            trace(direction, &redactor.redact_values(&line.to_string()));
        }
    }

    /// Traces each parameter's name, and its value if it is public.
    pub(super) fn write_parameters(
        &self,
        direction: Direction,
        parameters: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
    ) {
        for (name, value) in parameters {
            let name = name.as_ref();
            // The query of a resource identifier may be a secret, which `write_line` masks.
            match PUBLIC_PARAMETERS.contains(&name) {
                true => self.write_line(direction, format_args!("  {name} = {value}")),
                false => self.write_line(direction, format_args!("  {name} = {MASK}")),
            }
        }
    }

    /// [`Self::write_parameters`] for the members of a JSON object.
    pub(super) fn write_members(&self, direction: Direction, body: &serde_json::Value) {
        self.write_parameters(direction, body.as_object().into_iter().flatten());
    }
}
