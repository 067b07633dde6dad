//! Validates pmu-events/ and compiles it, with any tree in `PMUCTL_BUILD_TABLES`, to static arrays.

// The modules are shared with the program, which uses more of them than this script does.
#![allow(dead_code, unused_imports)]

#[path = "src/grammar/mod.rs"]
mod grammar;
#[path = "src/table/mod.rs"]
mod table;
#[path = "src/text.rs"]
mod text;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

use serde::Deserialize;

use grammar::expr::{self, Expr, Function};
use grammar::spec;
use table::facts::Effect;
use table::generic;
use table::{Image, Strictness, Table, Tree};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    println!("cargo::rerun-if-changed=pmu-events");
    println!("cargo::rerun-if-env-changed=PMUCTL_BUILD_TABLES");
    // The tests run this script on tables of their own.
    if let Ok(script) = env::current_exe() {
        println!("cargo::rustc-env=PMUCTL_BUILD_SCRIPT={}", script.display());
    }
    if let Err(error) = generate() {
        eprintln!("error: {error}");
        process::exit(1);
    }
}

fn generate() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    let mut images = Vec::new();
    if let Some(dir) = env::var_os("PMUCTL_BUILD_TABLES").filter(|dir| !dir.is_empty()) {
        let tree = Tree::open(Path::new(&dir), Strictness::Foreign)?;
        println!("cargo::rerun-if-changed={}", tree.root().display());
        images.push(image_source(
            compile(&tree, Strictness::Foreign)?,
            &out,
            "foreign",
        )?);
    }
    let tree = Tree::open(Path::new("pmu-events"), Strictness::Own)?;
    images.push(image_source(compile(&tree, Strictness::Own)?, &out, "own")?);
    let facts = facts_source().map_err(|error| format!("pmu-events/pmus.json: {error}"))?;
    Ok(fs::write(
        out.join("tables.rs"),
        format!(
            "pub static IMAGES: &[Image] = &[{}];\n{facts}",
            images.join(",")
        ),
    )?)
}

fn image_source(image: &Image, out: &Path, name: &str) -> Result<String> {
    let mut source = String::from("Image {");
    for (field, pool) in [("words", image.words), ("prose", image.prose)] {
        fs::write(out.join(format!("{name}.{field}")), pool)?;
        writeln!(source, "{field}: include_str!(\"{name}.{field}\"),")?;
    }
    let Image {
        mappings,
        tables,
        events,
        metrics,
        groups,
        ..
    } = image;
    writeln!(
        source,
        "mappings: &{mappings:?},\ntables: &{tables:?},\nevents: &{events:?},\nmetrics: &{metrics:?},\ngroups: &{groups:?} }}"
    )?;
    Ok(source)
}

/// Every formula must parse. In our own tables, every name in a formula or a `ReplacedBy` must exist
/// too; Linux's formulas also use names that only a running kernel has.
fn compile(tree: &Tree, strictness: Strictness) -> Result<&'static Image> {
    let image: &'static Image = Box::leak(Box::new(tree.compile_all()?));
    for table in image.tables() {
        let mistake = |name: &str, cause: String| {
            format!("{}: {name}: {cause}", tree.file_of(table, name).display())
        };
        for event in table.events() {
            if let Some(missing) = event
                .replaced_by()
                .filter(|name| table.named(name).next().is_none())
            {
                return Err(mistake(
                    event.name(),
                    format!("ReplacedBy names the unknown event {missing}"),
                )
                .into());
            }
        }
        for metric in table.metrics() {
            for formula in [metric.formula()].into_iter().chain(metric.threshold()) {
                let expr = expr::parse(formula)
                    .map_err(|error| mistake(metric.name(), error.to_string()))?;
                if strictness == Strictness::Own {
                    check_names(&expr, table).map_err(|cause| mistake(metric.name(), cause))?;
                }
            }
        }
    }
    Ok(image)
}

fn check_names(expr: &Expr, table: Table) -> std::result::Result<(), String> {
    let all = |parts: &[Expr]| parts.iter().try_for_each(|part| check_names(part, table));
    match expr {
        Expr::Number(_) | Expr::Literal(_) | Expr::Call(Function::MatchesCpu, _) => Ok(()),
        Expr::Slot(_) => Err("stray `$`".into()),
        Expr::Negate(inner) => check_names(inner, table),
        Expr::Chain(first, rest) => [&**first]
            .into_iter()
            .chain(rest.iter().map(|(_, part)| part))
            .try_for_each(|part| check_names(part, table)),
        Expr::Call(_, arguments) => all(arguments),
        Expr::If(parts) => all(&parts[..]),
        Expr::Name(name)
            if table
                .metrics()
                .any(|metric| metric.name().eq_ignore_ascii_case(&name.text)) =>
        {
            Ok(())
        }
        Expr::Name(name) => {
            let is_event = |name: &str| {
                generic::lookup(name).is_some()
                    || table.named(&name.to_ascii_lowercase()).next().is_some()
            };
            let items = spec::parse(&name.text).map_err(|error| error.to_string())?;
            let spec = &items[0].events[0];
            // In `cpu@NAME\,cmask\=6@` the event is the first term.
            let first_term = spec.terms.iter().flatten().next();
            let known = matches!(spec.target, spec::Target::Name(name) if is_event(name))
                || first_term.is_some_and(|term| is_event(term.name));
            if known {
                Ok(())
            } else {
                Err(format!("unknown event {}", name.text))
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct FactsFile<'a> {
    #[serde(borrow)]
    pmus: Vec<PmuRecord<'a>>,
    corrections: Vec<Correction<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct PmuRecord<'a> {
    cpus: &'a str,
    pmu: &'a str,
    format: Option<&'a str>,
    counters: Option<u32>,
    shared_by: Option<&'a str>,
    #[serde(default)]
    generic: BTreeMap<&'a str, &'a str>,
    plain: Option<&'a str>,
    #[serde(default)]
    offcore_caches: Vec<&'a str>,
    #[serde(default)]
    siblings_share_registers: bool,
    #[serde(default)]
    rules: Vec<RuleRecord<'a>>,
    #[serde(default)]
    stand_ins: Vec<StandInRecord<'a>>,
    #[serde(default)]
    listed_codes: Vec<(&'a str, &'a str)>,
    #[serde(default)]
    vouched_by: BTreeMap<&'a str, &'a str>,
    #[serde(default)]
    field_synonyms: Vec<(&'a str, &'a str)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct StandInRecord<'a> {
    name: &'a str,
    r#type: Option<u32>,
    prefix: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct RuleRecord<'a> {
    mask: &'a str,
    configs: Vec<&'a str>,
    effect: Effect<'a>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Correction<'a> {
    cpus: &'a str,
    wrong: Option<&'a str>,
    right: &'a str,
}

fn facts_source() -> Result<String> {
    let text = fs::read_to_string("pmu-events/pmus.json")?;
    let file: FactsFile = serde_json::from_str(&text)?;
    let number =
        |text: &str| text::integer(text).ok_or_else(|| format!("`{text}` is not a number"));
    let mut source = format!(
        "pub static CORRECTIONS: &[Correction] = &{:?};\npub static PMUS: &[PmuFacts] = &[\n",
        file.corrections
    );
    for record in file.pmus {
        let PmuRecord {
            cpus,
            pmu,
            format,
            counters,
            shared_by,
            generic,
            rules,
            ..
        } = record;
        write!(
            source,
            "PmuFacts {{ cpus: {cpus:?}, pmu: {pmu:?}, format: {format:?}, counters: {counters:?}, shared_by: {shared_by:?}, generic: &["
        )?;
        for (name, config) in generic {
            write!(source, "({name:?}, {}),", number(config)?)?;
        }
        write!(
            source,
            "], plain: {:?},",
            record.plain.map(number).transpose()?
        )?;
        source.push_str("stand_ins: &[");
        for StandInRecord {
            name,
            r#type,
            prefix,
        } in record.stand_ins
        {
            write!(
                source,
                "StandIn {{ name: {name:?}, fixed_type: {type:?}, prefix: {prefix:?} }},"
            )?;
        }
        source.push_str("], listed_codes: &[");
        for (first, last) in record.listed_codes {
            write!(source, "{}..={},", number(first)?, number(last)?)?;
        }
        let vouched_by = Vec::from_iter(record.vouched_by);
        write!(source, "], vouched_by: &{vouched_by:?},")?;
        write!(source, "field_synonyms: &{:?},", record.field_synonyms)?;
        write!(source, "offcore_caches: &{:?},", record.offcore_caches)?;
        write!(
            source,
            "siblings_share_registers: {}, rules: &[",
            record.siblings_share_registers
        )?;
        for RuleRecord {
            mask,
            configs,
            effect,
        } in rules
        {
            let configs = configs
                .into_iter()
                .map(number)
                .collect::<std::result::Result<Vec<_>, _>>()?;
            write!(
                source,
                "Rule {{ mask: {}, configs: &{configs:?}, effect: Effect::{effect:?} }},",
                number(mask)?
            )?;
        }
        source.push_str("] },\n");
    }
    Ok(source + "];\n")
}
