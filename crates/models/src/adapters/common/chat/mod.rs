//! Talks to a bare model through a chat API. Such a model has no tools, so we read and write the
//! files for it.
//!
//! A vendor's own file supplies a [`Protocol`](protocol::Protocol), and for an API that is reached at
//! an address a [`ChatApi`](api::ChatApi).

pub(crate) mod api;
mod code_block;
pub(crate) mod completion;
pub(crate) mod connection;
mod editor;
mod exchange;
mod overview;
pub(crate) mod protocol;
mod response_body;
mod work;
mod work_action;

use countersign_core::Result;
use serde_json::json;

use self::connection::Connection;
use self::editor::Editor;
use self::overview::ProjectOverview;
use self::protocol::{Message, ReplyFormat};
use crate::call::{CallRequest, Receipt};
use crate::prompt::render;
use crate::question::{Packet, ProjectAccess};
use crate::reply_schema::Dialect;

/// Puts the request's question to the model: in one message, or as a conversation if it is to work.
pub(crate) fn converse(
    request: &CallRequest,
    connection: &mut Connection,
    receipt: &mut Receipt,
) -> Result<String> {
    let packet = request.packet;
    let overview = match packet.access() {
        ProjectAccess::Edit { rules, attempt, is_revision } => {
            let attempt = work::Attempt { number: *attempt, is_revision: *is_revision };
            return work::run(
                request,
                Editor::new(request.dirs, rules)?,
                attempt,
                connection,
                receipt,
            );
        }
        ProjectAccess::Overview(rules) => Some(ProjectOverview::new(
            &Editor::new(request.dirs, rules)?,
            &request.dirs.files,
            packet.objective(),
            connection.window().tokens,
        )),
        ProjectAccess::Read => None,
    };
    let prompt = render_question(packet, connection.dialect(), overview)?;
    receipt.log("user", &prompt);
    let message = Message::user(prompt).with_pictures(&request.attachments(receipt));
    let format = ReplyFormat::Json(packet.reply_schema(connection.dialect()).clone());
    let completion = connection.send(&[message], &format, None, receipt)?;
    connection.whole_text(&completion)
}

/// The prompt for `packet` without an overview of the project, from which its size is estimated.
pub(crate) fn prompt_text(packet: &Packet, dialect: Dialect) -> Result<String> {
    render_question(packet, dialect, None)
}

fn render_question(
    packet: &Packet,
    dialect: Dialect,
    overview: Option<ProjectOverview>,
) -> Result<String> {
    // A model that is held to a grammar is a local one, which takes a minute to read 2,000 tokens.
    let variables = json!({"brief": dialect == Dialect::Grammar, "glance": overview});
    render(packet.prompt_template(), packet, variables)
}
