//! A small cache that threads can share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A memo holds values that are slow to make. It is for a few dozen keys, and searches them in
/// turn.
pub(super) struct Memo<K, V>(Mutex<Vec<(K, V)>>);

impl<K: PartialEq, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    fn entries(&self) -> MutexGuard<'_, Vec<(K, V)>> {
        // Entries are only ever pushed whole, so a thread that panicked cannot have spoilt them.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get<Q: ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: PartialEq<Q>,
    {
        let entries = self.entries();
        let (_, value) = entries.iter().find(|(known, _)| known == key)?;
        Some(value.clone())
    }

    /// Keeps `value` and returns it, unless the key has a value already: then that is returned.
    pub fn keep(&self, key: K, value: V) -> V {
        let mut entries = self.entries();
        if let Some((_, first)) = entries.iter().find(|(known, _)| *known == key) {
            return first.clone();
        }
        entries.push((key, value.clone()));
        value
    }
}
