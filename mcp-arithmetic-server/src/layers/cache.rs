//! A bounded map for state that clients can create.

use std::hash::Hash;
use std::ops::{Deref, DerefMut};

use hashlink::LruCache;

/// An [`LruCache`] whose capacity is part of its type, so that it implements [`Default`].
pub(super) struct Cache<K, V, const CAPACITY: usize>(LruCache<K, V>);

impl<K: Eq + Hash, V, const CAPACITY: usize> Default for Cache<K, V, CAPACITY> {
    fn default() -> Self {
        Self(LruCache::new(CAPACITY))
    }
}

impl<K, V, const CAPACITY: usize> Deref for Cache<K, V, CAPACITY> {
    type Target = LruCache<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K, V, const CAPACITY: usize> DerefMut for Cache<K, V, CAPACITY> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
