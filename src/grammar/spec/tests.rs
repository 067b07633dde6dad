use proptest::prelude::*;

use super::*;

fn print_event(event: &EventSpec) -> String {
    let target = match event.refers_to {
        EventRef::Name(name) => name.to_owned(),
        EventRef::Tracepoint { system, name } => format!("{system}:{name}"),
        EventRef::Breakpoint {
            address,
            length,
            access,
        } => {
            let length = length.map_or(String::new(), |length| format!("/{length}"));
            format!(
                "mem:{address:#x}{length}:{}",
                ["r", "w", "rw", "x"][access as usize - 1]
            )
        }
    };
    let term = |term: &Term| {
        term.value.map_or(term.name.to_owned(), |value| {
            format!("{}='{value}'", term.name)
        })
    };
    match &event.terms {
        Some(terms) => format!(
            "{target}/{}/{}",
            terms.iter().map(term).collect::<Vec<_>>().join(","),
            event.modifiers
        ),
        None => target + &after_colon(event.modifiers),
    }
}

fn after_colon(modifiers: Modifiers) -> String {
    if modifiers.is_empty() {
        String::new()
    } else {
        format!(":{modifiers}")
    }
}

fn print(items: &[ListEntry]) -> String {
    let item = |item: &ListEntry| {
        let events = item
            .events
            .iter()
            .map(print_event)
            .collect::<Vec<_>>()
            .join(",");
        item.braces.map_or(events.clone(), |modifiers| {
            format!("{{{events}}}{}", after_colon(modifiers))
        })
    };
    items.iter().map(item).collect::<Vec<_>>().join(",")
}

fn without_places(mut items: Vec<ListEntry>) -> Vec<ListEntry> {
    for event in items.iter_mut().flat_map(|item| &mut item.events) {
        event.span = 0..0;
        for term in event.terms.iter_mut().flatten() {
            term.span = 0..0;
        }
    }
    items
}

#[test]
fn spaces_defaults_and_order_of_modifiers_do_not_matter() {
    for (typed, plain) in [
        (" a , b:ku ", "a,b:uk"),
        ("retire{a, b}:pD", "{a,b}:Dp"),
        ("cpu/ event = 1, inv /u", "cpu/event='1',inv/u"),
        ("cpu/name='a,b/c'/", "cpu/name='a,b/c'/"),
        ("mem:4096", "mem:0x1000:rw"),
        ("mem:0x10/8:wr:u", "mem:0x10/8:rw:u"),
        ("mem:0x10/name=n/", "mem:0x10:rw/name='n'/"),
        ("sched:sched_*:k", "sched:sched_*:k"),
    ] {
        assert_eq!(print(&parse(typed).unwrap()), plain);
    }
}

#[test]
fn a_mistake_is_pointed_at() {
    for (text, place, cause) in [
        ("a,,b", 2, "expected an event's name"),
        ("a b", 2, "expected a comma"),
        ("x,{a,b", 2, "never closed"),
        ("a}", 1, "closes no group"),
        ("{a,{b}}", 3, "cannot be nested"),
        ("a:uu", 3, "given twice"),
        ("a:u:k", 3, "second list"),
        ("cpu/event=1", 3, "never closed"),
        ("cpu/event=/", 4, "needs a value"),
        ("cpu/event=1/:u", 12, "no colon"),
        ("cpu/name='a/", 9, "never closed"),
        ("mem:zz", 4, "expected an address"),
        ("mem:1:ww", 6, "r, w, rw or x"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(
            error.span.start == place && error.to_string().contains(cause),
            "{error}"
        );
    }
}

const EVENT: &str = "(cycles|r1a0|a\\.b|sched:s_\\*|mem:(0x)?[0-9]{1,9}(/8)?(:rw|:x)?)\
    (:[uk]D?p?|/((inv|event=0x[0-9a-f]|name='[a,/é ]'), ?){0,2}edge/[uk]?)?";

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_printed_list_parses_back(events in prop::collection::vec(EVENT, 1..4), alone in EVENT, group in "(:[hW]p?)?") {
        let text = format!("{{{}}}{group}, {alone}", events.join(","));
        let items = parse(&text).unwrap();
        let printed = print(&items);
        prop_assert_eq!(without_places(parse(&printed).unwrap()), without_places(items));
    }

    #[test]
    fn any_text_parses_or_is_pointed_at(text in "(mem:|cpu|0x|[ukpwx1a,:/{}='*é \\x1b]){0,12}") {
        match parse(&text) {
            Ok(items) => {
                let printed = print(&items);
                prop_assert_eq!(without_places(parse(&printed).unwrap()), without_places(items));
            }
            Err(error) => prop_assert!(text.get(error.span.clone()).is_some()),
        }
    }
}
