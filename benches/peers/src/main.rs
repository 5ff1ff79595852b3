//! Prints the comparison as a Markdown table: time, ratio to the floor, and allocations.

use std::process::Command;

use peers::common::*;

fn main() {
    let counted = Command::new(env!("CARGO"))
        .args(["run", "-q", "--release", "--bin", "allocations"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output();
    let counted: std::collections::BTreeMap<String, Vec<u64>> =
        serde_json::from_slice(&counted.unwrap().stdout).unwrap();

    let (runtime, texts) = (runtime(), [arguments(0), arguments(52)]);
    let mut columns = texts.each_ref().map(|text| {
        let (names, mut batches): (Vec<_>, Vec<_>) =
            peers::rows(&runtime, text).into_iter().chain([peers::crowded(text)]).unzip();
        names.into_iter().zip(five_races(&mut batches)).collect::<Vec<_>>()
    });
    for (column, text) in columns.iter_mut().zip(&texts) {
        let floor = Floor::default();
        let mut batches = vec![batch(&runtime, async || floor.call(TOOL, text).await)];
        let (names, logged): (Vec<_>, Vec<_>) = peers::logged(&runtime, text).into_iter().unzip();
        batches.extend(logged);
        column.extend(names.into_iter().zip(five_races(&mut batches).split_off(1)));
    }

    println!("| | {} bytes | {} bytes |\n|---|---|---|", texts[0].len(), texts[1].len());
    for (row, (name, _)) in columns[0].iter().enumerate() {
        let cell = |size: usize| {
            let (nanos, ratio) = columns[size][row].1;
            let allocations =
                counted.get(*name).map(|counts| format!(", {}", counts[size])).unwrap_or_default();
            format!("{:.2} µs, {ratio:.2}×{allocations}", nanos / 1000.0)
        };
        println!("| {name} | {} | {} |", cell(0), cell(1));
    }
}
