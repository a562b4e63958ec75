//! The chunks of a job's large files. Each file is cut once, however many hosts ask.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_tree::{Chunk, Digest};

type List = Arc<Mutex<Option<Vec<Chunk>>>>;

#[derive(Default)]
pub struct ChunkLists(Mutex<HashMap<Digest, List>>);

impl ChunkLists {
    /// It blocks while another host's question has the file cut. A failure is not remembered.
    pub fn get<E>(
        &self,
        file: Digest,
        cut: impl FnOnce() -> Result<Vec<Chunk>, E>,
    ) -> Result<Vec<Chunk>, E> {
        let list = Arc::clone(self.0.lock().entry(file).or_default());
        let mut list = list.lock();
        match &*list {
            Some(known) => Ok(known.clone()),
            None => Ok(list.insert(cut()?).clone()),
        }
    }
}

pub fn cut(mut file: &File) -> io::Result<Vec<Chunk>> {
    let size = file.metadata()?.len();
    Chunk::list(&mut file, size)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_file_is_cut_once_for_all_hosts_and_again_after_a_failure() {
        let (lists, cuts) = (ChunkLists::default(), AtomicUsize::new(0));
        let file = Digest::of(b"content");
        assert!(lists.get(file, || Err("too many open files")).is_err());
        let cut = || {
            cuts.fetch_add(1, Ordering::Relaxed);
            Chunk::list(&mut &b"content"[..], 7)
        };
        std::thread::scope(|scope| {
            for _ in 0..100 {
                scope.spawn(|| assert_eq!(lists.get(file, cut).unwrap().len(), 1));
            }
        });
        assert_eq!(cuts.into_inner(), 1);
    }
}
