//! Faults that violate the rules on cancellation.

use shared_protocol::conformance::rules::cancellation::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        Layer::from_rule(&INVALID_IGNORED)
            .description("Rejects a request whose string id was cancelled before it was sent")
            .on_request(|call| {
                if call.method() == method::CANCELLED && call.get_param("/requestId").is_string() {
                    call.state = call.get_param("/requestId").clone()
                } else if call.id().is_string() && *call.id() == call.state {
                    call.return_error(code::INTERNAL_ERROR, "Cancelled")
                }
            }),
        create_fault(&OWN_REQUESTS, [Method::TOOLS_LIST])
            .description("Sends notifications/cancelled for a client request")
            .on_request(|call| {
                let params = json!({"requestId": format!("client-{}", call.id())});
                call.send_notification("notifications/cancelled", params)
            }),
    ]
}
