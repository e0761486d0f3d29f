//! The inbox's guards, over plain HTTP. `browser` tests its pages in a browser.

use keyturn_core::canonical;
use keyturn_core::keys::PrivateKey;
use reqwest::Method;

use crate::support::*;

struct Browser {
    client: Client,
    cookie: String,
}

impl Browser {
    fn new(gate: &Gate) -> Self {
        Self { client: gate.by("anyone"), cookie: String::new() }
    }

    async fn get(&self, path: &str) -> Reply {
        Reply::to(self.client.anonymous(Method::GET, path).header("Cookie", &self.cookie)).await
    }

    fn post(&self, path: &str, body: &Value) -> reqwest::RequestBuilder {
        self.client.anonymous(Method::POST, path).header("Cookie", &self.cookie).json(body)
    }

    async fn script(&mut self, path: &str, body: &Value) -> Reply {
        let reply = Reply::to(self.post(path, body).header("Keyturn-Csrf", self.csrf_token().await)).await;
        if let Some(cookie) = reply.headers.get("set-cookie") {
            self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().to_owned();
        }
        reply
    }

    async fn csrf_token(&self) -> String {
        self.get("/inbox").await.text().split_once("data-csrf=\"").map_or("none", |(_, rest)| &rest[..64]).to_owned()
    }

    async fn is_signed_in(&self) -> bool {
        self.csrf_token().await != "none"
    }

    async fn possession(&mut self, key: &PrivateKey) -> Value {
        let challenge = self.script("/inbox/challenge", &json!({})).await.with(200)["challenge"].clone();
        let statement = json!({"type": "keyturn.sign-in.v1", "deployment": "test", "challenge": challenge});
        json!({"key": key.public(), "challenge": challenge, "signature": key.sign(canonical::to_string(&statement).as_bytes())})
    }

    async fn enrol(&mut self, invite: &str, key: &PrivateKey) -> Reply {
        let possession = self.possession(key).await;
        self.script("/inbox/enrol", &json!({"invite": invite, "possession": possession})).await
    }
}

async fn invite(gate: &Gate, person: &str) -> String {
    gate.run(&["invite", person]).await.ok().split_once('#').unwrap().1.to_owned()
}

#[tokio::test]
async fn an_invite_enrols_one_key_that_its_sender_holds() {
    let gate = Gate::start().await;
    let (mut browser, invite, key) = (Browser::new(&gate), invite(&gate, "ana").await, key_of("new"));
    assert_eq!(browser.script("/inbox/invite", &json!({"invite": invite})).await.with(200)["person"], "ana");
    let mut borrowed = browser.possession(&key_of("mine")).await;
    borrowed["key"] = json!(key.public());
    browser
        .script("/inbox/enrol", &json!({"invite": invite, "possession": borrowed}))
        .await
        .assert_problem(401, "auth.required");
    browser.enrol(&invite, &key_of("ben")).await.assert_problem(409, "key.taken");
    Client::new(&gate.url, "ana", &invite).get("/v1/me").await.assert_problem(401, "auth.required");

    browser.enrol(&invite, &key).await.with(200);
    assert!(browser.is_signed_in().await);
    browser.enrol(&invite, &key_of("second")).await.assert_problem(410, "invite.invalid");
    Browser::new(&gate).enrol(&self::invite(&gate, "ben").await, &key).await.assert_problem(409, "key.taken");

    let action = gate.agent().refund("A", 250).await;
    gate.by("ana").cast(&action, &statement(&action, "ana", "approve", ""), &key).await.with(200);
    gate.run(&["key", "revoke", "ana"]).await.ok();
    assert!(!browser.is_signed_in().await);
}

#[tokio::test]
async fn neither_a_token_nor_a_row_in_the_database_enrols_a_key() {
    let gate = Gate::start().await;
    let (mut browser, key) = (Browser::new(&gate), key_of("olga's second"));
    let token = gate.run(&["token", "create", "ana"]).await.ok();
    for not_an_invite in ["token-olga", &token] {
        browser.enrol(not_an_invite, &key).await.assert_problem(410, "invite.invalid");
    }
    browser.enrol(&invite(&gate, "olga").await, &key).await.with(200);
    gate.sql(&format!(
        "UPDATE enrolments SET person = 'ana'; INSERT INTO enrolments SELECT '{}', 'ana', proof FROM enrolments",
        key_of("forged").public()
    ))
    .await;
    let action = gate.agent().refund("A", 250).await;
    for key in [key, key_of("forged")] {
        gate.by("ana")
            .cast(&action, &statement(&action, "ana", "approve", ""), &key)
            .await
            .assert_problem(403, "vote.key");
    }
}

#[tokio::test]
async fn a_session_needs_a_fresh_challenge_and_serves_only_the_inboxs_own_pages() {
    let gate = Gate::start().await;
    let mut browser = Browser::new(&gate);
    let possession = browser.possession(&key_of("ana")).await;
    let cookie = browser.script("/inbox/sign-in", &possession).await.headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"), "{cookie}");
    Browser::new(&gate).script("/inbox/sign-in", &possession).await.assert_problem(401, "auth.required");
    browser.get("/v1/actions").await.assert_problem(401, "auth.required");

    let token = browser.csrf_token().await;
    let sign_out = || browser.post("/inbox/sign-out", &json!({}));
    for forged in [
        sign_out(),
        sign_out().header("Keyturn-Csrf", "guess"),
        sign_out().header("Keyturn-Csrf", &token).header("Origin", "http://other.invalid"),
    ] {
        Reply::to(forged).await.assert_problem(403, "auth.cross_site");
    }
    let old_cookie = browser.cookie.clone();
    browser.script("/inbox/sign-out", &json!({})).await.with(200);
    browser.cookie = old_cookie;
    assert!(!browser.is_signed_in().await);
    browser.script("/inbox/sign-in", &possession).await.assert_problem(401, "auth.required");
}

#[tokio::test]
async fn pages_escape_everything_and_show_only_what_the_person_may_see() {
    let gate = Gate::start().await;
    let markup = "<img src=x onerror=alert(1)>";
    let hostile = json!({"tool": "refund", "task": markup, "context": {markup: markup}, "arguments": {"order": markup, "amount": 250, markup: [markup]}});
    let (action, unseen) = (gate.agent().propose(&hostile).await, gate.agent().refund("A", 5).await);
    let page = format!("/inbox/actions/{}", id(&action));
    let mut browser = Browser::new(&gate);
    assert!(!browser.get(&page).await.text().contains("onerror"));

    let possession = browser.possession(&key_of("ana")).await;
    browser.script("/inbox/sign-in", &possession).await.with(200);
    let waiting = [browser.get("/inbox").await, browser.get(&page).await];
    gate.by("ben").vote(&action, "reject", markup).await.with(200);
    for reply in waiting.into_iter().chain([browser.get(&page).await]) {
        assert!(reply.text().contains("onerror") && !reply.text().contains("<img src=x"));
        let policy = reply.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.contains("default-src 'none'") && !policy.contains("unsafe"));
    }
    assert_eq!(browser.get(&format!("/inbox/actions/{}", id(&unseen))).await.status, 404);
}

#[tokio::test]
async fn a_public_path_works_whether_or_not_the_proxy_strips_it() {
    let gate =
        Gate::start_with(|project| project.edit("listen", "public_url = \"https://example.com/tools/gate/\"\nlisten"))
            .await;
    let mut browser = Browser::new(&gate);
    for prefix in ["", "/tools/gate"] {
        assert_eq!(browser.get(&format!("{prefix}/")).await.headers["location"], "/tools/gate/inbox");
        assert!(
            browser
                .get(&format!("{prefix}/inbox"))
                .await
                .text()
                .contains("href=\"/tools/gate/inbox/assets/style.css\"")
        );
        assert_eq!(browser.get(&format!("{prefix}/inbox/assets/style.css")).await.status, 200);
    }
    let possession = browser.possession(&key_of("ana")).await;
    let cookie = browser.script("/inbox/sign-in", &possession).await.headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.contains("Path=/tools/gate/inbox") && cookie.contains("Secure"), "{cookie}");
    let action = gate.agent().refund("A", 5).await;
    assert_eq!(action["url"], format!("https://example.com/tools/gate/inbox/actions/{}", id(&action)));
}
