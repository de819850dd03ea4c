//! Conventional values for a format or a property name.

use super::role::{Property, Role};
use super::safety::Access;

/// A name that no real entity or file has.
pub(super) const SYNTHETIC_NAME: &str = "mcp-check-test";
/// An id that no real entity is likely to have. It fits in 32 bits.
pub(super) const SYNTHETIC_ID: f64 = 987_654_321.0;
const SYNTHETIC_URL: &str = "https://example.invalid/";
const SYNTHETIC_UUID: &str = "00000000-0000-4000-8000-000000000000";

/// The words that name a language, each with a query in it that has no effect.
const QUERIES: [(&str, &str); 7] = [
    ("cypher neo4j", "RETURN 1"),
    ("sparql", "ASK { }"),
    ("graphql", "{ __typename }"),
    (
        "sql sqlite postgre postgresql mysql duckdb clickhouse bigquery",
        "SELECT 1",
    ),
    ("promql", "vector(1)"),
    ("jsonpath", "$"),
    ("jq xpath", "."),
];

/// The last words of a property name, each with typical values.
const TYPICAL_STRINGS: [(&str, &[&str]); 19] = [
    ("timezone tz", &["UTC", "Europe/London"]),
    ("email", &["test@example.invalid"]),
    ("uuid guid", &[SYNTHETIC_UUID]),
    ("language lang", &["en", "python"]),
    ("locale", &["en-US"]),
    ("country", &["US"]),
    ("currency", &["USD"]),
    ("city location", &["London"]),
    ("zip zipcode postcode", &["10001"]),
    ("color colour", &["#336699"]),
    ("ticker", &["AAPL"]),
    ("version", &["1.0.0"]),
    ("cron", &["0 0 1 1 *"]),
    ("json", &["{}"]),
    ("html xml", &["<p>test</p>"]),
    ("csv", &["a,b\n1,2"]),
    ("base64", &["dGVzdA=="]),
    ("year", &["2025"]),
    ("duration interval", &["1s"]),
];

const TYPICAL_NUMBERS: [(&str, f64); 9] = [
    ("latitude lat", 40.7),
    ("longitude lon lng", -74.0),
    ("year", 2025.0),
    ("page", 1.0),
    ("offset skip index", 0.0),
    ("id", 1.0),
    ("width height", 100.0),
    ("timestamp", 1_735_689_600.0),
    ("timeout", 5_000.0),
];

impl Property<'_> {
    /// Returns the values for the declared `format`, and then those for the name. No address resolves.
    pub(super) fn list_typical_strings(&self, role: Role, access: Access) -> Vec<&'static str> {
        let name = &self.name;
        let (date, date_time) = match name.has_any("end until to before") {
            true => ("2025-01-02", "2025-01-02T00:00:00Z"),
            false => ("2025-01-01", "2025-01-01T00:00:00Z"),
        };
        let is_date = name.ends_with_any("date since until")
            || role == Role::Other && self.description_words.has_any("date iso8601 8601 rfc3339");
        let is_described_reference = self.description_words.has_any("commit")
            && self.description_words.has_any("hash sha ish")
            && !name.has_any("message");
        let is_git_reference = (is_described_reference
            || name.ends_with_any("ref rev revision commit sha branch target base"))
            && [self.tool_name, self.tool_description]
                .iter()
                .any(|words| words.has_any("git commit"));
        match (self.format, role) {
            ("date", _) => vec![date],
            ("date-time", _) => vec![date_time],
            ("time", _) => vec!["12:00:00Z"],
            ("duration", _) => vec!["PT1S"],
            ("email" | "idn-email", _) => vec!["test@example.invalid"],
            ("ipv6", _) => vec!["2001:db8::1"],
            ("uuid", _) => vec![SYNTHETIC_UUID],
            ("json-pointer", _) => vec![""],
            (_, Role::Host) if self.format == "ipv4" || name.has_any("ip") => vec!["192.0.2.1"],
            (_, Role::Host) => vec!["example.invalid"],
            (_, Role::Url)
                if access == Access::Read
                    && self.tool_description.has_any("data")
                    && self.tool_description.has_any("uri") =>
            {
                vec!["data:text/plain,test", SYNTHETIC_URL]
            }
            (_, Role::Url) => vec![SYNTHETIC_URL],
            (_, Role::Query) => self.find_query().into_iter().collect(),
            (_, Role::File | Role::Directory | Role::Output) => self.list_synthetic_paths(),
            _ if name.ends_with_any("datetime timestamp at") => vec![date_time, date],
            _ if is_date => vec![date, date_time],
            _ if name.ends_with_any("time") => vec![date_time, "12:00"],
            _ if access == Access::Write && (role == Role::Identifier || is_git_reference) => {
                vec![]
            }
            _ if is_git_reference => vec!["HEAD"],
            _ if name.ends_with_any("id number") => vec!["1"],
            _ => {
                let noun = name.remove_listed("code name string");
                let row = TYPICAL_STRINGS
                    .iter()
                    .find(|(words, _)| noun.ends_with_any(words));
                row.map_or_else(Vec::new, |(_, values)| values.to_vec())
            }
        }
    }

    pub(super) fn find_typical_number(&self) -> Option<f64> {
        let name = self.name.remove_listed("number ms");
        let row = TYPICAL_NUMBERS
            .iter()
            .find(|(words, _)| name.ends_with_any(words));
        row.map(|(_, number)| *number)
    }

    pub(super) fn find_query(&self) -> Option<&'static str> {
        let texts = [
            &self.name,
            &self.description_words,
            self.tool_name,
            self.tool_description,
        ];
        let is_search = self.tool_name.has_any("search find") && !self.name.has_any("sql");
        let row = (texts.iter().filter(|_| !is_search)).find_map(|words| {
            QUERIES
                .iter()
                .find(|(languages, _)| words.has_any(languages))
        });
        let is_expression = self.name.ends_with_any("expression expr code");
        row.map(|(_, query)| *query)
            .or(is_expression.then_some("1 + 1"))
    }

    /// The directory of the absolute path does not exist, so a tool cannot create a file in it by accident.
    fn list_synthetic_paths(&self) -> Vec<&'static str> {
        let absolute = "/mcp-check-test/mcp-check-test";
        let texts = [&self.name, &self.description_words, self.tool_description];
        match texts.iter().any(|words| words.has_any("absolute")) {
            true => vec![absolute],
            false => vec![SYNTHETIC_NAME],
        }
    }
}
