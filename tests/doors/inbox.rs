//! The inbox's guards, over plain HTTP. `browser` tests its pages in a browser.

use keyturn_base::canonical;
use keyturn_base::keys::PrivateKey;
use reqwest::Method;

use crate::support::*;

pub struct Browser {
    client: Client,
    cookie: String,
}

impl Browser {
    pub fn new(gate: &Gate) -> Self {
        Self { client: gate.by("anyone"), cookie: String::new() }
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.client.anonymous(Method::GET, path).header("Cookie", &self.cookie)).await
    }

    fn post(&self, path: &str, body: &Value) -> reqwest::RequestBuilder {
        self.client.anonymous(Method::POST, path).header("Cookie", &self.cookie).json(body)
    }

    pub async fn script(&mut self, path: &str, body: &Value) -> Reply {
        let reply = Reply::to(self.post(path, body).header("Keyturn-Csrf", self.csrf_token().await)).await;
        if let Some(cookie) = reply.headers.get("set-cookie") {
            self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().to_owned();
        }
        reply
    }

    async fn csrf_token(&self) -> String {
        self.get("/inbox").await.text().split_once("data-csrf=\"").map_or("none", |(_, rest)| &rest[..64]).to_owned()
    }

    pub async fn is_signed_in(&self) -> bool {
        self.csrf_token().await != "none"
    }

    pub async fn signed_in(gate: &Gate, person: &str) -> Self {
        let mut browser = Self::new(gate);
        let possession = browser.possession(&key_of(person)).await;
        browser.script("/inbox/sign-in", &possession).await.with(200);
        browser
    }

    async fn possession(&mut self, key: &PrivateKey) -> Value {
        self.signed("keyturn.sign-in.v1", key).await
    }

    pub async fn signed(&mut self, purpose: &str, key: &PrivateKey) -> Value {
        let challenge = self.script("/inbox/challenge", &json!({})).await.with(200)["challenge"].clone();
        let statement = json!({"type": purpose, "deployment": "test", "challenge": challenge});
        json!({"key": key.public(), "challenge": challenge, "signature": key.sign(canonical::to_string(&statement).as_bytes())})
    }

    pub async fn enrol(&mut self, invite: &str, key: &PrivateKey) -> Reply {
        let possession = self.possession(key).await;
        self.script("/inbox/enrol", &json!({"invite": invite, "possession": possession})).await
    }
}

pub async fn invite(gate: &Gate, person: &str) -> String {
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

#[tokio::test]
async fn a_further_device_takes_a_signature_and_its_invite_lapses_with_the_key_that_signed() {
    let gate = Gate::start().await;
    let mut browser = Browser::signed_in(&gate, "ana").await;
    let for_signing_in = browser.possession(&key_of("ana")).await;
    browser.script("/inbox/keys/invite", &for_signing_in).await.assert_problem(401, "auth.required");

    let mut invites = Vec::new();
    for _ in 0..2 {
        let signed = browser.signed("keyturn.add-device.v1", &key_of("ana-phone")).await;
        let url = browser.script("/inbox/keys/invite", &signed).await.with(200)["url"].clone();
        browser.script("/inbox/keys/invite", &signed).await.assert_problem(401, "auth.required");
        invites.push(url.as_str().unwrap().split_once('#').unwrap().1.to_owned());
    }
    Browser::new(&gate).enrol(&invites[0], &key_of("tablet")).await.with(200);

    let revoke = |name| format!("/inbox/keys/{}/revoke", key_of(name).public());
    browser.script(&revoke("ben"), &json!({})).await.assert_problem(403, "vote.key");
    let action = gate.agent().refund("A", 250).await;
    gate.by("ana").cast(&action, &statement(&action, "ana", "approve", ""), &key_of("ana-phone")).await.with(200);
    browser.script(&revoke("ana-phone"), &json!({})).await.with(200);
    Browser::new(&gate).enrol(&invites[1], &key_of("laptop")).await.assert_problem(410, "invite.invalid");
    let mut approval = action["approval"].clone();
    approval["lapsed"] = json!([{"person": "ana", "code": "vote.key"}]);
    gate.agent().once(&action, "approval", approval).await;
}

#[tokio::test]
async fn an_auditor_only_reads_the_console_and_an_approver_not_even_that() {
    let gate = Gate::start_with(|it| it.set("people.audrey", "keys = [\"KEY(audrey)\"]")).await;
    let action = gate.agent().refund("A", 250).await;
    let (mut auditor, approver) = (Browser::signed_in(&gate, "audrey").await, Browser::signed_in(&gate, "ana").await);
    for page in ["overview", "runs", "attention", "brakes"].map(|page| format!("/inbox/{page}")) {
        let shown = auditor.get(&page).await;
        assert_eq!((shown.status, approver.get(&page).await.status), (200, 403), "{page}");
        assert!(!shown.text().contains("data-post") && !shown.text().contains("set-brake"));
    }
    let why = json!({"reason": "no"});
    for command in ["cancel", "resume"] {
        auditor
            .script(&format!("/inbox/actions/{}/{command}", id(&action)), &why)
            .await
            .assert_problem(403, "auth.forbidden");
    }
    auditor
        .script("/inbox/brakes", &json!({"outcome": "BLOCK", "reason": "no"}))
        .await
        .assert_problem(403, "auth.forbidden");
    assert!(!Browser::signed_in(&gate, "zed").await.get("/inbox/runs").await.text().contains(id(&action)));
}

#[tokio::test]
async fn the_tabs_sort_by_whom_an_action_waits_for_soonest_expiry_first() {
    let gate =
        Gate::start_with(|it| it.set("tools.refund", "summary = \"Pay back {args.amount} for {args.order}\"")).await;
    let propose = async |order: &str, expires_in: u32| {
        let arguments = json!({"order": order, "amount": 250});
        gate.agent().propose(&json!({"tool": "refund", "arguments": arguments, "expires_in": expires_in})).await
    };
    let [_, _, voted, ended] = [
        propose("Late_1", 9000).await,
        propose("Soon%", 600).await,
        propose("Voted", 700).await,
        propose("Ended", 800).await,
    ];
    gate.by("ana").approve(&voted).await;
    gate.by("ben").vote(&ended, "revise", "").await.with(200);
    gate.agent().refund("Allowed", 5).await;
    for (person, query, expected) in [
        ("ana", "", &["Soon%", "Late_1"][..]),
        ("ana", "tab=others", &["Voted"]),
        ("ana", "tab=done", &["Ended"]),
        ("ana", "q=LATE_", &["Late_1"]),
        ("ana", "q=%25", &["Soon%"]),
        ("ana", "agent=other", &[]),
        ("ben", "tool=refund", &["Soon%", "Voted", "Late_1"]),
        ("dana", "", &[]),
        ("dana", "tab=others", &["Soon%", "Voted", "Late_1"]),
        ("nobody", "tab=others", &[]),
    ] {
        let page = Browser::signed_in(&gate, person).await.get(&format!("/inbox?{query}")).await.text();
        let shown: Vec<_> =
            page.split("Pay back 250 for ").skip(1).map(|rest| rest.split_once('<').unwrap().0).collect();
        assert_eq!(shown, expected, "{person} {query}");
    }
}
