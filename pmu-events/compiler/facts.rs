//! Turns pmu-events/pmus.json and the nicknames of models.json into Rust statics.
//!
//! They are few, and every count of a hardware event reads them, so they are not worth an image.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use serde::Deserialize;

use super::models::ModelsFile;
use crate::table::facts::{Correction, Effect};
use crate::text::integer;

/// The contents of pmus.json.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct FactsFile<'a> {
    #[serde(borrow)]
    pmus: Vec<PmuRecord<'a>>,
    pub corrections: Vec<Correction<'a>>,
}

/// A [`PmuFacts`](crate::table::facts::PmuFacts) as it is written in JSON.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct PmuRecord<'a> {
    cpus: &'a str,
    except_cpus: Option<&'a str>,
    pmu: &'a str,
    format: Option<&'a str>,
    counters: Option<u32>,
    shared_by: Option<&'a str>,
    #[serde(default)]
    generic: BTreeMap<&'a str, Code>,
    plain: Option<Code>,
    #[serde(default)]
    offcore_caches: Vec<&'a str>,
    #[serde(default)]
    siblings_share_registers: bool,
    #[serde(default)]
    has_architected_events: bool,
    #[serde(default)]
    rules: Vec<RuleRecord<'a>>,
    #[serde(default)]
    stand_ins: Vec<StandInRecord<'a>>,
    #[serde(default)]
    driver_events: BTreeMap<&'a str, &'a str>,
    #[serde(default)]
    listed_codes: Vec<(Code, Code)>,
    #[serde(default)]
    vouched_by: BTreeMap<&'a str, &'a str>,
    #[serde(default)]
    field_synonyms: Vec<(&'a str, &'a str)>,
}

/// A [`Rule`](crate::table::facts::Rule) as it is written in JSON.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct RuleRecord<'a> {
    mask: Code,
    configs: Vec<Code>,
    #[serde(borrow)]
    effect: Effect<'a>,
}

/// A [`StandIn`](crate::table::facts::StandIn) as it is written in JSON.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct StandInRecord<'a> {
    name: &'a str,
    #[serde(rename = "Type")]
    fixed_type: Option<u32>,
    prefix: Option<&'a str>,
}

/// A config or a mask. It is written as a string, because JSON has no hex.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Code(u64);

impl TryFrom<String> for Code {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        match integer(&text) {
            Some(number) => Ok(Self(number)),
            None => anyhow::bail!("`{text}` is not a number"),
        }
    }
}

impl ToTokens for Code {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// The source that defines `PMUS`, `CORRECTIONS` and `NICKNAMES`.
pub fn source(facts: &FactsFile, models: &ModelsFile) -> String {
    let pmus = facts.pmus.iter().map(pmu_facts);
    let corrections = facts.corrections.iter().map(correction);
    let mut nicknames = Vec::new();
    for named in &models.nicknames {
        let cpu = &named.cpu;
        for name in &named.names {
            nicknames.push(quote!(Nickname { name: #name, cpu: #cpu }));
        }
    }
    let statics = quote! {
        pub static PMUS: &[PmuFacts] = &[#(#pmus),*];
        pub static CORRECTIONS: &[Correction] = &[#(#corrections),*];
        pub static NICKNAMES: &[Nickname] = &[#(#nicknames),*];
    };
    statics.to_string()
}

fn pmu_facts(record: &PmuRecord) -> TokenStream {
    let PmuRecord {
        cpus,
        pmu,
        offcore_caches,
        siblings_share_registers,
        has_architected_events,
        ..
    } = record;
    let except_cpus = option(&record.except_cpus);
    let format = option(&record.format);
    let counters = option(&record.counters);
    let shared_by = option(&record.shared_by);
    let plain = option(&record.plain);
    let generic = pairs(&record.generic);
    let driver_events = pairs(&record.driver_events);
    let vouched_by = pairs(&record.vouched_by);
    let field_synonyms = pairs(record.field_synonyms.iter().copied());
    let rules = record.rules.iter().map(rule);
    let stand_ins = record.stand_ins.iter().map(stand_in);
    let listed_codes = record
        .listed_codes
        .iter()
        .map(|(first, last)| quote!(#first..=#last));
    quote! {
        PmuFacts {
            cpus: #cpus,
            except_cpus: #except_cpus,
            pmu: #pmu,
            format: #format,
            counters: #counters,
            shared_by: #shared_by,
            generic: #generic,
            plain: #plain,
            offcore_caches: &[#(#offcore_caches),*],
            siblings_share_registers: #siblings_share_registers,
            has_architected_events: #has_architected_events,
            rules: &[#(#rules),*],
            stand_ins: &[#(#stand_ins),*],
            driver_events: #driver_events,
            listed_codes: &[#(#listed_codes),*],
            vouched_by: #vouched_by,
            field_synonyms: #field_synonyms,
        }
    }
}

fn rule(
    RuleRecord {
        mask,
        configs,
        effect,
    }: &RuleRecord,
) -> TokenStream {
    let variant = match effect {
        Effect::Pair => quote!(Pair),
        Effect::Counters(mask) => quote!(Counters(#mask)),
        Effect::UnenforcedCounters(mask) => quote!(UnenforcedCounters(#mask)),
        Effect::NoCounter => quote!(NoCounter),
        Effect::Dedicated(counter) => quote!(Dedicated(#counter)),
        Effect::DedicatedOnly(counter) => quote!(DedicatedOnly(#counter)),
        Effect::Register(name, count) => quote!(Register(#name, #count)),
        Effect::LedBy(config) => quote!(LedBy(#config)),
        Effect::Miscounts(text) => quote!(Miscounts(#text)),
    };
    quote!(Rule { mask: #mask, configs: &[#(#configs),*], effect: Effect::#variant })
}

fn stand_in(record: &StandInRecord) -> TokenStream {
    let name = record.name;
    let fixed_type = option(&record.fixed_type);
    let prefix = option(&record.prefix);
    quote!(StandIn { name: #name, fixed_type: #fixed_type, prefix: #prefix })
}

fn correction(Correction { cpus, wrong, right }: &Correction) -> TokenStream {
    let wrong = option(wrong);
    quote!(Correction { cpus: #cpus, wrong: #wrong, right: #right })
}

fn option(value: &Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(Some(#value)),
        None => quote!(None),
    }
}

fn pairs(pairs: impl IntoIterator<Item = (impl ToTokens, impl ToTokens)>) -> TokenStream {
    let pairs = pairs
        .into_iter()
        .map(|(first, second)| quote!((#first, #second)));
    quote!(&[#(#pairs),*])
}
