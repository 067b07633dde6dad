use proptest::prelude::*;

use super::*;

/// `a`, `b` and `gone` are slots 0 to 2, `t` is a time in slot 3, and the rest are metrics.
struct Names;

impl Namespace for Names {
    fn name(&mut self, name: &Name, _: &str) -> Result<Binding, BindError> {
        let formula = |text: String| Ok(Binding::Formula(text));
        match name.text.as_str() {
            "a" => Ok(Binding::Slot(0)),
            "b" => Ok(Binding::Slot(1)),
            "gone" => Ok(Binding::Slot(2)),
            "t" => Ok(Binding::Seconds(3)),
            "sum" => formula("a + b".into()),
            "ping" => formula("pong".into()),
            "pong" => formula("1 + ping".into()),
            endless if endless.starts_with("deep") => formula(format!("{endless}x")),
            wide if wide.starts_with("wide") && wide.len() < 50 => {
                formula(format!("{wide}x + {wide}x"))
            }
            wide if wide.starts_with("wide") => Ok(Binding::Slot(0)),
            other => Err(BindError::Lacking(other.to_owned())),
        }
    }

    fn literal(&mut self, name: &Name, _: &str) -> Result<f64, BindError> {
        Ok(f64::from(name.text == "smt_on"))
    }

    fn query(&mut self, _: Function, name: &Name, _: &str) -> Result<f64, BindError> {
        Ok(f64::from(name.text == "a"))
    }
}

impl SlotValues for Names {
    fn value(&self, slot: usize) -> f64 {
        [12.0, 5.0, f64::NAN, 2e9][slot]
    }

    fn aggregated(&self, _: usize) -> f64 {
        4.0
    }
}

fn evaluator(text: &str) -> Result<Evaluator, BindError> {
    bind(text, &mut Names).map(|expr| Evaluator::new(&expr).unwrap())
}

#[test]
fn formulas_have_linuxs_precedence_and_functions() {
    for (text, value) in [
        ("a - b - 1", 6.0),
        ("a / 2 / 3", 2.0),
        ("a + b * 2", 22.0),
        ("2 * sum", 34.0),
        ("-a + --b", -7.0),
        ("a % b + 7.9 % 4.9", 5.0),
        ("1e3 + .5 + 25e-2", 1000.75),
        ("a > b + 6 & b < 6", 1.0),
        ("1 | 1 & 0", 1.0),
        ("1 | 1 ^ 1", 1.0),
        ("a ^ b", 0.0),
        ("1 if a < b else 2 if b < a else 3", 2.0),
        ("1 + 1 if 0 else 2 + 3", 5.0),
        ("min(a, b) + MAX(a, b)", 17.0),
        ("d_ratio(a, b - 5)", 0.0),
        ("a / t", 6.0),
        ("a / aggr_nr(a)", 3.0),
        ("a if b > 1 else gone", 12.0),
        ("a if #smt_on else absent", 12.0),
        ("absent if has_event(absent) else b", 5.0),
    ] {
        assert_eq!(
            evaluator(text).unwrap().evaluate(&Names),
            Some(value),
            "{text}"
        );
    }
}

#[test]
fn a_missing_operand_or_a_zero_divisor_gives_no_value() {
    for text in [
        "gone * 0",
        "max(gone, 1)",
        "d_ratio(gone, 0)",
        "gone > 1",
        "1 if gone else 2",
        "a / 0",
        "a % 0",
    ] {
        assert_eq!(evaluator(text).unwrap().evaluate(&Names), None, "{text}");
    }
}

#[test]
fn names_are_unescaped_to_event_syntax() {
    for (text, name) in [
        (r"cpu@x.y\,cmask\=0x6@", "cpu/x.y,cmask=0x6/"),
        (r"msr@tsc\,cpu=cpu_core@", "msr/tsc,cpu=cpu_core/"),
        (r"page\-faults:u", "page-faults:u"),
        ("0x41", "0x41"),
    ] {
        assert_eq!(
            parse(text),
            Ok(Expr::Name(Name {
                text: name.into(),
                span: 0..0
            }))
        );
    }
}

#[test]
fn a_mistake_is_pointed_at() {
    for (text, place, cause) in [
        ("a +", 3, "expected a number"),
        ("a b", 2, "expected an operator"),
        ("(a", 2, "expected `)`"),
        ("a)", 1, "closes nothing"),
        ("a ! b", 2, "expected an operator"),
        ("a if b", 6, "expected `else`"),
        ("1 + sqrt(a)", 4, "unknown function"),
        ("min(a)", 5, "expected `,`"),
        ("has_event(1)", 10, "one name"),
        ("a + #@", 4, "unknown literal"),
        ("a + $0", 4, "stray"),
    ] {
        let Err(BindError::Invalid(error)) = evaluator(text) else {
            panic!("{text}")
        };
        assert!(
            error.span.start == place && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn cycles_and_absurd_sizes_are_refused() {
    for (text, cause) in [
        ("ping".to_owned(), "ping -> pong -> ping"),
        ("deep".to_owned(), "200 levels"),
        ("wide".to_owned(), "100000 terms"),
        ("(".repeat(100_000), "200 levels"),
        ("-".repeat(100_000), "200 levels"),
        ("min(".repeat(100_000), "200 levels"),
        ("1 if a else ".repeat(10_000), "200 levels"),
        ("a+".repeat(1 << 20), "1 MiB"),
    ] {
        let Err(BindError::Invalid(error)) = evaluator(&text) else {
            panic!("{cause}")
        };
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(
        evaluator(&("a+".repeat(9_999) + "a"))
            .unwrap()
            .evaluate(&Names),
        Some(120_000.0)
    );
}

fn formulas() -> impl Strategy<Value = String> {
    let leaf = "a|b|t|sum|gone|#smt_on|aggr_nr\\(a\\)|has_event\\(b\\)|[0-9]{1,3}(\\.[0-9])?(e-?[0-9]{1,3})?";
    leaf.prop_recursive(5, 32, 3, |inner| {
        prop_oneof![
            (inner.clone(), "[-+*/%<>&|^]", inner.clone())
                .prop_map(|(a, sign, b)| format!("{a} {sign} {b}")),
            ("-?", inner.clone()).prop_map(|(sign, a)| format!("{sign}({a})")),
            ("min|max|d_ratio", inner.clone(), inner.clone())
                .prop_map(|(name, a, b)| format!("{name}({a}, {b})")),
            (inner.clone(), inner.clone(), inner)
                .prop_map(|(a, b, c)| format!("({a} if ({b}) else {c})")),
        ]
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_printed_formula_parses_back_and_a_saved_one_keeps_its_value(text in formulas()) {
        let expr = parse(&text).unwrap();
        prop_assert_eq!(parse(&expr.to_string()), Ok(expr));
        let bound = evaluator(&text).unwrap();
        let saved = Evaluator::try_from(String::from(bound.clone())).unwrap();
        prop_assert_eq!(saved.evaluate(&Names), bound.evaluate(&Names));
    }

    #[test]
    fn any_text_parses_or_is_pointed_at(text in r"( if | else |min\(|aggr_nr\(|[-abe19.+*<(),#$@:=é \\]){0,10}") {
        match parse(&text) {
            Ok(expr) => {
                prop_assert_eq!(parse(&expr.to_string()), Ok(expr));
                prop_assert!(!evaluator(&text).is_ok_and(|bound| bound.evaluate(&Names).is_some_and(f64::is_nan)));
            }
            Err(error) => prop_assert!(text.get(error.span.clone()).is_some()),
        }
    }
}
