//! A round, a call and a search: by hand, today and in the release. `benches/against-release` builds it.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::Value;
use today::Format;
use today::common::*;
use today::round::{self, ByHand, Guarded, Side, Work};

/// Today's funccall, offering its tools in a way that the release does not have.
struct AsText<'a>(&'a Guarded);

impl Side for AsText<'_> {
    async fn offer(&self) -> String {
        let tools = self.0.new_toolbox().list().await.unwrap();
        tools.export_json(Format::OpenAiChat).unwrap().to_string()
    }

    async fn answer(&self, reply: &str, history: &mut Vec<Value>) {
        self.0.answer(reply, history).await;
    }
}

fn main() {
    let data = PathBuf::from(std::env::args_os().nth(1).expect("give the folder of shared data"));
    let runtime = runtime();
    let _entered = runtime.enter();
    let (work, same_work) = (Work::read(&data), released::round::Work::read(&data));
    let (by_hand, guarded) = (ByHand::new(&work), Guarded::new(&work));
    let as_text = AsText(&guarded);
    let release = released::round::Guarded::new(&same_work);
    #[cfg(feature = "peers")]
    let peers = peers::others::Peers::read(&data);

    #[allow(unused_mut)]
    let mut sides = vec![
        ("By hand", round::batches(&runtime, &work, &by_hand)),
        ("**funccall**", round::batches(&runtime, &work, &guarded)),
        ("The release", released::round::batches(&runtime, &same_work, &release)),
    ];
    #[cfg(feature = "peers")]
    sides.extend(peers.sides(&runtime));

    let names: Vec<_> = sides.iter().map(|(name, _)| *name).collect();
    println!("| | {} |\n|---|{}", names.join(" | "), "---|".repeat(names.len()));
    let (mut offers, mut answers, mut rounds) = (Vec::new(), Vec::new(), Vec::new());
    for (_, [offer, answer, round]) in sides {
        offers.push(offer);
        answers.push(answer);
        rounds.push(round);
    }
    let row = |name: &str, figures: &[(f64, f64)], each: usize| {
        let cell = |(nanos, ratio): &(f64, f64)| {
            format!(" {:.2} µs, {ratio:.2}× |", nanos / each as f64 / 1000.0)
        };
        let cells: String = figures.iter().map(cell).collect();
        println!("| {name} |{cells}{}", " |".repeat(names.len() - figures.len()));
    };
    // The way with no `Value` runs last in the same race, and has a row of its own.
    let both_ways = |name: &str, mut contenders: Vec<Batch<'_>>, each: usize| {
        let mut figures = five_races(&mut contenders);
        let with_no_value = figures.pop().unwrap();
        row(name, &figures, each);
        row(&format!("{name}, with no `Value`"), &[figures[0], with_no_value], each);
    };
    let [offer, _, round] = round::batches(&runtime, &work, &as_text);
    offers.push(offer);
    rounds.push(round);
    both_ways("Offer", offers, 1);
    row("Answer", &five_races(&mut answers), work.replies.len());
    both_ways("The round", rounds, work.replies.len());

    let floor = Floor::default();
    for text in [arguments(0), arguments(52)] {
        let bare = batch(&runtime, async || floor.call(TOOL, &text).await);
        let mut calls = [bare, today::guarded(&runtime, &text), released::guarded(&runtime, &text)];
        row(&format!("One call of {} bytes", text.len()), &five_races(&mut calls), 1);
    }
    if cfg!(not(feature = "peers")) {
        runtime.block_on(search(&data));
    }
}

/// Each query is searched once, and takes turns with a listing by the release.
async fn search(data: &Path) {
    let (toolbox, old) = (today::many::toolbox(data), released::many::toolbox(data));
    let start = Instant::now();
    toolbox.search("a first query", 5).await.unwrap();
    println!("\nThe first search of 10,000 tools builds the index, in {:.2?}.", start.elapsed());
    let (mut searches, mut listings) = (Vec::new(), Vec::new());
    for query in today::many::queries(data) {
        let start = Instant::now();
        black_box(toolbox.search(&query, 5).await.unwrap());
        searches.push(start.elapsed());
        let start = Instant::now();
        black_box(old.list().await.unwrap());
        listings.push(start.elapsed());
    }
    let [search, listing] = [searches, listings].map(|mut times| {
        times.sort();
        times[times.len() / 2]
    });
    let ratio = search.div_duration_f64(listing);
    println!(
        "The median search takes {search:.2?}: {ratio:.2} of the release's listing, {listing:.2?}."
    );
}
