//! Keeps the reference in `docs/settings.md` equal to what the tables say.

use super::{inert, table};
use std::collections::BTreeMap;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.md");

fn with_effect() -> String {
    let mut text = String::from("| Name | Default | Values | Meaning |\n|---|---|---|---|\n");
    for table::Row { name, default, syntax, help, .. } in table::ROWS {
        let default = if default.is_empty() { "empty".into() } else { format!("`{default}`") };
        let syntax = match syntax.strip_prefix('[') {
            Some(choices) => choices.trim_end_matches(']').replace('|', ", "),
            None => syntax.to_string(),
        };
        text += &format!("| `UCC_{name}` | {default} | {syntax} | {help} |\n");
    }
    text
}

fn without_effect() -> String {
    let mut by_prefix = BTreeMap::<_, Vec<_>>::new();
    for name in inert::all() {
        by_prefix.entry(name.component).or_default().push(format!("`{}`", name.key));
    }
    let mut text = String::from("| Prefix | Names |\n|---|---|\n");
    for (component, mut keys) in by_prefix {
        keys.sort();
        let prefix = format!("UCC_{component}_").replace("__", "_");
        text += &format!("| `{prefix}` | {} |\n", keys.join(", "));
    }
    let absent: Vec<_> = inert::ABSENT_COMPONENTS.iter().map(|it| format!("`UCC_{it}_`")).collect();
    text + &format!("| {} | any other |\n", absent.join(", "))
}

/// Replaces what lies between `<!-- generated: part -->` and the next `<!-- end -->`.
fn splice(page: &str, part: &str, text: &str) -> String {
    let start = format!("<!-- generated: {part} -->\n");
    let (before, rest) = page.split_once(&start).expect("the page has the start marker");
    let (_, after) = rest.split_once("<!-- end -->").expect("the page has the end marker");
    format!("{before}{start}{text}<!-- end -->{after}")
}

#[test]
fn the_page_matches_the_tables() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let fresh = splice(&splice(&page, "settings", &with_effect()), "inert", &without_effect());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(PAGE, fresh).unwrap();
    }
    assert!(page == fresh, "{PAGE} is stale: run `UPDATE_DOCS=1 cargo test --lib config::docs`");
}
