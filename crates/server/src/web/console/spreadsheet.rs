//! A view of Runs as CSV, sent a page at a time so that its size costs no memory.

use std::io;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use chrono::SecondsFormat;
use chrono_tz::Tz;
use csv::{QuoteStyle, Terminator, WriterBuilder};
use futures_util::{StreamExt, stream};
use keyturn_base::text::reveal;
use keyturn_base::time::Time;
use keyturn_config::Config;
use keyturn_core::model::Refusal;
use keyturn_core::rules::Caller;
use keyturn_engine::evaluate::summary;
use keyturn_store::{Filter, Stored};

use super::{calendar, selection};
use crate::app::App;
use crate::http::Parameters;
use crate::web::common::{Chrome, Visit};
use crate::wording;

const PER_CHUNK: usize = 500;
/// The byte-order mark tells Excel that it is UTF-8.
const HEADER: &str = "\u{feff}id,proposed_at,updated_at,state,code,alarm,agent,task,tool,summary,cost,unit,message\r\n";
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

struct Export {
    app: App,
    person: Caller,
    zone: Tz,
    filter: Filter,
}

pub async fn download(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    chrome.or_error(start(app, person, &chrome, &query))
}

fn start(app: App, person: Caller, chrome: &Chrome, query: &Parameters) -> Result<Response, Refusal> {
    crate::web::common::require_oversight(chrome)?;
    let filter = Filter { cursor: None, ..selection::filter(query, chrome.zone, PER_CHUNK)? };
    let chunks = stream::try_unfold(Some(Export { app, person, zone: chrome.zone, filter }), next_chunk);
    let header = stream::iter([Ok::<_, io::Error>(HEADER.as_bytes().to_vec())]);
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=\"runs.csv\"")];
    Ok((headers, Body::from_stream(header.chain(chunks))).into_response())
}

/// An error breaks the download off, so that a part is never taken for the whole.
async fn next_chunk(export: Option<Export>) -> io::Result<Option<(Vec<u8>, Option<Export>)>> {
    let Some(mut export) = export else { return Ok(None) };
    let listed = export.app.gate.queries.list(&export.person, &export.filter).await;
    let page = listed.map_err(|refusal| io::Error::other(refusal.detail))?;
    let config = export.app.gate.live.config();
    let mut writer =
        WriterBuilder::new().quote_style(QuoteStyle::Always).terminator(Terminator::CRLF).from_writer(Vec::new());
    for stored in &page.items {
        writer.write_record(cells(stored, &config, export.zone).map(|cell| as_text(&cell)))?;
    }
    let chunk = writer.into_inner().map_err(|error| error.into_error())?;
    export.filter.cursor = page.next;
    Ok(Some((chunk, page.next.map(|_| export))))
}

fn cells(stored: &Stored, config: &Config, zone: Tz) -> [String; 13] {
    let (action, document) = (&stored.action, stored.document().ok());
    let tool = config.tools.get(&action.tool);
    let cost = tool
        .zip(document.as_ref())
        .and_then(|(tool, document)| tool.cost.of(&document.arguments, action.fact_values()));
    let time = |time: Time| calendar::local(time, zone).to_rfc3339_opts(SecondsFormat::Millis, true);
    [
        action.id.clone(),
        time(action.created_at),
        time(action.updated_at),
        action.state().to_string(),
        action.code.to_string(),
        action.alarm.to_string(),
        action.agent.clone(),
        action.task.clone(),
        action.tool.clone(),
        document.as_ref().map(|document| summary(action, document, config).plain()).unwrap_or_default(),
        cost.map(|cost| cost.to_plain_string()).unwrap_or_default(),
        tool.and_then(|tool| tool.cost_unit.clone()).unwrap_or_default(),
        wording::for_people(action, zone),
    ]
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not. One that splits at semicolons finds more cells.
fn as_text(cell: &str) -> String {
    let one_line = reveal(cell).replace(['\t', '\r', '\n'], " ");
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        if start.starts_with(FORMULA_STARTS) { format!("'{part}") } else { part.to_owned() }
    };
    one_line.split(';').map(defuse).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn no_cell_starts_a_formula() {
        for (cell, safe) in [("=1+1", "'=1+1"), ("\t@A1", "' @A1"), ("a;-2", "a;'-2"), ("A-17; b", "A-17; b")] {
            assert_eq!(as_text(cell), safe);
        }
    }
}
