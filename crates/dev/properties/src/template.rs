use keyturn_tools::template::{PathTemplate, Scope, Table, Tree, UrlTemplate, Values};
use serde_json::{Value, json};
use url::Url;

const SCOPE: Scope<'static> = Scope::of(&Value::Null);

/// The input is a template, a line break, and the value of `{args.a}`. Whatever the value, it stays in its place.
pub fn check(input: &[u8]) -> Option<()> {
    let (template, value) = str::from_utf8(input).ok()?.split_once('\n')?;
    let arguments = json!({"a": value});
    let values = Values { action_id: Some("id"), ..Values::of(&arguments) };

    let list = json!([{"name": format!("{value}x")}, {"name": value}]);
    for path in ["$[?@.name == '{args.a}']", "$[?@.name == {args.a}]"] {
        assert_eq!(PathTemplate::parse(path, SCOPE).ok()?.query(&list, values), Ok(vec![&list[1]]));
    }
    if let Ok(path) = PathTemplate::parse(template, SCOPE) {
        let _ = path.query(&list, values);
    }
    if let Ok(Ok(body)) = Tree::parse(&json!({"only": template}), SCOPE).map(|tree| tree.render(values)) {
        assert!(body.as_object().is_some_and(|body| body.keys().all(|key| key == "only")));
    }
    check_url(template, values)
}

fn check_url(path: &str, values: Values<'_>) -> Option<()> {
    let template = UrlTemplate::parse(&format!("https://tool.test/{path}"), Table::default(), SCOPE).ok()?;
    let (hostile, plain) = (template.render(values).ok()?, json!({"a": "x"}));
    let plain = template.render(Values { arguments: &plain, ..values }).ok()?;
    assert!(Url::parse(&hostile).is_ok_and(|url| url.host_str() == Some("tool.test") && url.fragment().is_none()));
    let delimiters = if path.contains("{+") { "?&=#\\" } else { "?&=#\\/" };
    let shape = |url: &str| url.chars().filter(|c| delimiters.contains(*c)).collect::<String>();
    assert_eq!(shape(&hostile), shape(&plain));
    let climbs = |url: &str| url.split('?').next().unwrap_or_default().split('/').filter(|part| *part == "..").count();
    assert_eq!(climbs(&hostile), climbs(&plain));
    Some(())
}

#[test]
fn holds_for_mixtures() {
    const PIECE: &[&str] =
        &["{args.a}", "{+args.a}", "{action.id}", "{args.b}", "/", "/", "o", ".", "?q=", "&", "{", "$."];
    const VALUE: &[&str] =
        &["", "x", ".", "..", "/", "?", "#", "&b=", "%2e", "\\", "'", "\"", "é", "\r\n", "@evil", "{args.a}"];
    crate::check_mixtures(check, &[PIECE, PIECE, PIECE, &["\n"], VALUE, VALUE, VALUE], 3000);
}

#[test]
fn a_path_cut_anywhere_in_an_escape_is_an_error() {
    let path = r"$['\u00e9\ud7ff\uD83D\uDE00']";
    assert!((2..path.len()).all(|end| PathTemplate::parse(&path[..end], SCOPE).is_err()));
}

#[test]
fn a_path_may_nest_only_so_deep() {
    let nested = |depth| format!("${}{}", "[?@".repeat(depth), "]".repeat(depth));
    assert_eq!([6, 7, 60].map(|depth| PathTemplate::parse(&nested(depth), SCOPE).is_ok()), [true, false, false]);
    assert!(PathTemplate::parse(r"$['\'[[[[[[[']", SCOPE).is_ok());
}
