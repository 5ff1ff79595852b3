//! The work that every contender does, the floor, funccall, and the stopwatch.
#![allow(dead_code)]

use std::collections::HashMap;
use std::hint::black_box;
use std::pin::Pin;
use std::time::{Duration, Instant};

use funccall::{Caller, Registry, RegistryBuilder, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const TOOL: &str = "t57";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Item {
    sku: String,
    #[schemars(range(min = 1, max = 1000))]
    quantity: u32,
    note: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub order_id: String,
    #[schemars(range(min = 1, max = 100_000))]
    pub amount_cents: u64,
    pub reason: Option<String>,
    #[serde(default)]
    pub items: Vec<Item>,
}

#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    order_id: String,
    refunded_cents: u64,
    items: usize,
}

pub fn work(order: Order) -> Receipt {
    black_box(&order.reason);
    Receipt {
        order_id: order.order_id,
        refunded_cents: order.amount_cents,
        items: black_box(order.items).len(),
    }
}

/// 91 bytes with no items, and 4 KB with 52.
pub fn arguments(items: usize) -> String {
    let head = r#"{"order_id":"A-1001","amount_cents":4900,"reason":"The kettle arrived with a cracked lid.!""#;
    let item = |n: usize| json!({"sku": format!("SKU-{n:06}"), "quantity": n % 9 + 1, "note": "Returned unopened, in its own box"});
    if items == 0 {
        format!("{}}}", head.replace('!', ""))
    } else {
        format!("{head},\"items\":{}}}", (0..items).map(item).collect::<serde_json::Value>())
    }
}

/// Calls a macro with the names of 100 tools.
macro_rules! hundred {
    ($each:ident) => {
        $each! {
            t00 t01 t02 t03 t04 t05 t06 t07 t08 t09 t10 t11 t12 t13 t14 t15 t16 t17 t18 t19 t20
            t21 t22 t23 t24 t25 t26 t27 t28 t29 t30 t31 t32 t33 t34 t35 t36 t37 t38 t39 t40 t41
            t42 t43 t44 t45 t46 t47 t48 t49 t50 t51 t52 t53 t54 t55 t56 t57 t58 t59 t60 t61 t62
            t63 t64 t65 t66 t67 t68 t69 t70 t71 t72 t73 t74 t75 t76 t77 t78 t79 t80 t81 t82 t83
            t84 t85 t86 t87 t88 t89 t90 t91 t92 t93 t94 t95 t96 t97 t98 t99
        }
    };
}
#[allow(unused_imports)]
pub(crate) use hundred;

macro_rules! guarded {
    ($($name:ident)*) => {$(
        /// Refund an order.
        #[tool(auth, rate_limit = "1000000000/s", retry, timeout = "2s")]
        async fn $name(
            order_id: String,
            #[schemars(range(min = 1, max = 100_000))] amount_cents: u64,
            reason: Option<String>,
            #[serde(default)] items: Vec<Item>,
        ) -> Receipt {
            if const { stringify!($name).len() > 3 } {
                tokio::task::yield_now().await;
            }
            work(Order { order_id, amount_cents, reason, items })
        }
    )*};
}
hundred!(guarded);
guarded!(yielding);

pub fn registry() -> RegistryBuilder {
    Registry::builder().tools(funccall::tools!(self))
}

pub fn caller(id: &str) -> Caller {
    Caller::new(id).with_tenant("acme").with_permissions([TOOL, "yielding"])
}

type Handler = Box<dyn Fn(Order) -> Pin<Box<dyn Future<Output = Receipt> + Send>> + Send + Sync>;

/// The least that any library must do: a look-up, `from_str`, a boxed call and `to_string`.
pub struct Floor(HashMap<String, Handler>);

impl Default for Floor {
    fn default() -> Self {
        let plain = || -> Handler { Box::new(|order| Box::pin(async { work(order) })) };
        let mut tools: HashMap<_, _> = (0..100).map(|n| (format!("t{n:02}"), plain())).collect();
        let yielding = async |order| {
            tokio::task::yield_now().await;
            work(order)
        };
        tools.insert("yielding".into(), Box::new(move |order| Box::pin(yielding(order))));
        Self(tools)
    }
}

impl Floor {
    pub async fn call(&self, name: &str, text: &str) -> String {
        serde_json::to_string(&self.0[name](serde_json::from_str(text).unwrap()).await).unwrap()
    }
}

/// Does its work this many times, and says how long that took.
pub type Batch<'a> = Box<dyn FnMut(usize) -> Duration + 'a>;

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

pub fn batch<'a, T>(
    runtime: &'a tokio::runtime::Runtime,
    mut once: impl AsyncFnMut() -> T + 'a,
) -> Batch<'a> {
    Box::new(move |times| {
        runtime.block_on(async {
            let start = Instant::now();
            for _ in 0..times {
                black_box(once().await);
            }
            start.elapsed()
        })
    })
}

/// Each contender's median nanoseconds. They take turns, so that a noisy moment hits them alike.
pub fn race(contenders: &mut [Batch<'_>], rounds: usize) -> Vec<f64> {
    race_in_turns(contenders, rounds, Duration::from_millis(5))
}

fn race_in_turns(contenders: &mut [Batch<'_>], rounds: usize, turn: Duration) -> Vec<f64> {
    let fills_a_turn = |batch: &mut Batch<'_>| {
        // Twice, so that one interruption cannot make a short batch look long.
        let fills = |times: &usize| batch(*times) > turn && batch(*times) > turn;
        (0..).map(|power| 1 << power).find(fills).unwrap()
    };
    let times: Vec<usize> = contenders.iter_mut().map(fills_a_turn).collect();
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..rounds {
        for (at, batch) in contenders.iter_mut().enumerate() {
            samples[at].push(batch(times[at]).as_nanos() as f64 / times[at] as f64);
        }
    }
    samples.into_iter().map(median).collect()
}

/// Each contender's nanoseconds, and its ratio to the first. Both are the median of five races,
/// since one can be a third off.
pub fn five_races(contenders: &mut [Batch<'_>]) -> Vec<(f64, f64)> {
    // Most turns this short run without an interruption, even on a busy machine.
    let races = [(); 5].map(|()| race_in_turns(contenders, 101, Duration::from_micros(400)));
    let figures = |at: usize| {
        let nanos = median(races.iter().map(|race| race[at]).collect());
        (nanos, median(races.iter().map(|race| race[at] / race[0]).collect()))
    };
    (0..contenders.len()).map(figures).collect()
}

fn median(mut all: Vec<f64>) -> f64 {
    all.sort_by(f64::total_cmp);
    all[all.len() / 2]
}

/// A figure of this process from Linux's `/proc`, such as `VmRSS`.
pub fn mebibytes(figure: &str) -> f64 {
    let status =
        std::fs::read_to_string("/proc/self/status").expect("memory is measured on Linux only");
    status
        .lines()
        .find_map(|line| line.strip_prefix(figure)?.split_whitespace().nth(1)?.parse::<f64>().ok())
        .unwrap()
        / 1024.0
}
