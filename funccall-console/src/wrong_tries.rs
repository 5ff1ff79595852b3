//! Limits wrong tokens, with no need to know who sent them: behind a proxy, everyone has one address.
//!
//! Any short token might be guessed, so they all share one count. A long one is counted under each
//! of its halves. Whoever knows one half gets few guesses at the other, and whoever knows neither
//! cannot use up the tries of a good token.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const MOST_WRONG_TRIES: u8 = 20;
const WINDOW: Duration = Duration::from_secs(60);
/// The length of 128 bits in hexadecimal.
const SHORTEST_LONG_TOKEN: usize = 32;
/// A flood cannot grow them, and must send millions of tokens a minute to fill a tenth.
const COUNTS: u64 = 1 << 22;

#[derive(Default)]
pub(super) struct WrongTries {
    window: Mutex<Option<Window>>,
    hasher: RandomState,
}

struct Window {
    start: Instant,
    counts: Vec<u8>,
}

/// It counts as wrong until it is given back.
pub(super) struct Try {
    window_start: Instant,
    places: Vec<usize>,
}

impl WrongTries {
    /// It is `None` past the limit.
    pub(super) fn begin(&self, token: &str) -> Option<Try> {
        let (first, second) = token.as_bytes().split_at(token.len() / 2);
        let place = |half| (self.hasher.hash_one(half) % COUNTS) as usize;
        let places = match token.len() {
            SHORTEST_LONG_TOKEN.. => vec![place((1, first)), place((2, second))],
            _ => vec![place((0, &[]))],
        };
        let mut window = self.window.lock();
        window.take_if(|window| window.start.elapsed() >= WINDOW);
        let Window { start, counts } = window.get_or_insert_with(|| Window {
            start: Instant::now(),
            counts: vec![0; COUNTS as usize],
        });
        if places.iter().any(|&place| counts[place] >= MOST_WRONG_TRIES) {
            return None;
        }
        places.iter().for_each(|&place| counts[place] += 1);
        Some(Try { window_start: *start, places })
    }

    pub(super) fn give_back(&self, Try { window_start, places }: Try) {
        let mut window = self.window.lock();
        if let Some(window) = window.as_mut().filter(|window| window.start == window_start) {
            places.into_iter().for_each(|place| window.counts[place] -= 1);
        }
    }
}
