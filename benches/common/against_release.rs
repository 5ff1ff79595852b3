//! A round and a call: by hand, today and in the release. `benches/against-release` builds it.

use std::path::PathBuf;

use today::Format;
use today::common::*;
use today::round::{self, ByHand, Guarded, Work};

/// The turns that each contender takes in one race.
const TURNS: usize = 41;

fn main() {
    let data = PathBuf::from(std::env::args_os().nth(1).expect("give the folder of shared data"));
    let runtime = runtime();
    let _entered = runtime.enter();
    let (work, same_work) = (Work::read(&data), released::round::Work::read(&data));
    let (by_hand, guarded) = (ByHand::new(&work), Guarded::new(&work));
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
    let as_text = async || {
        let tools = guarded.new_toolbox().list().await.unwrap();
        tools.export_json(Format::OpenAiChat).unwrap().to_string()
    };
    round::check_offer(&work, &runtime.block_on(as_text()));
    offers.push(batch(&runtime, as_text));
    let mut figures = five_races(&mut offers, TURNS);
    let with_no_value = figures.pop().unwrap();
    row("Offer", &figures, 1);
    row("Offer, with no `Value`", &[figures[0], with_no_value], 1);
    row("Answer", &five_races(&mut answers, TURNS), work.replies.len());
    row("The round", &five_races(&mut rounds, TURNS), work.replies.len());

    let floor = Floor::default();
    for text in [arguments(0), arguments(52)] {
        let bare = batch(&runtime, async || floor.call(TOOL, &text).await);
        let mut calls = [bare, today::guarded(&runtime, &text), released::guarded(&runtime, &text)];
        row(&format!("One call of {} bytes", text.len()), &five_races(&mut calls, TURNS), 1);
    }
}
