//! Whether an answer is a whole list. Only then does an entry that is not in it prove anything.

use keyturn_core::model::Reply;
use serde_json::{Map, Value};

use crate::expectation::{is_set, reports_failure};

/// How deep an envelope keeps its paging: `structuredContent.meta.pagination.next`.
const ENVELOPE_DEPTH: usize = 5;

/// `lists` is what the path of the list finds in the body.
pub fn is_whole(reply: &Reply, body: &Value, lists: &[&Value]) -> bool {
    let length = |list: &&Value| match list {
        Value::Array(entries) => Some(entries.len()),
        Value::Object(by_key) if by_key.values().all(Value::is_object) => Some(by_key.len()),
        _ => None,
    };
    let length: Option<usize> = lists.iter().map(length).sum();
    length.is_some_and(|length| {
        let envelope = Envelope { lists, length: length as f64 };
        let is_a_part =
            reply.truncated || reply.has_more_pages || reply.total.is_some_and(|total| total > length as u64);
        !lists.is_empty() && !is_a_part && !envelope.casts_doubt(body, ENVELOPE_DEPTH)
    })
}

struct Envelope<'a> {
    lists: &'a [&'a Value],
    length: f64,
}

impl Envelope<'_> {
    fn casts_doubt(&self, value: &Value, depth: usize) -> bool {
        let is_the_list = self.lists.iter().any(|list| std::ptr::eq(*list, value));
        match value {
            _ if reports_failure(value) => true,
            _ if is_the_list || depth == 0 => false,
            Value::Object(fields) => fields
                .iter()
                .any(|(key, value)| self.points_beyond(key, value, fields) || self.casts_doubt(value, depth - 1)),
            Value::Array(links) => links.iter().any(|link| link["rel"] == "next" || link["relation"] == "next"),
            _ => false,
        }
    }

    /// The names by which APIs say that there is more, in whichever case they spell them.
    fn points_beyond(&self, key: &str, value: &Value, siblings: &Map<String, Value>) -> bool {
        let name: String = key.chars().filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase()).collect();
        let number = || value.as_f64().or_else(|| value.as_str()?.parse().ok()).unwrap_or_default();
        match name.as_str() {
            "islast" | "islastpage" | "last" | "lastpage" | "done" | "complete" if value.is_boolean() => {
                *value == false
            }
            "totalpages" | "pagecount" | "pages" | "lastpage" => number() > 1.0,
            "total" | "totalcount" | "totalitems" | "totalresults" | "totalsize" | "totalelements" | "totalentries"
            | "totalrecords" | "totalrows" | "totalhits" | "count" => number() > self.length,
            // Beside its flag, a cursor is given for the last page too.
            "cursor" | "after" | "offset" | "marker" | "pagetoken" if value.is_string() => {
                is_set(value)
                    && (name != "offset" || number() == 0.0)
                    && value != "0"
                    && !siblings.values().any(|it| *it == false)
            }
            "more"
            | "moreresults"
            | "moreitemsincollection"
            | "moreavailable"
            | "truncated"
            | "istruncated"
            | "incompleteresults"
            | "lastevaluatedkey" => is_set(value),
            _ => {
                let is_next =
                    ["next", "hasmore", "hasnext", "odatanext", "continuation"].iter().any(|it| name.starts_with(it));
                // Google gives `nextSyncToken` on the last page alone.
                is_next && !name.contains("sync") && is_set(value)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn whole(mut envelope: Value) -> bool {
        envelope["data"] = json!([{"id": 1, "error": "its own", "next": 2}]);
        is_whole(&Reply::new(200, Default::default(), false), &envelope, &[&envelope["data"]])
    }

    #[test]
    fn each_way_to_say_that_there_is_more_is_heard() {
        for more in [
            json!({"has_more": true}),
            json!({"ok": false}),
            json!({"errors": [{"message": "partial"}]}),
            json!({"nextPageToken": "a"}),
            json!({"@odata.nextLink": "https://…"}),
            json!({"response_metadata": {"next_cursor": "a"}}),
            json!({"pageInfo": {"hasNextPage": true}}),
            json!({"links": [{"rel": "next"}]}),
            json!({"_links": {"next": {"href": "/2"}}}),
            json!({"total_count": 2}),
            json!({"meta": {"total_pages": 2}}),
            json!({"isLast": false}),
            json!({"cursor": "1700"}),
            json!({"page_token": "a"}),
            json!({"total_entries": 9}),
            json!({"totalRecords": 9}),
            json!({"pagination": {"more_items_in_collection": true}}),
            json!({"status": "fail"}),
            json!({"offset": "itr1/rec1"}),
        ] {
            assert!(!whole(more.clone()), "{more}");
        }
        for no_more in [
            json!({"has_more": false, "cursor": "a", "ok": true, "errors": [], "error": null}),
            json!({"next": null, "count": 1, "offset": 0, "total_pages": 1, "response_metadata": {"next_cursor": ""}}),
            json!({"nextSyncToken": "a", "links": [{"rel": "self"}], "pageInfo": {"hasNextPage": false, "endCursor": "a"}}),
        ] {
            assert!(whole(no_more.clone()), "{no_more}");
        }
    }
}
