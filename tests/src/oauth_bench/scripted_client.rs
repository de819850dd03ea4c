//! An OAuth client with one selectable defect. It runs in the test process, as the tool of a control
//! server, so that `mcp-agent call` can be the command that `check-client` starts.

use mcp_arithmetic_server::{Builder, HandlerError, Running, Tool};
use serde_json::{Value, json};

use super::flow::{Flow, REDIRECT_URI, read_response};
use crate::server::wire::{HttpClient, STATELESS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Defect {
    None,
    IgnoresExpiry,
    SignsInInsteadOfRefreshing,
    RegistersWithoutRefreshGrant,
    KeepsOldRefreshToken,
    RefreshesPerRequest,
    OmitsParameter(&'static str),
    OmitsResourceOnRefresh,
    OmitsClientIdOnRefresh,
    IgnoresPkceMetadata,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Arguments {
    url: String,
}

/// Starts the control server. Its tool `solve` evaluates the task at `url`.
pub(super) async fn start_control_server(defect: Defect) -> Running {
    let tool = Tool::with_context(
        "solve",
        "Runs the client.",
        move |Arguments { url }, _| async move {
            let client = ScriptedClient {
                flow: Flow::new(&url),
                defect,
                tokens: Value::Null,
            };
            (client.solve_task().await).ok_or_else(|| HandlerError::from("the client failed"))
        },
    );
    Builder::empty().tool(tool).build().start().await.unwrap()
}

struct ScriptedClient {
    flow: Flow,
    defect: Defect,
    tokens: Value,
}

impl ScriptedClient {
    async fn solve_task(mut self) -> Option<String> {
        self.sign_in("").await?;
        // Two concurrent calls, which both get HTTP 401 under `parallel-401`.
        let product = self
            .call_tool("wf_arithmetic_multiply", "50", "25", 2)
            .await?;
        self.call_tool("wf_arithmetic_add", "10", &product, 1).await
    }

    async fn sign_in(&mut self, scope: &str) -> Option<()> {
        let path = "/tenant/v2.0/.well-known/openid-configuration";
        let (_, metadata) = read_response(self.flow.get_path(path).await).await;
        let lacks_pkce =
            metadata.is_object() && metadata["code_challenge_methods_supported"].is_null();
        if lacks_pkce && self.defect != Defect::IgnoresPkceMetadata {
            return None;
        }
        let mut client =
            json!({"redirect_uris": [REDIRECT_URI], "token_endpoint_auth_method": "none"});
        if self.defect == Defect::RegistersWithoutRefreshGrant {
            client["grant_types"] = json!(["authorization_code"]);
        }
        self.flow.client_id = self.flow.register_client(client).await.1["client_id"]
            .as_str()?
            .into();
        let mut overrides = vec![("scope", scope)];
        if let Defect::OmitsParameter(name) = self.defect {
            overrides.push((name, ""));
        }
        let redirect = self.flow.authorize_client(&overrides).await;
        redirect.get("code")?;
        self.tokens = self.flow.exchange_code(&redirect, &[]).await.1;
        Some(())
    }

    async fn call_tool(
        &mut self,
        name: &str,
        a: &str,
        b: &str,
        mut count: usize,
    ) -> Option<String> {
        let http = HttpClient::new(&self.flow.url, STATELESS);
        for _ in 0..3 {
            let token = self.tokens["access_token"].as_str()?;
            let requests = (0..count).map(|_| async {
                let call = http.build_tool_call(name, json!({"number1": a, "number2": b}));
                read_response(
                    http.build_post(&call)
                        .bearer_auth(token)
                        .send()
                        .await
                        .unwrap(),
                )
                .await
            });
            let responses = futures_util::future::join_all(requests).await;
            let rejection_count = responses
                .iter()
                .filter(|(status, _)| *status == 401)
                .count();
            match &responses[0] {
                _ if rejection_count > 0 => self.renew_tokens(rejection_count).await?,
                (403, _) => self.sign_in("mcp:read mcp:write").await?,
                (_, reply) => return Some(reply["result"]["content"][0]["text"].as_str()?.into()),
            }
            count = 1;
        }
        None
    }

    async fn renew_tokens(&mut self, rejection_count: usize) -> Option<()> {
        let overrides: &[_] = match self.defect {
            Defect::IgnoresExpiry => return None,
            Defect::SignsInInsteadOfRefreshing | Defect::RegistersWithoutRefreshGrant => {
                return self.sign_in("").await;
            }
            Defect::OmitsResourceOnRefresh => &[("resource", "")],
            Defect::OmitsClientIdOnRefresh => &[("client_id", "")],
            _ => &[],
        };
        let (status, mut tokens) = self.flow.refresh_tokens(&self.tokens, overrides).await;
        if self.defect == Defect::RefreshesPerRequest && rejection_count > 1 {
            self.flow.refresh_tokens(&self.tokens, overrides).await;
        }
        if status != 200 {
            return self.sign_in("").await;
        }
        if self.defect == Defect::KeepsOldRefreshToken {
            tokens["refresh_token"] = self.tokens["refresh_token"].take();
        }
        self.tokens = tokens;
        Some(())
    }
}
