use std::collections::HashMap;

use funccall::{Access, Caller, Per, RateLimit, Registry, ToolError};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::*;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_body_runs_if_and_only_if_every_guard_allows_it(
        // Access, burst, scope, maximum, and whether there is a check.
        tools in prop::collection::vec((0..5usize, 0..4u64, 0..3usize, 0..10i64, any::<bool>()), 1..5),
        // Id, tenant, and the permissions `a` and `b`.
        callers in prop::collection::vec((0..3usize, 0..3usize, any::<bool>(), any::<bool>()), 1..5),
        calls in prop::collection::vec((0..5usize, 0..5usize, -1..11i64, 0..6u8), 1..40),
    ) {
        let (runs, mut builder) = (Runs::default(), Registry::builder());
        for (index, &(access, burst, per, maximum, checked)) in tools.iter().enumerate() {
            let access = [Access::public(), Access::signed_in(), Access::permission("a"), Access::all(["a", "b"]), Access::any(["a", "b"])][access].clone();
            let schema = json!({"properties": {"n": {"type": "integer", "minimum": 0, "maximum": maximum}}, "required": ["n"], "additionalProperties": false});
            let mut tool = echo(&format!("t{index}"), schema, &runs).access(access);
            if burst > 0 {
                tool = tool.rate_limit(RateLimit::new("1/h").burst(burst).per([Per::Caller, Per::Tenant, Per::Tool][per]));
            }
            if checked {
                tool = tool.check(|_, arguments: Value| async move {
                    if arguments["n"] == 3 { Err(ToolError::forbidden("three")) } else { Ok(()) }
                });
            }
            builder = builder.tool(tool.build());
        }
        let registry = builder.build().unwrap();
        let mut spent = HashMap::new();
        paused(async {
            for (tool, caller, n, flaw) in calls {
                let (tool, (id, tenant, a, b)) = (tool % tools.len(), callers[caller % callers.len()]);
                let (access, burst, per, maximum, checked) = tools[tool];
                let authorized = access == 0 || (id > 0 && [true, a, a && b, a || b][access - 1]);
                let within_limit = authorized && (burst == 0 || ((per != 1 || tenant > 0) && {
                    let count = spent.entry((tool, [(tenant, id), (tenant, 0), (0, 0)][per])).or_insert(0);
                    *count += 1;
                    *count <= burst
                }));
                let expected = within_limit && flaw > 1 && (0..=maximum).contains(&n) && !(checked && n == 3);

                let held = [("a", a), ("b", b)].into_iter().filter(|held| held.1).map(|held| held.0);
                let caller = Caller::new(["", "x", "y"][id]).with_tenant(["", "x", "y"][tenant]).with_permissions(held);
                let extra = [r#","m":1"#, r#","n":0"#].get(usize::from(flaw)).unwrap_or(&"");
                let before = runs.count();
                let result = call(&registry.toolbox(&caller), &format!("t{tool}"), format!(r#"{{"n":{n}{extra}}}"#)).await;
                assert_eq!((result.is_ok(), runs.count() - before), (expected, usize::from(expected)), "{result:?}");
            }
        });
    }
}
