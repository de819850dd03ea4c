//! Compares resource URIs, and expands URI templates.

/// Whether `uri` equals `parent` or starts with it, after both are normalized.
pub(super) fn is_within(uri: &str, parent: &str) -> bool {
    let normalize = |uri: &str| {
        url::Url::parse(uri)
            .map_or(uri.to_owned(), String::from)
            .to_lowercase()
    };
    normalize(uri).starts_with(normalize(parent).trim_end_matches('/'))
}

/// Returns the names of a URI template's variables.
pub(super) fn list_template_variables(template: &str) -> impl Iterator<Item = &str> {
    let pieces = template.split('{').skip(1);
    let expressions = pieces.filter_map(|piece| piece.split('}').next());
    let specifications = expressions.flat_map(|expression| {
        expression
            .trim_start_matches(|c| "+#./;?&".contains(c))
            .split(',')
    });
    specifications.filter_map(|specification| specification.split([':', '*']).next())
}

/// Expands `template` with `1` for each path variable, and without query or fragment.
pub(super) fn expand_template(template: &str) -> String {
    let mut pieces = template.split('{');
    let mut uri = pieces.next().unwrap_or_default().to_owned();
    for (expression, literal) in pieces.filter_map(|piece| piece.split_once('}')) {
        uri += match expression.chars().next() {
            Some('?' | '&' | '#' | ';') => "",
            Some('/') => "/1",
            Some('.') => ".1",
            _ => "1",
        };
        uri += literal;
    }
    uri
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_and_expands_uri_template() {
        let template = "db://{name}/rows{/id*}{?limit,sort:3}";
        assert_eq!(
            list_template_variables(template).collect::<Vec<_>>(),
            ["name", "id", "limit", "sort"]
        );
        assert_eq!(expand_template(template), "db://1/rows/1");
    }
}
