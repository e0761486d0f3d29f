//! What an HTTP tool's answer proves, and what the agent gets of it.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

const DECLINED: &str = r#"{"accepted": false}"#;
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff";

async fn gate(http: &str) -> Gate {
    let tool =
        format!("once_per = \"pay:{{args.n}}\"\nhttp = {{ url = \"TOOL/pay\", credential = \"payments\"{http} }}");
    Gate::start_with(|it| it.add_tool("pay", &tool)).await
}

async fn pay(gate: &Gate, n: usize, answer: Raw) -> Value {
    gate.tool.will([Move::Send(answer)]);
    gate.agent().call("pay", json!({"n": n})).await
}

fn gzipped(text: &str) -> Raw {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    Raw::typed("application/json", encoder.finish().unwrap()).with("content-encoding", "gzip")
}

#[tokio::test]
async fn a_status_that_may_follow_an_effect_holds_once_per_and_keeps_its_body() {
    let gate = gate("").await;
    for (n, status) in [499, 460, 409, 500].into_iter().enumerate() {
        let action = pay(&gate, n, Raw::json(status, r#"{"error": "row locked"}"#)).await;
        assert_is(&action, "in_doubt", "effect.unknown");
        assert_eq!(action["result"], json!({"status": status, "body": {"error": "row locked"}, "verified": false}));
        assert_is(&gate.agent().call("pay", json!({"n": n})).await, "blocked", "effect.in_progress");
    }
    assert_eq!(gate.tool.calls().len(), 4);
}

#[tokio::test]
async fn a_refusal_is_heard_in_any_encoding_and_what_cannot_be_judged_is_no_success() {
    let gate = gate(r#", refused_when = { "$.accepted" = [false, "no"] }"#).await;
    let utf16: Vec<_> = format!("\u{feff}{DECLINED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let answers = [
        (Raw::json(200, &format!("\u{feff}{DECLINED}")), "failed"),
        (gzipped(DECLINED), "failed"),
        (Raw::typed("application/json", utf16), "failed"),
        (Raw::json(200, r#"{"accepted": "no", "fee": NaN, "note": "\ud83d"}"#), "failed"),
        (Raw::typed("text/html", "<h1>Back soon</h1>"), "in_doubt"),
        (Raw::json(200, ""), "in_doubt"),
        (Raw::json(200, "\"maintenance\""), "in_doubt"),
        (Raw::typed("application/json", *b"\x28\xb5\x2f\xfd").with("content-encoding", "zstd"), "in_doubt"),
        (Raw::json(200, DECLINED).with("content-encoding", "gzip"), "in_doubt"),
        (gzipped(r#"{"accepted": true, "fee": NaN}"#), "succeeded"),
        (Raw::json(204, ""), "succeeded"),
    ];
    for (n, (answer, state)) in answers.into_iter().enumerate() {
        assert_eq!(pay(&gate, n, answer.clone()).await["state"], state, "{answer:?}");
    }
}

#[tokio::test]
async fn text_is_read_as_http_says_and_all_else_is_flagged_base64() {
    let gate = gate("").await;
    let texts = [
        (Raw::typed("text/plain; charset=ISO-8859-1", *b"Zo\xeb"), json!("Zoë")),
        (Raw::json(200, "\u{feff}{\"a\": 1}"), json!({"a": 1})),
        (Raw::typed("application/octet-stream", "[1]"), json!([1])),
        (gzipped(&format!("[\"{}\"]", Project::SECRET)), json!(["[redacted]"])),
    ];
    for (n, (answer, body)) in texts.into_iter().enumerate() {
        assert_eq!(pay(&gate, n, answer).await["result"], json!({"status": 200, "body": body, "verified": false}));
    }
    for (n, (kind, bytes)) in
        (10..).zip([("image/png", PNG), ("application/pdf", b"%PDF-1.4"), ("text/plain", b"Zo\xeb")])
    {
        let expected = json!({"status": 200, "body": STANDARD.encode(bytes), "encoding": "base64", "content_type": kind, "verified": false});
        let action = pay(&gate, n, Raw::typed(kind, bytes)).await;
        assert_eq!((&action["result"], &gate.agent().now(&action).await["result"]), (&expected, &expected));
    }
    let bomb = pay(&gate, 20, gzipped(&"é".repeat(4 << 20))).await;
    assert_eq!((bomb["result"]["body"].as_str().unwrap().len(), &bomb["result"]["truncated"]), (1 << 20, &json!(true)));

    gate.tool.will([Move::Send(Raw::typed("image/png", PNG))]);
    let over_mcp = crate::doors::mcp::result(&gate.agent(), crate::doors::mcp::call("pay", json!({"n": 30}))).await;
    assert_eq!(over_mcp["content"], json!([{"type": "image", "data": STANDARD.encode(PNG), "mimeType": "image/png"}]));
}

#[tokio::test]
async fn a_form_sends_what_is_empty_and_a_list_goes_as_the_api_takes_it() {
    let gate = Gate::start_with(|it| {
        for lists in ["indexed", "repeated", "brackets"] {
            it.add_tool(lists, &format!("http = {{ url = \"TOOL/f\", encoding = \"form\", lists = \"{lists}\" }}"));
        }
        it.add_tool("find", r#"http = { url = "TOOL/q?size={args.size}&v=1", query = { tag = "{args.tag}" } }"#)
    })
    .await;
    for lists in ["indexed", "repeated", "brackets"] {
        gate.agent().call(lists, json!({"a": null, "b": [], "c": {}, "s": ["S", "XL"]})).await;
    }
    let found = gate.agent().call("find", json!({"size": ["S", "X&L"], "tag": [1, 2]})).await;
    gate.agent().call("find", json!({"size": "S", "tag": []})).await;
    let calls = gate.tool.calls();
    let forms: Vec<_> = calls[..3].iter().map(|call| call.body.replace("%5B", "[").replace("%5D", "]")).collect();
    assert_eq!(forms, ["a=&b=&c=&s[0]=S&s[1]=XL", "a=&b=&c=&s=S&s=XL", "a=&b=&c=&s[]=S&s[]=XL"]);
    assert_eq!([&calls[3].uri, &calls[4].uri], ["/q?size=S&size=X%26L&v=1&tag=1&tag=2", "/q?size=S&v=1&tag="]);
    assert_eq!(found["document"]["target"], format!("{}{}", gate.tool.url, calls[3].uri));
}
