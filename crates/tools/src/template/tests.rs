use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;

const SCOPE: Scope<'static> = Scope { has_result: true, ..Scope::of(&Value::Null) };

fn values(arguments: &Value) -> Values<'_> {
    Values::of(arguments)
}

fn url(text: &str, arguments: Value) -> Result<String, RenderError> {
    let query = BTreeMap::from([("q".to_owned(), json!("a b{args.q}"))]);
    UrlTemplate::parse(text, Table::parse(&query, SCOPE).unwrap(), SCOPE).unwrap().render(values(&arguments))
}

#[test]
fn a_value_stays_one_segment_or_one_query_value() {
    let rendered = url("http://h/o/{args.id}/{action.id}?x={args.id}", json!({"id": "a/b?c&d=#é%", "q": "&"})).unwrap();
    let value = "a%2Fb%3Fc%26d%3D%23%C3%A9%25";
    assert_eq!(rendered, format!("http://h/o/{value}/{{action.id}}?x={value}&q=a%20b%26"));
    assert_eq!(url("http://h/{+args.p}", json!({"p": "a/b c"})).unwrap(), "http://h/a/b%20c");
    assert_eq!(
        url("http://h/{args.a.0}", json!({"a": [3544790567247868102_u64]})).unwrap(),
        "http://h/3544790567247868102"
    );
}

#[test]
fn a_segment_cannot_climb_or_vanish() {
    for (template, value) in [
        ("{args.p}", ""),
        ("{args.p}", "."),
        ("{args.p}", ".."),
        (".{args.p}", "."),
        ("{+args.p}", "a/../b"),
        ("{+args.p}", "/a"),
    ] {
        let error = url(&format!("http://h/o/{template}"), json!({"p": value})).unwrap_err();
        assert_eq!(error.into_argument_error().unwrap().path, "/p", "{template} {value}");
    }
    assert!(url("http://h/o/{args.p}", json!({})).is_err());
    assert!(url("http://h/o/{args.p}", json!({"p": "x".repeat(5000)})).is_err());
}

#[test]
fn a_url_that_could_change_its_host_is_refused() {
    for text in [
        "http://{args.h}/x",
        "http://h{args.p}",
        "{args.url}",
        "ftp://h/x",
        "http://u:p@h/",
        "http://h/{id}",
        "http://h/{args.a",
    ] {
        assert!(UrlTemplate::parse(text, Table::default(), SCOPE).is_err(), "{text}");
    }
}

#[test]
fn a_tree_keeps_types_and_leaves_out_absent_entries() {
    let render = |tree: Value| Tree::parse(&tree, SCOPE).unwrap().render(values(&json!({"n": 5, "none": null})));
    let tree =
        json!({"n": "{args.n}", "text": "{ n: {args.n}}", "gone": "{args.x}", "null": "{args.none}", "k": [true]});
    assert_eq!(render(tree).unwrap(), json!({"n": 5, "text": "{ n: 5}", "null": null, "k": [true]}));
    assert!(matches!(render(json!({"list": ["{args.x}"]})), Err(RenderError::Invalid(_))));
}

#[test]
fn a_value_cannot_change_a_json_path() {
    for name in ["x' || @.name != '", "q\"uote", "back\\slash\\", "line\nbreak\u{1f}"] {
        let (list, arguments) = (json!([{"name": "other"}, {"name": name}]), json!({"name": name}));
        for text in ["$[?@.name == '{args.name}']", "$[?@.name == \"{args.name}\"]", "$[?@.name == {args.name}]"] {
            let template = PathTemplate::parse(text, SCOPE).unwrap();
            assert_eq!(template.query(&list, values(&arguments)).unwrap(), [&list[1]], "{text} {name}");
        }
    }
}

#[test]
fn a_json_path_tells_neighbouring_long_ids_apart() {
    let (list, arguments) = (
        json!([{"id": 3544790567247868103_u64}, {"id": 3544790567247868102_u64}]),
        json!({"id": 3544790567247868102_u64}),
    );
    let template = PathTemplate::parse("$[?@.id == {args.id}]", SCOPE).unwrap();
    assert_eq!(template.query(&list, values(&arguments)).unwrap(), [&list[1]]);
}
