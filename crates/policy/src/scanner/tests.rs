use serde_json::{Value, json};

use super::finding::FINDINGS;
use super::scan;

fn cases() -> Vec<Value> {
    let file: Value = serde_json::from_str(include_str!("cases.json")).unwrap();
    file["cases"].as_array().unwrap().clone()
}

#[test]
fn every_case_gets_exactly_its_findings() {
    let mut mismatches = Vec::new();
    for case in cases() {
        let found = json!(scan(&case["value"]));
        if found != case["findings"] {
            mismatches.push(format!("{case} got {found}"));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn findings_are_sorted_and_all_have_cases() {
    assert!(FINDINGS.is_sorted_by(|earlier, later| earlier.0 < later.0));
    let cases = cases();
    // Secrets are built below, so that no file holds anything that looks like one.
    for (name, _) in FINDINGS.iter().filter(|(name, _)| !name.starts_with("secret.")) {
        assert!(cases.iter().any(|case| case["findings"] == json!([name])), "{name}");
    }
}

#[test]
fn tokens_are_known_by_their_shape() {
    let body = |length: usize| "aB3".chars().cycle().take(length).collect::<String>();
    let mut tokens = vec![["AK", "IA", &"Q7".repeat(8)].concat(), format!("ey{0}.ey{0}.{1}", "Jhbc", body(43))];
    for (prefix, length) in [("ghp_", 36), ("xoxb-", 40), ("sk_live_", 24), ("sk-ant-", 90), ("AIza", 35), ("kt_", 43)]
    {
        tokens.push([prefix, &body(length)].concat());
        assert!(scan(&json!([prefix, &body(8)].concat())).is_empty(), "{prefix}");
    }
    for token in tokens {
        assert_eq!(scan(&json!(format!("Use Bearer {token}."))), ["secret.token"], "{token}");
    }
    for (prefix, length) in [("pk_live_", 24), ("kt_", 44), ("task-", 40)] {
        assert!(scan(&json!([prefix, &body(length)].concat())).is_empty(), "{prefix}");
    }
}

#[test]
fn tokens_are_known_by_where_they_stand() {
    let body = "aB3".repeat(12);
    for (before, after) in [("Authorization: Bearer ", ""), ("api_key = '", "'"), ("amqp://app:", "@example.com/")] {
        assert_eq!(scan(&json!([before, &body, after].concat())), ["secret.token"], "{before}");
    }
    assert!(scan(&json!(["next_page = ", &body].concat())).is_empty());
}

#[test]
fn private_keys_are_told_from_public_ones() {
    let block = |label: &str| json!(["-----BEGIN ", label, "-----\nAAAA\n"].concat());
    for label in ["PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        assert_eq!(scan(&block(label)), ["secret.private_key"], "{label}");
    }
    for label in ["PUBLIC KEY", "CERTIFICATE"] {
        assert!(scan(&block(label)).is_empty(), "{label}");
    }
}

#[test]
fn keys_and_nested_values_are_scanned() {
    let arguments =
        json!({"steps": [{"run": "rm -rf a"}, {"run": ["rm", "-rf", "b"]}, 1, null], "files": {"../x": true}});
    assert_eq!(scan(&arguments), ["path.escape", "shell.destructive"]);
}

#[test]
fn a_long_statement_is_judged_by_its_head_and_its_condition() {
    let (sum, alternatives, tables) = ("1+".repeat(50_000), "a=1 OR ".repeat(15_000), "a, ".repeat(30_000));
    for (sql, is_destructive) in [
        (format!("UPDATE t SET a = {sum}1"), true),
        (format!("UPDATE t SET a = {sum}1 WHERE id = 1"), false),
        (format!("DELETE FROM t WHERE {alternatives}1=1"), true),
        (format!("DELETE FROM t WHERE {alternatives}a=2"), false),
        (format!("SELECT {sum}1; DROP TABLE t"), true),
        (format!("DROP TABLE {tables}a"), true),
    ] {
        assert_eq!(scan(&json!(sql)) == ["sql.destructive"], is_destructive, "{}", &sql[sql.len() - 30..]);
    }
}

#[test]
fn pathological_inputs_finish() {
    let pieces = [
        "drop ",
        "drop x;",
        "(",
        "$(",
        "\"$(",
        "`",
        "http://",
        "http:\\",
        "4",
        "4111 ",
        "'",
        "\"",
        "/*",
        "$a",
        "../",
        "%25",
        "eval ",
        "exec('",
        "\ngo\n",
        "a:1",
        "sudo ",
        "find -exec ",
        "() update ",
        "\\é",
        "\u{200d}",
    ];
    for piece in pieces {
        for opening in ["", "rm x; ", "delete from ", "with x as (delete from t where "] {
            let text = [opening, &piece.repeat(100_000 / piece.len())].concat();
            assert!(scan(&json!(text)).is_sorted());
        }
    }
}
