//! The caching hints `ttlMs` and `cacheScope`.

use super::limit_to_stateless;
use crate::conformance::Rule;

rules! {
    TTL = limit_to_stateless(Rule::must("caching/ttl"))
        .spec("server/utilities/caching#cacheable-results")
        .clause("Results of `server/discover`, the list methods and `resources/read` have `ttlMs`, a \
            non-negative integer.")
        .fix("Add `ttlMs` and `cacheScope`; `0` and `private` are safe for any result.");
    SCOPE = limit_to_stateless(Rule::must("caching/scope"))
        .spec("server/utilities/caching#cache-scope-field")
        .clause("Results of `server/discover`, the list methods and `resources/read` have `cacheScope`, either \
            `public` or `private`.")
        .fix("Add `cacheScope`; `private` is safe for any result.");
    SAME_SCOPE = limit_to_stateless(Rule::must("caching/same-scope-on-all-pages"))
        .spec("server/utilities/caching#interaction-with-pagination")
        .clause("All pages of a list have the same `cacheScope`.")
        .fix("Choose `cacheScope` once per list, not per page.");
    INTERIM = limit_to_stateless(Rule::should("caching/no-hints-on-interim-results"))
        .spec("server/utilities/caching#cacheable-results")
        .clause("An `input_required` result has no `ttlMs` or `cacheScope`.")
        .fix("Add `ttlMs` and `cacheScope` only when `resultType` is `complete`.");
}
