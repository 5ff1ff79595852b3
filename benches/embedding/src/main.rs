//! Recall in the first five, with the built-in ranking and with an embedding model.
//! Usage: embedding MODEL_FOLDER SET_FOLDER...

mod nearest;

use std::path::{Path, PathBuf};
use std::time::Instant;

use funccall::{BoxError, Caller, DynamicTool, Registry, Search, Toolbox};
use nearest::Nearest;
use serde_json::Value;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let mut folders = std::env::args_os().skip(1).map(PathBuf::from);
    let nearest = Nearest::load(&folders.next().ok_or("give a model's folder, and then sets")?)?;
    for set in folders {
        let toolbox = tools_of(&set)?;
        nearest.learn(toolbox.list().await?.iter())?;
        let embedding = toolbox.clone().with_search(Search::new().ranker(nearest.clone()));
        println!("{}: BM25 {}", set.display(), score(&toolbox, &set).await?);
        println!("{}: embedding {}", set.display(), score(&embedding, &set).await?);
    }
    Ok(())
}

fn tools_of(set: &Path) -> Result<Toolbox, BoxError> {
    let tools: Vec<Value> = serde_json::from_slice(&std::fs::read(set.join("tools.json"))?)?;
    let mut builder = Registry::builder();
    for tool in tools {
        let (name, description) = (text(&tool["name"])?, text(&tool["description"])?);
        let schema = tool["inputSchema"].clone();
        let tool = DynamicTool::builder(name, description, schema, async |_, _| Ok(()));
        builder = builder.tool(tool.public().build());
    }
    Ok(builder.build()?.toolbox(&Caller::anonymous()))
}

async fn score(toolbox: &Toolbox, set: &Path) -> Result<String, BoxError> {
    let (lines, start) = (std::fs::read_to_string(set.join("queries.jsonl"))?, Instant::now());
    let (mut sum, mut count) = (0.0, 0);
    for line in lines.lines() {
        let line: Value = line.parse()?;
        let best = toolbox.search(text(&line["query"])?, 5).await?;
        let relevant = line["relevant"].as_array().ok_or("a query has no `relevant`")?;
        let hits = relevant.iter().filter(|name| best.iter().any(|tool| *name == tool.name()));
        sum += hits.count() as f64 / relevant.len() as f64;
        count += 1;
    }
    Ok(format!("{:.3}, in {:.2?} a query", sum / f64::from(count), start.elapsed() / count.max(1)))
}

fn text(value: &Value) -> Result<&str, BoxError> {
    Ok(value.as_str().ok_or_else(|| format!("{value} is not text"))?)
}
