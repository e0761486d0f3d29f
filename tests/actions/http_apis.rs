//! Credentials, TLS, and arguments that try to add to a request.

use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;

use tokio::process::Command;

use crate::support::*;

/// Gives its URL, and what it has been sent.
async fn token_server() -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, asked) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (url, log) = (format!("http://{}/token", listener.local_addr().unwrap()), asked.clone());
    let grant = async move |headers: HeaderMap, body: String| {
        let mut log = log.lock().unwrap();
        log.push(format!("{:?} {body}", headers.get("authorization")));
        axum::Json(
            json!({"access_token": format!("access-token-{}", log.len()), "token_type": "Bearer", "expires_in": 3600}),
        )
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(grant)).into_future());
    (url, asked)
}

#[tokio::test]
async fn an_oauth_token_is_fetched_once_kept_from_the_agent_and_replaced_when_it_is_turned_down() {
    let (url, asked) = token_server().await;
    let oauth =
        format!(r#"oauth = {{ token_url = "{url}", client_id = "gate", secret_env = "PAYMENTS_KEY", scope = "pay" }}"#);
    let gate = Gate::start_with(|it| {
        it.edit("env = \"PAYMENTS_KEY\"", &oauth)
            .add_tool("pay", r#"http = { url = "TOOL/pay", credential = "payments" }"#)
    })
    .await;
    gate.tool.will([
        Move::Act(200),
        Move::Say(200, ("x-echo", "1"), "sent access-token-1".to_owned()),
        Move::Decline(401),
    ]);
    for n in 0..3 {
        let action = gate.agent().call("pay", json!({"n": n})).await;
        assert_is(&action, "succeeded", "effect.done");
        assert!(!action.to_string().contains("access-token"));
    }
    let tokens: Vec<_> =
        gate.tool.calls().iter().map(|call| call.header("authorization").replace("Bearer access-token-", "")).collect();
    assert_eq!(tokens, ["1", "1", "1", "2"]);
    let asked = asked.lock().unwrap();
    assert!(
        asked.len() == 2 && asked[0].contains("Basic ") && asked[0].contains("grant_type=client_credentials&scope=pay"),
        "{asked:?}"
    );
}

#[tokio::test]
async fn an_argument_adds_no_header_query_value_or_form_field() {
    let http = r#"http = { url = "TOOL/pay", encoding = "form", headers = { X-Note = "{args.note}" }, query = { q = "{args.text}" }, body = { text = "{args.text}" } }"#;
    let gate = Gate::start_with(|it| it.add_tool("pay", http)).await;
    assert_is(
        &gate.agent().call("pay", json!({"note": "a\r\nX-Admin: 1", "text": "a"})).await,
        "returned",
        "arguments.invalid",
    );
    gate.agent().call("pay", json!({"text": "a&admin=1"})).await;
    let calls = gate.tool.calls();
    assert_eq!(
        (calls.len(), calls[0].uri.as_str(), calls[0].body.as_str()),
        (1, "/pay?q=a%26admin%3D1", "text=a%26admin%3D1")
    );
}

#[tokio::test]
async fn a_credential_has_its_prefix_and_a_cost_its_scale() {
    let gate = Gate::start_with(|it| {
        it.set("credentials.payments", "prefix = \"Token \"").set("tools.refund", "cost_scale = 0.01").add_rule(
            r#"@id("dear") forbid (principal, action, resource) when { context.cost.greaterThan(decimal("1.0")) };"#,
        )
    })
    .await;
    assert_is(&gate.agent().refund("A", 100).await, "succeeded", "effect.done");
    assert_eq!(gate.agent().refund("B", 101).await["state"], "blocked");
    assert_eq!(gate.tool.calls()[0].header("authorization"), format!("Token {}", Project::SECRET));
}

#[tokio::test]
#[ignore = "needs nginx and openssl"]
async fn a_private_authority_is_trusted_only_by_the_tool_that_names_it() {
    let (project, port) = (Project::new(), free_port());
    let request = "req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.pem -subj /CN=tool \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    Output::of(Command::new("openssl").args(request.split_whitespace()).current_dir(project.path(""))).await.ok();
    project.write("nginx.conf", &format!("daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {{}} http {{ access_log off; \
            server {{ listen 127.0.0.1:{port} ssl; ssl_certificate tls.pem; ssl_certificate_key tls.key; return 200 '{{}}'; }} }}"));
    let _nginx = start_nginx(&project).await;

    let url = format!("url = \"https://127.0.0.1:{port}/\"");
    project
        .add_tool("trusting", &format!("http = {{ {url}, ca_file = \"tls.pem\" }}"))
        .add_tool("wary", &format!("http = {{ {url} }}"));
    let gate = project.serve().await;
    assert_eq!(gate.agent().propose(&json!({"tool": "trusting", "arguments": {}})).await["state"], "succeeded");
    let wary = gate.agent().submit_text("wary", 0, r#"{"tool": "wary", "arguments": {}}"#).await.with(201);
    gate.agent().once(&wary, "code", "tool.retrying").await;
}

#[tokio::test]
async fn an_oauth_server_gets_the_fields_that_it_asks_for_and_the_pause_that_it_asks_for() {
    let oauth = r#"oauth = { token_url = "TOOL/token", client_id = "gate", secret_env = "PAYMENTS_KEY", audience = "https://pay", resource = "urn:pay", secret_in = "body" }"#;
    let gate = Gate::start_with(|it| it.edit("env = \"PAYMENTS_KEY\"", oauth)).await;
    gate.tool.show_raw("token", Raw::json(429, "{}").with("retry-after", "200"));
    for order in 0..10 {
        let action = gate.agent().start_refund(&order.to_string(), 5).await;
        gate.agent().once(&action, "code", "tool.retrying").await;
    }
    let [asked] = gate.tool.readbacks().try_into().unwrap();
    let fields = "grant_type=client_credentials&audience=https%3A%2F%2Fpay&resource=urn%3Apay&client_id=gate";
    assert_eq!(asked.body, format!("{fields}&client_secret={}", Project::SECRET));
    assert!(!asked.headers.contains_key("authorization") && gate.tool.calls().is_empty());
}

#[tokio::test]
#[ignore = "needs tinyproxy, nginx and openssl"]
async fn calls_go_through_the_proxy_that_the_environment_names() {
    let (project, proxy, tls) = (Project::new(), free_port(), free_port());
    // As most people make one: self-signed, and so an authority, with no name but its common one.
    run_in(
        &project.path(""),
        "openssl req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.pem -subj /CN=127.0.0.1",
    )
    .await;
    project.write("nginx.conf", &format!("daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {{}} http {{ access_log off; \
            server {{ listen 127.0.0.1:{tls} ssl; ssl_certificate tls.pem; ssl_certificate_key tls.key; return 200 '{{}}'; }} }}"));
    let _nginx = start_nginx(&project).await;
    project.write(
        "proxy.conf",
        &format!("Port {proxy}\nListen 127.0.0.1\nBasicAuth gate pw\nLogFile \"proxy.log\"\nLogLevel Connect"),
    );
    let mut tinyproxy = Command::new("tinyproxy");
    let _tinyproxy =
        tinyproxy.args(["-d", "-c", "proxy.conf"]).current_dir(project.path("")).kill_on_drop(true).spawn().unwrap();
    eventually("the proxy", async || tokio::net::TcpStream::connect(("127.0.0.1", proxy)).await.ok()).await;

    let direct = project.tool.url.replace("127.0.0.1", "localhost");
    project
        .add_tool("secure", &format!("http = {{ url = \"https://127.0.0.1:{tls}/\", ca_file = \"tls.pem\" }}"))
        .add_tool("plain", "http = { url = \"TOOL/plain\" }")
        .add_tool("direct", &format!("http = {{ url = \"{direct}/direct\" }}"));
    let address = format!("http://gate:pw@127.0.0.1:{proxy}");
    let project = project.with_variable("HTTP_PROXY", &address).with_variable("HTTPS_PROXY", &address);
    let gate = project.with_variable("NO_PROXY", "localhost").serve().await;
    for tool in ["secure", "plain", "direct"] {
        assert_is(&gate.agent().call(tool, json!({})).await, "succeeded", "effect.done");
    }
    assert_eq!(
        gate.tool.calls().iter().map(|call| call.headers.contains_key("via")).collect::<Vec<_>>(),
        [true, false]
    );
    assert!(gate.read("proxy.log").contains(&format!("CONNECT 127.0.0.1:{tls}")));
}
