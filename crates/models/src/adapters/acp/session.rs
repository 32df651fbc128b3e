//! Our side of the protocol: one session, with one prompt.

use std::path::PathBuf;
use std::pin::pin;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, Implementation, InitializeRequest, NewSessionRequest,
    NewSessionResponse, PromptRequest, RequestPermissionRequest, RequestPermissionResponse,
    SessionConfigKind, SessionConfigOptionCategory, SessionId, SetSessionConfigOptionRequest,
    StopReason,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, ConnectTo, Error as ProtocolError, UntypedMessage, on_receive_notification,
    on_receive_request,
};
use futures::channel::oneshot;
use futures::executor::block_on;
use futures::future::{Either, select};
use serde::Deserialize;
use serde_json::json;

use super::failure;
use super::turn::SharedTurn;

/// What is to be asked, and where.
pub(super) struct SessionPlan {
    /// The copy, at the path by which the agent sees it.
    pub(super) workdir: PathBuf,
    pub(super) model: Option<String>,
    pub(super) content: Vec<ContentBlock>,
}

/// Talks to the agent until its turn ends. Once `cancelled` fires, it is asked to stop.
///
/// Requests that have no handler here, such as those for files and terminals, get an error.
pub(super) fn converse(
    transport: impl ConnectTo<Client> + 'static,
    plan: &SessionPlan,
    turn: &SharedTurn,
    cancelled: oneshot::Receiver<()>,
) -> Result<StopReason, ProtocolError> {
    let (turn_for_updates, turn_for_requests) = (turn.clone(), turn.clone());
    let client = Client
        .v1()
        .on_receive_notification(
            async move |message: UntypedMessage, _: ConnectionTo<Agent>| {
                if message.method() == "session/update" {
                    turn_for_updates.lock().read_update(message.params());
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest,
                        responder: Responder<RequestPermissionResponse>,
                        _: ConnectionTo<Agent>| {
                let outcome = turn_for_requests.lock().permit(&request);
                responder.respond(RequestPermissionResponse::new(outcome))
            },
            on_receive_request!(),
        );
    block_on(client.connect_with(transport, async |agent: ConnectionTo<Agent>| {
        match select(pin!(take_turn(&agent, plan, turn)), cancelled).await {
            Either::Left((ending, _)) => ending,
            Either::Right((_, rest_of_turn)) => {
                let session = turn.lock().session.clone();
                let Some(session) = session else { return Ok(StopReason::Cancelled) };
                agent.send_notification(CancelNotification::new(session))?;
                // Its response may still say what the turn has used.
                rest_of_turn.await
            }
        }
    }))
}

async fn take_turn(
    agent: &ConnectionTo<Agent>,
    plan: &SessionPlan,
    turn: &SharedTurn,
) -> Result<StopReason, ProtocolError> {
    // The default capabilities offer the agent nothing.
    let us = Implementation::new("countersign", env!("CARGO_PKG_VERSION"));
    let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(us);
    let offer = agent.send_request(hello).block_task().await?;
    let has_pictures = plan.content.iter().any(|block| matches!(block, ContentBlock::Image(_)));
    {
        let mut turn = turn.lock();
        turn.login_methods = offer.auth_methods.iter().map(|method| method.name().into()).collect();
        if has_pictures && !offer.agent_capabilities.prompt_capabilities.image {
            let error = failure::takes_no_pictures(&turn.rules.agent);
            turn.fail(error);
            return Ok(StopReason::Cancelled);
        }
    }
    let session = open_session(agent, plan, turn).await?;
    if turn.lock().failure.is_some() {
        return Ok(StopReason::Cancelled);
    }
    turn.lock().session = Some(session.clone());
    let prompt = PromptRequest::new(session, plan.content.clone());
    let response = agent.send_request(prompt).block_task().await?;
    turn.lock().read_response(&response);
    Ok(response.stop_reason)
}

/// Opens a session with the plan's model. If the agent offers a choice and will not take that
/// model, the turn fails, so that no other model is sent the prompt.
async fn open_session(
    agent: &ConnectionTo<Agent>,
    plan: &SessionPlan,
    turn: &SharedTurn,
) -> Result<SessionId, ProtocolError> {
    // The response is read untyped, as many agents still list their models in a field that the
    // protocol has dropped.
    let request = UntypedMessage::new("session/new", NewSessionRequest::new(&plan.workdir))?;
    let response = agent.send_request(request).block_task().await?;
    let opened = NewSessionResponse::deserialize(&response)?;
    let session = opened.session_id;
    let Some(model) = &plan.model else { return Ok(session) };

    let mut options = opened.config_options.into_iter().flatten();
    let option = options.find(|option| option.category == Some(SessionConfigOptionCategory::Model));
    let chosen = match (option, response["models"]["currentModelId"].as_str()) {
        (Some(option), _) => match &option.kind {
            SessionConfigKind::Select(choice) if *choice.current_value.0 == **model => Ok(()),
            _ => {
                let value = model.as_str();
                let request = SetSessionConfigOptionRequest::new(session.clone(), option.id, value);
                agent.send_request(request).block_task().await.map(drop)
            }
        },
        (None, Some(current)) if current != model => {
            let params = json!({"sessionId": session, "modelId": model});
            let request = UntypedMessage::new("session/set_model", params)?;
            agent.send_request(request).block_task().await.map(drop)
        }
        (None, _) => Ok(()),
    };
    match chosen {
        Err(error) if failure::is_hang_up(&error) => return Err(error),
        Err(error) => {
            let mut turn = turn.lock();
            let error = failure::model_refused(&turn.rules.agent, model, &error);
            turn.fail(error);
        }
        Ok(()) => {}
    }
    Ok(session)
}
