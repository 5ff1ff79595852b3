//! The airline calls through `#[tool]` fns, and the retail calls through run-time tools.

use funccall::{Call, ErrorCode, Registry, State, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use crate::common::*;

macro_rules! types {
    ($($item:item)*) => {$(
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $item
    )*};
}

types! {
    enum FlightType { OneWay, RoundTrip }
    enum Cabin { BasicEconomy, Economy, Business }
    enum Insurance { Yes, No }
    struct Flight { flight_number: String, date: String }
    struct Passenger { first_name: String, last_name: String, dob: String }
    struct Payment { payment_id: String, amount: Number }
}

macro_rules! airline {
    ($($name:ident($($parameter:ident: $type:ty),*))*) => {$(
        /// Note what arrives.
        #[tool(auth)]
        #[allow(clippy::too_many_arguments)]
        async fn $name(State(runs): State<Runs>, $($parameter: $type),*) {
            runs.note(json!([stringify!($name), {$(stringify!($parameter): $parameter),*}]));
        }
    )*};
}

airline! {
    book_reservation(user_id: String, origin: String, destination: String, flight_type: FlightType,
        cabin: Cabin, flights: Vec<Flight>, passengers: Vec<Passenger>, payment_methods: Vec<Payment>,
        total_baggages: u8, nonfree_baggages: u8, insurance: Insurance)
    calculate(expression: String)
    cancel_reservation(reservation_id: String)
    get_reservation_details(reservation_id: String)
    get_user_details(user_id: String)
    list_all_airports()
    search_direct_flight(origin: String, destination: String, date: String)
    search_onestop_flight(origin: String, destination: String, date: String)
    send_certificate(user_id: String, amount: Number)
    think(thought: String)
    transfer_to_human_agents(summary: String)
    update_reservation_baggages(reservation_id: String, total_baggages: u8, nonfree_baggages: u8,
        payment_id: String)
    update_reservation_flights(reservation_id: String, cabin: Cabin, flights: Vec<Flight>,
        payment_id: String)
    update_reservation_passengers(reservation_id: String, passengers: Vec<Passenger>)
}

/// Returns how many calls reached their tool, and the messages of those that did not.
async fn replay(folder: &str, registry: &Registry, runs: &Runs) -> (usize, Vec<String>) {
    let tools = read_json(shared(folder).join("tools.json"));
    let names: Vec<_> =
        tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(registry.toolbox(&user("agent", &names)).list().await.unwrap().len(), names.len());
    let mut refusals = Vec::new();
    for line in read_lines(shared(folder).join("calls.jsonl")) {
        let (name, text) = (line["name"].as_str().unwrap(), line["arguments"].as_str().unwrap());
        let (before, others) = (
            runs.count(),
            names.iter().copied().filter(|other| *other != name).collect::<Vec<_>>(),
        );
        assert_eq!(
            code(&registry.toolbox(&user("agent", &others)), name, text).await,
            Err(ErrorCode::Forbidden)
        );
        assert_eq!(runs.count(), before);
        match registry.toolbox(&user("agent", &[name])).call(Call::new(name, text)).await {
            Ok(_) => {
                assert_eq!(runs.all()[before..], [json!([name, text.parse::<Value>().unwrap()])])
            }
            Err(error) => refusals.push(error.to_string()),
        }
    }
    (runs.count(), refusals)
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn every_airline_call_reaches_its_fn_but_the_one_with_undeclared_keys() {
    let runs = Runs::default();
    let registry =
        Registry::builder().tools(funccall::tools!(self)).state(runs.clone()).build().unwrap();
    let (ran, refusals) = replay("airline", &registry, &runs).await;
    assert_eq!((ran, refusals.len()), (299, 1), "{refusals:?}");
    assert_has(
        &refusals[0],
        &[
            "invalid_arguments",
            "`flights[0].origin` is unknown",
            "`flights[0].destination` is unknown",
        ],
    );
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn every_retail_call_reaches_its_run_time_tool() {
    let (runs, registry) = (Runs::default(), Registry::builder().build().unwrap());
    for tool in read_json(shared("retail/tools.json")).as_array().unwrap() {
        let (name, runs) = (tool["name"].clone(), runs.clone());
        let body = move |_, arguments| std::future::ready(Ok(runs.note(json!([name, arguments]))));
        let [name, description] = ["name", "description"].map(|key| tool[key].as_str().unwrap());
        registry
            .add(
                funccall::DynamicTool::builder(name, description, tool["parameters"].clone(), body)
                    .auth()
                    .build(),
            )
            .unwrap();
    }
    assert_eq!(replay("retail", &registry, &runs).await, (582, vec![]));
}
