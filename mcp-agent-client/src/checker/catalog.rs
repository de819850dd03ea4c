//! The four kinds of list, and the items that a server returns for them.

use std::collections::HashSet;
use std::sync::Arc;

use shared_protocol::conformance::Rule;
use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::shape;
use shared_protocol::mcp::method;

use super::evidence::EvidenceSource;
use super::exchange::Exchange;
use super::message::RawItem;
use super::reporter::Reporter;

/// One kind of list.
#[derive(PartialEq)]
pub(super) struct List {
    pub method: &'static str,
    pub capability: &'static str,
    /// The result member that contains the items.
    pub member: &'static str,
    /// The method of the list-changed notification.
    pub changed_method: &'static str,
    pub shape: &'static Rule,
}

pub(super) const LISTS: [&List; 4] = [TOOLS, RESOURCES, TEMPLATES, PROMPTS];

pub(super) const TOOLS: &List = &List {
    method: method::TOOLS_LIST,
    capability: "tools",
    member: "tools",
    changed_method: method::TOOLS_CHANGED,
    shape: &shape::TOOLS_LIST,
};

pub(super) const RESOURCES: &List = &List {
    method: method::RESOURCES_LIST,
    capability: "resources",
    member: "resources",
    changed_method: method::RESOURCES_CHANGED,
    shape: &shape::RESOURCES_LIST,
};

pub(super) const TEMPLATES: &List = &List {
    method: method::RESOURCES_TEMPLATES_LIST,
    member: "resourceTemplates",
    shape: &shape::TEMPLATES_LIST,
    ..*RESOURCES
};

pub(super) const PROMPTS: &List = &List {
    method: method::PROMPTS_LIST,
    capability: "prompts",
    member: "prompts",
    changed_method: method::PROMPTS_CHANGED,
    shape: &shape::PROMPTS_LIST,
};

/// The pages of one read of a list.
pub(super) struct Catalog {
    pub list: &'static List,
    /// Never empty.
    pub pages: Vec<Exchange>,
    /// False if a violation or the page limit prevented reading the last page.
    pub is_complete: bool,
}

/// A list item that has its identifying member.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub raw: &'a RawItem,
    pub key: &'a str,
    list: &'static List,
    page: &'a Exchange,
    index: usize,
}

/// The part of an item at a JSON pointer.
struct ItemPart<'a>(Item<'a>, &'a str);

impl Catalog {
    pub(super) fn iter_items(&self) -> impl Iterator<Item = Item<'_>> {
        let list = self.list;
        self.pages.iter().flat_map(move |page| {
            let items = list.get_items(page).iter();
            items.enumerate().filter_map(move |(index, raw)| {
                Some(Item {
                    raw,
                    key: raw.key.as_deref()?,
                    list,
                    page,
                    index,
                })
            })
        })
    }

    pub(super) fn find_item(&self, key: &str) -> Option<Item<'_>> {
        self.iter_items().find(|item| item.key == key)
    }

    pub(super) fn list_keys(&self) -> Vec<&str> {
        self.iter_items().map(|item| item.key).collect()
    }

    /// Returns an item that is in only one of two complete catalogs.
    pub(super) fn find_difference<'a>(&'a self, other: &'a Self) -> Option<Item<'a>> {
        let find_missing = |source: &'a Self, target: &Self| {
            let keys: HashSet<_> = target.list_keys().into_iter().collect();
            source.iter_items().find(|item| !keys.contains(item.key))
        };
        let is_comparable = self.is_complete && other.is_complete;
        is_comparable.then(|| find_missing(self, other).or_else(|| find_missing(other, self)))?
    }

    pub(super) fn expect_unique(&self, reporter: &Reporter, rule: &'static Rule) {
        let mut seen = HashSet::new();
        for item in self.iter_items() {
            let duplicate = (!seen.insert(item.key)).then(|| format!("{:?} twice", item.key));
            let assertion = reporter.check_rule(rule, item.select_part(""));
            assertion.expect_none(duplicate, "each item once");
        }
    }
}

impl<'a> Item<'a> {
    /// Selects the part of the item at `pointer` as evidence.
    pub(super) fn select_part(self, pointer: &'a str) -> impl EvidenceSource {
        ItemPart(self, pointer)
    }
}

impl EvidenceSource for ItemPart<'_> {
    fn to_evidence(&self) -> Evidence {
        let Self(item, pointer) = self;
        let pointer = format!("/result/{}/{}{pointer}", item.list.member, item.index);
        item.page.select_part(pointer).to_evidence()
    }

    fn get_tool(&self) -> Option<&str> {
        (self.0.list == TOOLS).then_some(self.0.key)
    }
}

impl List {
    pub(super) fn list_page_keys<'a>(&self, page: &'a Exchange) -> Vec<&'a str> {
        let items = self.get_items(page).iter();
        Vec::from_iter(items.map(|item| item.key.as_deref().unwrap_or_default()))
    }

    fn get_items<'a>(&self, page: &'a Exchange) -> &'a [Arc<RawItem>] {
        (page.reply()).map_or(&[], |reply| reply.get_items(self.member))
    }
}
