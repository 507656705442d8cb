//! A table by request id. Ids count up and most are soon answered, so an id's low bits can be its
//! place. Only one that is still open when its place is needed again goes to a hash table.

use std::hash::Hash;

use foldhash::HashMap;

const FIRST_SLOTS: usize = 4;

pub struct IdMap<K, V> {
    /// As many as a power of two.
    slots: Vec<Option<(K, V)>>,
    displaced: HashMap<K, V>,
    len: usize,
}

impl<K, V> Default for IdMap<K, V> {
    fn default() -> Self {
        Self {
            slots: empty_slots(FIRST_SLOTS),
            displaced: HashMap::default(),
            len: 0,
        }
    }
}

impl<K: Copy + Eq + Hash + Into<u64>, V> IdMap<K, V> {
    /// `id` must not be in it.
    #[inline(always)]
    pub fn insert(&mut self, id: K, value: V) {
        debug_assert!(self.get(id).is_none());
        while self.slots[self.place(id)].is_some() {
            self.make_room(id);
        }
        let place = self.place(id);
        self.slots[place].get_or_insert((id, value));
        self.len += 1;
    }

    #[inline(always)]
    pub fn get(&self, id: K) -> Option<&V> {
        match &self.slots[self.place(id)] {
            Some((own, value)) if *own == id => Some(value),
            _ if self.displaced.is_empty() => None,
            _ => self.displaced.get(&id),
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: K) -> Option<&mut V> {
        let place = self.place(id);
        match &mut self.slots[place] {
            Some((own, value)) if *own == id => Some(value),
            _ => self.displaced.get_mut(&id),
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, id: K) -> Option<V> {
        let place = self.place(id);
        let value = match &mut self.slots[place] {
            slot if slot.as_ref().is_some_and(|(own, _)| *own == id) => slot.take()?.1,
            _ => self.displaced.remove(&id)?,
        };
        self.len -= 1;
        Some(value)
    }

    /// Drops it where it lies, which saves moving a large value.
    #[inline(always)]
    pub fn discard(&mut self, id: K) {
        let place = self.place(id);
        match &mut self.slots[place] {
            slot if slot.as_ref().is_some_and(|(own, _)| *own == id) => *slot = None,
            _ if self.displaced.remove(&id).is_some() => {}
            _ => return,
        }
        self.len -= 1;
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let placed = self.slots.iter().flatten().map(|(id, value)| (id, value));
        placed.chain(&self.displaced)
    }

    /// Lowest first.
    pub fn ids(&self) -> Vec<K> {
        let mut ids: Vec<K> = self.iter().map(|(id, _)| *id).collect();
        ids.sort_unstable_by_key(|id| (*id).into());
        ids
    }

    #[inline(always)]
    fn place(&self, id: K) -> usize {
        id.into() as usize & (self.slots.len() - 1)
    }

    /// Frees this id's slot, or doubles the slots once there are as many entries.
    #[cold]
    fn make_room(&mut self, id: K) {
        if self.len < self.slots.len() {
            let place = self.place(id);
            return self.displaced.extend(self.slots[place].take());
        }
        // Ids with different low bits still differ in one bit more, so none is overwritten.
        let more = empty_slots(2 * self.slots.len());
        for entry in std::mem::replace(&mut self.slots, more)
            .into_iter()
            .flatten()
        {
            let place = self.place(entry.0);
            self.slots[place] = Some(entry);
        }
    }
}

fn empty_slots<T>(count: usize) -> Vec<Option<T>> {
    std::iter::repeat_with(|| None).take(count).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_holds_what_a_plain_map_does_in_bounded_room_whatever_the_ids() {
        for (seed, step) in [1, 3, 64, 1 << 40].into_iter().enumerate() {
            let mut random = fastrand::Rng::with_seed(seed as u64);
            let (mut map, mut plain, mut most) = (IdMap::default(), BTreeMap::new(), 0);
            for new in (0..2000u64).map(|count| count * step) {
                map.insert(new, new);
                plain.insert(new, new);
                most = most.max(plain.len());
                for _ in 0..4 {
                    let id = new.saturating_sub(random.u64(..100) * step);
                    map.get_mut(id).into_iter().for_each(|value| *value += 1);
                    plain.entry(id).and_modify(|value| *value += 1);
                    assert_eq!(map.get(id), plain.get(&id));
                    match random.u8(..4) {
                        0 => assert_eq!(map.remove(id), plain.remove(&id)),
                        1 => drop((map.discard(id), plain.remove(&id))),
                        _ => {}
                    }
                }
            }
            assert_eq!(map.ids(), Vec::from_iter(plain.keys().copied()));
            assert!(map.slots.len() <= 2 * most);
            for (id, value) in plain {
                assert!(!map.is_empty() && map.remove(id) == Some(value));
            }
            assert!(map.is_empty());
        }
    }
}
