use funccall::ErrorCode::{Forbidden, Internal, InvalidArguments, TooLarge};
use funccall::{Guard, Next, Output, Registry, Request, State, ToolError, Toolbox, tool};

use crate::common::*;

async fn own(mut request: Request, next: Next) -> Result<Output, ToolError> {
    request.context().state::<Runs>().unwrap().note("own");
    match request.arguments() {
        "answer" => return Output::new("cached"),
        "refuse" => return Err(ToolError::forbidden("Closed.")),
        "panic" => panic!("middleware bug"),
        "huge" => request.set_arguments(" ".repeat(2 << 20)),
        bare => request.set_arguments(format!(r#"{{"n":{bare}}}"#)),
    }
    Output::new(&format!("<{}>", next.run(request).await?.json()))
}

/// Double.
#[tool(auth, middleware = own)]
async fn double(State(runs): State<Runs>, #[schemars(range(max = 9))] n: u8) -> u8 {
    runs.note("body");
    n * 2
}

fn setup(permissions: &[&str]) -> (Toolbox, Runs) {
    let runs = Runs::default();
    let noting = |label: &'static str| {
        move |request: Request, next: Next| async move {
            let seen = format!("{label} {} {}", request.caller().id(), request.tool().name());
            request.context().state::<Runs>().unwrap().note(seen);
            next.run(request).await
        }
    };
    let builder = Registry::builder().tools(funccall::tools!(self)).state(runs.clone());
    (
        builder
            .middleware(noting("first"))
            .middleware(noting("second"))
            .build()
            .unwrap()
            .toolbox(&user("alice", permissions)),
        runs,
    )
}

#[tokio::test]
async fn middleware_runs_outside_in_and_may_change_both_ends() {
    let (toolbox, runs) = setup(&["double"]);
    let output = call(&toolbox, "double", "4").await.unwrap();
    assert_eq!((&*output.text(), output.attempts()), ("<8>", 1));
    assert_eq!(runs.all(), ["first alice double", "second alice double", "own", "body"]);
}

#[tokio::test]
async fn middleware_comes_after_auth_and_before_validation() {
    let (toolbox, runs) = setup(&[]);
    assert_eq!((code(&toolbox, "double", "answer").await, runs.count()), (Err(Forbidden), 0));

    let (toolbox, runs) = setup(&["double"]);
    assert_eq!(code(&toolbox, "double", "10").await, Err(InvalidArguments));
    assert_eq!(code(&toolbox, "double", "huge").await, Err(TooLarge));
    assert_eq!(code(&toolbox, "double", "panic").await, Err(Internal));
    assert_eq!(
        call(&toolbox, "double", "refuse").await.unwrap_err().guard(),
        Some(Guard::Middleware)
    );
    assert_eq!(call(&toolbox, "double", "answer").await.unwrap().attempts(), 0);
    assert!(!runs.all().contains(&"body".into()));
}
