//! A round and a call: by hand, today and in the release. `benches/against-release` builds it.

use std::path::PathBuf;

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
}
