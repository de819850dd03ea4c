//! Matches ECMA-262 patterns, and searches the product of their automata for a string.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::RangeInclusive;

use jsonschema::{PatternOptions, error::ValidationErrorKind};
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::{MAX_QUERY_STEPS, Outcome, Solver};

const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_NFA_BYTES: usize = 1 << 20;
const MAX_BACKTRACKS: usize = 50_000;
/// The characters to use where there is a choice, most readable first.
const PREFERRED_CHARACTERS: [RangeInclusive<char>; 6] = [
    'a'..='z',
    '1'..='9',
    'A'..='Z',
    '!'..='~',
    ' '..=' ',
    '\u{e9}'..='\u{e9}',
];

/// Sorted, disjoint ranges of characters.
type CharacterSet = Vec<(char, char)>;

/// The compiled form of each pattern.
#[derive(Default)]
pub(super) struct Patterns {
    /// `None` for a pattern that is too large or not regular.
    automata: HashMap<String, Option<Automaton>>,
    validators: HashMap<String, Option<jsonschema::Validator>>,
}

/// The state of a search for one pattern in a string.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    Searching(LazyStateID),
    /// Whether the pattern matches, whatever follows.
    Decided(bool),
}

/// A lazily built DFA. Its methods return `None` once its cache is full.
#[derive(Clone)]
struct Automaton {
    dfa: DFA,
    cache: Cache,
    /// The sets of characters that the pattern distinguishes.
    sets: BTreeSet<CharacterSet>,
}

impl Automaton {
    /// Returns an unused automaton. It is compiled once for all the tools that repeat `pattern`.
    fn from_pattern(pattern: &str) -> Option<Self> {
        const MAX_ENTRIES: usize = 32;
        thread_local! {
            static COMPILED: RefCell<HashMap<String, Option<Automaton>>> = RefCell::default();
        }
        COMPILED.with_borrow_mut(|compiled| {
            if compiled.len() > MAX_ENTRIES {
                compiled.clear();
            }
            let entry = compiled.entry(pattern.to_owned());
            entry.or_insert_with(|| Self::compile(pattern)).clone()
        })
    }

    fn compile(pattern: &str) -> Option<Self> {
        let pattern = Some(pattern).filter(|pattern| pattern.len() <= MAX_PATTERN_BYTES)?;
        let hir = regex_syntax::parse(&jsonschema_regex::to_standard_regex(pattern).ok()?).ok()?;
        let config = thompson::Config::new()
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MAX_NFA_BYTES));
        let nfa = (thompson::Compiler::new().configure(config)).build_from_hir(&hir);
        // Clearing the cache would invalidate the states that a search holds.
        let config = DFA::config().minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder()
            .configure(config)
            .build_from_nfa(nfa.ok()?)
            .ok()?;
        let (cache, mut sets) = (dfa.create_cache(), BTreeSet::new());
        collect_character_sets(&hir, &mut sets);
        Some(Self { dfa, cache, sets })
    }

    fn get_start_state(&mut self) -> Option<State> {
        let state = self.dfa.start_state(&mut self.cache, &start::Config::new());
        state.ok().map(State::Searching)
    }

    fn read_text(&mut self, mut state: State, text: &str) -> Option<State> {
        for byte in text.bytes() {
            let State::Searching(current) = state else {
                break;
            };
            state = match self.dfa.next_state(&mut self.cache, current, byte).ok()? {
                next if next.is_match() || next.is_dead() => State::Decided(next.is_match()),
                next => State::Searching(next),
            };
        }
        Some(state)
    }

    /// Whether the pattern matches if the string ends in `state`.
    fn is_accepting(&mut self, state: State) -> Option<bool> {
        match state {
            State::Decided(is_match) => Some(is_match),
            State::Searching(id) => Some(
                self.dfa
                    .next_eoi_state(&mut self.cache, id)
                    .ok()?
                    .is_match(),
            ),
        }
    }
}

impl Solver<'_> {
    pub(super) fn match_pattern(&mut self, pattern: &str, text: &str) -> Option<bool> {
        let is_match = self.take_automaton(pattern).and_then(|mut automaton| {
            let state = automaton.get_start_state();
            let state = state.and_then(|state| automaton.read_text(state, text));
            let is_match = state.and_then(|state| automaton.is_accepting(state));
            self.return_automaton(pattern, automaton);
            is_match
        });
        if is_match.is_some() {
            return self
                .spend_steps(text.len() / 16 + pattern.len() / 256)
                .then_some(is_match)?;
        }
        // The validator's engine backtracks, so a long text can be slow.
        if !self.spend_steps(
            text.len()
                .saturating_pow(2)
                .saturating_mul(20)
                .saturating_add(500),
        ) {
            return None;
        }
        let validator = (self.patterns.validators.entry(pattern.to_owned())).or_insert_with(|| {
            let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS);
            let options = jsonschema::draft202012::options().with_pattern_options(patterns);
            options.build(&serde_json::json!({"pattern": pattern})).ok()
        });
        match validator.as_ref()?.validate(&text.into()) {
            Ok(()) => Some(true),
            Err(error) if matches!(error.kind(), ValidationErrorKind::Pattern { .. }) => {
                Some(false)
            }
            Err(_) => {
                // The match was abandoned. Ends the query, so that no witness repeats it.
                self.spend_steps(MAX_QUERY_STEPS);
                None
            }
        }
    }

    /// Finds the shortest string with one of the `lengths` for which each pattern has its paired
    /// result. It ignores the patterns that have no automaton.
    pub(super) fn search_patterns(
        &mut self,
        patterns: &[(String, bool)],
        lengths: &RangeInclusive<usize>,
    ) -> Outcome {
        let (mut sources, mut automata) = (Vec::new(), Vec::new());
        for (pattern, must_match) in patterns {
            if let Some(automaton) = self.take_automaton(pattern) {
                sources.push(pattern);
                automata.push((automaton, *must_match));
            }
        }
        let outcome = self.search_product(&mut automata, lengths);
        for (pattern, (automaton, _)) in sources.into_iter().zip(automata) {
            self.return_automaton(pattern, automaton);
        }
        outcome.unwrap_or(Outcome::Unknown)
    }

    /// Searches breadth-first. Returns `None` if a limit is reached.
    fn search_product(
        &mut self,
        automata: &mut [(Automaton, bool)],
        lengths: &RangeInclusive<usize>,
    ) -> Option<Outcome> {
        let sets = Vec::from_iter(automata.iter().flat_map(|(automaton, _)| &automaton.sets));
        let range_count: usize = sets.iter().map(|set| set.len()).sum();
        self.spend_steps((128 + range_count) * sets.len() / 16)
            .then_some(())?;
        let alphabet = select_alphabet(&sets);
        let start = automata.iter_mut().map(|(it, _)| it.get_start_state());
        let mut states = vec![start.collect::<Option<Vec<_>>>()?];
        let mut indexes = HashMap::from([(states[0].clone(), 0)]);
        let mut successors: HashMap<usize, Vec<(char, usize)>> = HashMap::new();
        // Each visited string is its last character and the index of its prefix.
        let mut strings = vec![('\0', 0)];
        let (mut queue, mut visited) = (VecDeque::from([(0, 0, 0)]), HashSet::new());
        while let Some((state_index, length, string_index)) = queue.pop_front() {
            self.spend_steps(1).then_some(())?;
            let mut is_solution = lengths.contains(&length);
            for ((automaton, must_match), state) in automata.iter_mut().zip(&states[state_index]) {
                is_solution = is_solution && automaton.is_accepting(*state)? == *must_match;
            }
            if is_solution {
                let entries =
                    std::iter::successors(Some(strings[string_index]), |it| Some(strings[it.1]));
                let reversed = Vec::from_iter(entries.take(length).map(|entry| entry.0));
                return Some(Outcome::Found(
                    String::from_iter(reversed.iter().rev()).into(),
                ));
            }
            if length >= *lengths.end() {
                continue;
            }
            if let Entry::Vacant(entry) = successors.entry(state_index) {
                self.spend_steps(alphabet.len() * automata.len())
                    .then_some(())?;
                let mut edges = Vec::new();
                for &character in &alphabet {
                    let Some(next) = read_character(automata, &states[state_index], character)?
                    else {
                        continue;
                    };
                    let index = *indexes.entry(next).or_insert_with_key(|next| {
                        states.push(next.clone());
                        states.len() - 1
                    });
                    if edges.iter().all(|(_, existing)| *existing != index) {
                        edges.push((character, index));
                    }
                }
                entry.insert(edges);
            }
            for &(character, next_index) in &successors[&state_index] {
                // Past the minimum length, a shorter string in the same state is at least as useful.
                if visited.insert((next_index, (length + 1).min(*lengths.start()))) {
                    queue.push_back((next_index, length + 1, strings.len()));
                    strings.push((character, string_index));
                }
            }
        }
        Some(Outcome::Empty)
    }

    /// Removes the automaton of `pattern` from the cache, or compiles it.
    fn take_automaton(&mut self, pattern: &str) -> Option<Automaton> {
        if let Some(None) = self.patterns.automata.get(pattern) {
            return None;
        }
        self.patterns.automata.remove(pattern).unwrap_or_else(|| {
            let automaton =
                (self.spend_steps(pattern.len())).then(|| Automaton::from_pattern(pattern))?;
            let size = automaton.as_ref().map(|it| it.dfa.get_nfa().memory_usage());
            self.spend_steps(size.unwrap_or(MAX_NFA_BYTES) / 64);
            if automaton.is_none() {
                self.patterns.automata.insert(pattern.to_owned(), None);
            }
            automaton
        })
    }

    fn return_automaton(&mut self, pattern: &str, automaton: Automaton) {
        (self.patterns.automata).insert(pattern.to_owned(), Some(automaton));
    }
}

/// Advances each automaton. The inner result is `None` if no continuation can be a solution.
fn read_character(
    automata: &mut [(Automaton, bool)],
    states: &[State],
    character: char,
) -> Option<Option<Vec<State>>> {
    let mut next_states = Vec::with_capacity(states.len());
    for ((automaton, must_match), state) in automata.iter_mut().zip(states) {
        match automaton.read_text(*state, character.encode_utf8(&mut [0; 4]))? {
            State::Decided(is_match) if is_match != *must_match => return Some(None),
            state => next_states.push(state),
        }
    }
    Some(Some(next_states))
}

fn collect_character_sets(hir: &Hir, sets: &mut BTreeSet<CharacterSet>) {
    match hir.kind() {
        HirKind::Literal(literal) => {
            sets.extend(
                String::from_utf8_lossy(&literal.0)
                    .chars()
                    .map(|it| vec![(it, it)]),
            );
        }
        HirKind::Class(Class::Unicode(class)) => {
            sets.insert(class.iter().map(|it| (it.start(), it.end())).collect());
        }
        HirKind::Class(Class::Bytes(class)) => {
            sets.insert(
                class
                    .iter()
                    .map(|it| (it.start().into(), it.end().into()))
                    .collect(),
            );
        }
        HirKind::Look(_) => sets.extend([
            vec![('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')],
            vec![('\n', '\n')],
            vec![('\r', '\r')],
        ]),
        kind => (kind.subs().iter()).for_each(|child| collect_character_sets(child, sets)),
    }
}

/// Returns one character for each combination of membership in `sets`.
fn select_alphabet(sets: &[&CharacterSet]) -> Vec<char> {
    let ranges = sets.iter().copied().flatten();
    let boundaries = ranges.flat_map(|(start, end)| [Some(*start), (*end..=char::MAX).nth(1)]);
    let preferred = PREFERRED_CHARACTERS.into_iter().flatten();
    let mut signatures = HashSet::new();
    let is_new = |character: &char| {
        signatures.insert(Vec::from_iter(sets.iter().map(|set| {
            let index = set.partition_point(|range| range.1 < *character);
            set.get(index).is_some_and(|range| range.0 <= *character)
        })))
    };
    let candidates = preferred.chain(boundaries.flatten()).chain(['\0']);
    candidates.filter(is_new).collect()
}

/// Rewrites `^(?=a)(?!b)c` as a conjunction of patterns, each paired with whether it is negated.
/// Any other pattern is returned unchanged.
pub(super) fn split_lookaheads(pattern: &str) -> Vec<(String, bool)> {
    let unchanged = vec![(pattern.to_owned(), false)];
    let has_backreference = (pattern.split('\\').skip(1))
        .any(|it| it.starts_with(|next| matches!(next, '1'..='9' | 'k')));
    if !pattern.starts_with("^(?") || has_backreference {
        return unchanged;
    }
    let (mut conjuncts, mut start, mut depth) = (Vec::new(), 1, 0_usize);
    let (mut is_escaped, mut is_in_class) = (false, false);
    for (index, character) in pattern.char_indices() {
        match character {
            _ if is_escaped => {}
            '[' | ']' => is_in_class = character == '[',
            _ if is_in_class => {}
            '|' if depth == 0 => return unchanged,
            '(' => depth += 1,
            ')' => {
                depth = depth.saturating_sub(1);
                let group = &pattern[start..index];
                if depth == 0 && (group.starts_with("(?=") || group.starts_with("(?!")) {
                    conjuncts.push((format!("^(?:{})", &group[3..]), group.starts_with("(?!")));
                    start = index + 1;
                }
            }
            _ => {}
        }
        is_escaped = !is_escaped && character == '\\';
    }
    if pattern[start..].starts_with(['*', '+', '?', '{']) {
        return unchanged;
    }
    conjuncts.push((format!("^{}", &pattern[start..]), false));
    conjuncts
}
