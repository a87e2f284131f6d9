//! A map whose values are made once and kept for the life of the process.

use std::{
    hash::Hash,
    sync::{Mutex, OnceLock, PoisonError, RwLock},
};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Threads that want one key wait for the first of them to make its value. Other keys go ahead side by side.
pub struct OnceMap<K, V: 'static>(RwLock<FxHashMap<K, &'static Entry<V>>>);

struct Entry<V> {
    value: OnceLock<V>,
    making: Mutex<()>,
}

impl<K: Hash + Eq, V> OnceMap<K, V> {
    /// An empty map.
    pub const fn new() -> Self {
        Self(RwLock::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    /// The key's value, if it has been made.
    pub fn get(&self, key: &K) -> Option<&'static V> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(key)?.value.get()
    }

    /// The key's value. A failure is not kept, so the next call tries again.
    pub fn get_or_make<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<&'static V, E> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
        let entry = known.unwrap_or_else(|| {
            let empty = || &*Box::leak(Box::new(Entry { value: OnceLock::new(), making: Mutex::new(()) }));
            *self.0.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(empty)
        });
        if let Some(value) = entry.value.get() {
            return Ok(value);
        }
        let _turn = entry.making.lock().unwrap_or_else(PoisonError::into_inner);
        match entry.value.get() {
            Some(value) => Ok(value),
            None => make().map(|value| entry.value.get_or_init(|| value)),
        }
    }
}

impl<K: Hash + Eq, V> Default for OnceMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::{
            Barrier,
            atomic::{AtomicUsize, Ordering},
        },
        thread,
    };

    use super::*;

    #[test]
    fn threads_make_each_key_once_and_different_keys_side_by_side() {
        let (map, made, both_making) = (OnceMap::new(), AtomicUsize::new(0), Barrier::new(2));
        let get = |key: usize| {
            let make = || {
                made.fetch_add(1, Ordering::Relaxed);
                both_making.wait();
                Ok::<_, ()>(key * 10)
            };
            assert_eq!(map.get_or_make(key, make), Ok(&(key * 10)));
        };
        thread::scope(|scope| (0..16).for_each(|thread| _ = scope.spawn(move || get(thread % 2))));
        assert_eq!(made.into_inner(), 2);
    }

    #[test]
    fn a_failure_is_tried_again() {
        let map = OnceMap::new();
        assert_eq!(map.get_or_make(0, || Err("no")), Err("no"));
        assert_eq!(map.get_or_make(0, || Ok::<_, &str>(1)), Ok(&1));
        assert_eq!(map.get_or_make(0, || Err("not asked")), Ok(&1));
    }
}
