//! A guarded call in the release and today, by turns. `benches/against-release` builds it.

fn main() {
    let runtime = today::runtime();
    for text in [today::arguments(0), today::arguments(52)] {
        for _ in 0..5 {
            let mut sides = [released::guarded(&runtime, &text), today::guarded(&runtime, &text)];
            let nanos = today::race(&mut sides, 101);
            let (bytes, ratio) = (text.len(), nanos[1] / nanos[0]);
            println!(
                "{bytes} bytes: released {:.0} ns, today {:.0} ns, {ratio:.3}×",
                nanos[0], nanos[1]
            );
        }
    }
}
