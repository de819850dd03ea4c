//! Faults that violate the rules on sessions.

use shared_protocol::conformance::rules::session::*;

use super::support::*;

const SESSION_ID: &str = "mcp-session-id";

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        Layer::from_rule(&ID_CHARACTERS)
            .description("Issues session ids that contain a space")
            .on_request(restore_session_id)
            .on_head(|call, head| replace_session_id(call, head, |id, _| id.replacen('-', " ", 1))),
        Layer::from_rule(&ID_UNGUESSABLE)
            .description("Issues sequential session ids")
            .on_request(restore_session_id)
            .on_head(|call, head| {
                replace_session_id(call, head, |_, count| format!("session-{count}"))
            }),
        create_fault(&ID_STABLE, [Method::TOOLS_LIST])
            .description("Sends a new session id with tools/list")
            .revisions(Revision::has_sessions)
            .on_head(|_, head| head.set_header(SESSION_ID, uuid::Uuid::new_v4().to_string())),
        create_fault(&CONCURRENT_SESSIONS, [Method::INITIALIZE])
            .description("Allows only one session")
            .on_request(|call| {
                if call.match_count > 1 {
                    call.reject_request(400, code::INVALID_REQUEST, "already initialized")
                }
            }),
        Layer::from_rule(&ID_MISSING)
            .description("Returns HTTP 404 for a request without a session id")
            .when(|call| call.revision.is_none_or(Revision::has_sessions))
            .when(|call| call.is_request() && call.method() != "initialize")
            .when(|call| call.session().is_none())
            .on_head(|_, head| head.status = 404),
        Layer::from_rule(&ID_UNKNOWN)
            .description("Accepts an unknown session id")
            .on_request(|call| {
                if call.method() == "ping"
                    && call.session().is_some_and(|id| call.state[id].is_null())
                {
                    call.return_result(json!({}));
                }
            })
            .on_head(|call, head| replace_session_id(call, head, |id, _| id.to_owned())),
        Layer::from_rule(&DELETE)
            .description("Returns HTTP 501 for DELETE")
            .when(|call| call.verb == "DELETE")
            .on_request(|call| call.return_response(501, "text/plain", "Not Implemented")),
        Layer::from_rule(&TERMINATED)
            .description("Returns HTTP 400 for a terminated session")
            .when(|call| call.session().is_some())
            .on_head(|_, head| replace_status(head, 404, 400)),
        Layer::from_rule(&TERMINATED)
            .name("session/ended/get")
            .description("Returns HTTP 400 for a GET in a terminated session")
            .when(|call| call.verb == "GET" && call.session().is_some())
            .on_head(|_, head| replace_status(head, 404, 400)),
        Layer::from_rule(&TERMINATED)
            .name("session/ended/lives-on")
            .description("Accepts DELETE but keeps the session")
            .when(|call| call.verb == "DELETE")
            // A GET makes the backend validate the request without deleting the session.
            .on_request(|call| call.set_http_method(http::Method::GET))
            .on_head(|_, head| {
                if head.status == 200 {
                    head.remove_header("content-type");
                    head.body = Some(Vec::new());
                }
            }),
        Layer::from_rule(&NOT_ISSUED)
            .description("Issues a session id for a stateless request")
            .revisions(|revision| !revision.has_sessions())
            .on_head(|_, head| head.set_header(SESSION_ID, uuid::Uuid::new_v4().to_string())),
        Layer::from_rule(&NOT_ISSUED)
            .name("session/none/looks-up")
            .description("Looks up the session id of a stateless request")
            .required_option(ServerOption::StatelessOnly)
            .when(|call| call.session().is_some())
            .on_request(|call| call.return_response(404, "text/plain", "no such session")),
    ]
}

/// Replaces the id of a new session with an alias, and maps the alias to the backend's id.
fn replace_session_id(call: &mut Call, head: &mut ResponseHead, alias: fn(&str, u64) -> String) {
    if let Some(id) = head.get_header(SESSION_ID).map(str::to_owned) {
        if call.method() != "initialize" {
            return head.remove_header(SESSION_ID);
        }
        let alias = alias(&id, call.match_count);
        head.set_header(SESSION_ID, &alias);
        call.state[alias] = id.into();
    }
}

fn restore_session_id(call: &mut Call) {
    if let Some(id) = call.session().and_then(|alias| call.state[alias].as_str()) {
        call.set_header(SESSION_ID, String::from(id));
    }
}
