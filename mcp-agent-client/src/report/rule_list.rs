//! Lists of rules. The Markdown list is the manual's page that maps each clause to its check.

use serde_json::{Value, json};
use shared_protocol::conformance::{Host, HostSource, Rule, UnobservableClause};
use shared_protocol::{Revision, Transport};

use super::escape::format_json;

/// The Markdown table rows of one section.
#[derive(Default)]
struct SectionRows {
    name: &'static str,
    rules: String,
    unobservable: String,
}

pub(super) fn render_text(rules: &[&Rule]) -> String {
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
    let format_line = |rule: &&Rule| {
        let level = rule.get_level(get_newest_revision(rule));
        let level = level.expect("a rule has a level in each of its revisions");
        let format_source =
            |source: &HostSource| format!(" {}, {}: {}", source.product, source.date, source.url);
        let sources = String::from_iter(rule.sources.iter().map(format_source));
        format!("{:width$}  {level:6}  {}{sources}\n", rule.id, rule.clause)
    };
    rules.iter().map(format_line).collect()
}

pub(super) fn render_json(rules: &[&Rule]) -> String {
    let checks = rules.iter().map(|rule| {
        let to_member = |revision: Revision| (revision.as_str(), json!(rule.get_level(revision)));
        let mut entry = json!({
            "id": rule.id,
            "levels": Value::from_iter(rule.list_revisions().map(to_member)),
            "transports": rule.transports,
            "clause": rule.clause,
            "fix": rule.fix,
            "spec": rule.get_spec_url(get_newest_revision(rule)),
        });
        if !rule.sources.is_empty() {
            entry["sources"] = rule.sources.iter().map(convert_source_to_json).collect();
        }
        entry
    });
    format_json(&json!({ "checks": Value::from_iter(checks) }))
}

fn convert_source_to_json(source: &HostSource) -> Value {
    json!({
        "host": source.host.map(Host::as_str),
        "product": source.product,
        "date": source.date,
        "url": source.url,
    })
}

pub(super) fn render_markdown(
    rules: &[&Rule],
    unobservable: &[&UnobservableClause],
    note: &str,
) -> String {
    let escape_cell = |text: &str| text.replace('|', "\\|");
    let mut sections = Vec::new();
    for rule in rules {
        let (id, mut clause) = (rule.id, escape_cell(rule.clause));
        for source in rule.sources {
            clause += &format!(" [{}, {}]({}).", source.product, source.date, source.url);
        }
        let link = rule.get_spec_url(get_newest_revision(rule));
        let (levels, transports) = (format_levels(rule), format_transports(rule));
        upsert_section(&mut sections, rule.get_section()).rules +=
            &format!("| [`{id}`]({link}) | {clause} | {levels} | {transports} |\n");
    }
    for entry in unobservable {
        let (clause, reason) = (escape_cell(entry.clause), escape_cell(entry.reason));
        upsert_section(&mut sections, entry.section).unobservable += &format!(
            "| {clause} ([clause]({})) | {reason} |\n",
            entry.get_spec_url()
        );
    }

    let (rule_count, unobservable_count) = (rules.len(), unobservable.len());
    let mut page = format!(
        "# Checks\n\nThis page paraphrases each clause, with its check or the reason that it has none: \
         {rule_count} checks, and {unobservable_count} clauses that cannot be observed.\n\
         COMPAT marks behavior that is valid but rejected by known hosts. {note}\n"
    );
    for section in sections {
        page += &format!("\n## {}\n", section.name);
        if !section.rules.is_empty() {
            page += "\n| Check | Clause | Level | Transports |\n|---|---|---|---|\n";
            page += &section.rules;
        }
        if !section.unobservable.is_empty() {
            page += "\n| Not checked | Reason |\n|---|---|\n";
            page += &section.unobservable;
        }
    }
    page
}

fn upsert_section<'a>(all: &'a mut Vec<SectionRows>, name: &'static str) -> &'a mut SectionRows {
    match all.iter().rposition(|section| section.name == name) {
        Some(index) => &mut all[index],
        None => all.push_mut(SectionRows {
            name,
            ..SectionRows::default()
        }),
    }
}

fn get_newest_revision(rule: &Rule) -> Revision {
    let newest = rule.list_revisions().next_back();
    newest.expect("a rule applies to at least one revision")
}

/// Formats the levels as, for example, `SHOULD in 2025-03-26; MUST from 2025-06-18`.
fn format_levels(rule: &Rule) -> String {
    let spans = Revision::ALL.chunk_by(|a, b| rule.get_level(*a) == rule.get_level(*b));
    let spans = spans.filter_map(|span| {
        let (first, last) = (span[0], span[span.len() - 1]);
        let level = rule.get_level(first)?;
        Some(match span.len() {
            length if length == Revision::ALL.len() => level.to_string(),
            _ if last == Revision::LATEST => format!("{level} from {first}"),
            1 => format!("{level} in {first}"),
            _ => format!("{level} from {first} to {last}"),
        })
    });
    Vec::from_iter(spans).join("; ")
}

fn format_transports(rule: &Rule) -> String {
    let all = [Transport::Stdio, Transport::Http, Transport::Sse];
    let is_included = |transport| rule.transports.contains(transport);
    if all.iter().all(is_included) {
        return "any".to_owned();
    }
    Vec::from_iter(rule.transports.iter().map(ToString::to_string)).join(", ")
}
