//! What programs are written against. `KEYTURN_UPDATE=1` writes the snapshots anew: a line may be added, never lost.

use crate::support::*;

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let path = repository().join("tests/snapshots").join(name);
    if std::env::var_os("KEYTURN_UPDATE").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let saved = std::fs::read_to_string(path).unwrap();
    assert!(
        saved == text,
        "{name} differs, first at {:?}",
        saved.lines().zip(text.lines()).find(|(saved, now)| saved != now)
    );
}

#[tokio::test]
async fn the_openapi_document_is_as_it_was() {
    assert_snapshot(
        "openapi.json",
        &format!("{:#}\n", Gate::start().await.agent().get("/openapi.json").await.with(200)),
    );
}

#[tokio::test]
async fn the_help_of_every_command_is_as_it_was() {
    let (project, mut commands, mut all) = (Project::new(), vec![String::new()], String::new());
    while let Some(command) = commands.pop() {
        let help = project.run(&command.split_whitespace().chain(["--help"]).collect::<Vec<_>>()).await.ok();
        let listed = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .map_while(|line| line.split_whitespace().next());
        commands.extend(
            listed
                .filter(|name| *name != "help")
                .map(|name| format!("{command} {name}"))
                .collect::<Vec<_>>()
                .into_iter()
                .rev(),
        );
        all += &format!("$ keyturn{command} --help\n{help}\n\n");
    }
    assert_snapshot("help.txt", &all);
    assert!(project.run(&["completions", "bash"]).await.ok().contains("claude-code"));
}

#[tokio::test]
async fn the_configs_schema_is_as_it_was_and_fits_real_configs() {
    let project = Project::new();
    let schema = project.run(&["schema"]).await.ok();
    assert_snapshot("keyturn.schema.json", &format!("{schema}\n"));
    let schema: serde_json::Value = serde_json::from_str(&schema).unwrap();
    let tables = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    for (key, entry) in tables.filter_map(|table| table["properties"].as_object()).flatten() {
        assert!(entry["description"].is_string(), "an editor would show nothing for `{key}`");
    }
    let validator = jsonschema::validator_for(&schema).unwrap();
    let fits = |text: &str| validator.is_valid(&toml::from_str(text).unwrap());
    for path in ["crates/cli/starter/keyturn.toml", "examples/stripe/keyturn.toml", "tests/fixtures/keyturn.toml"] {
        assert!(fits(&std::fs::read_to_string(repository().join(path)).unwrap()), "{path}");
    }
    let config = project.read("keyturn.toml");
    assert!(
        fits(&config) && !fits(&config.replace("quorum", "qourum")) && !fits(&config.replace("\"read\"", "\"reed\""))
    );
}
