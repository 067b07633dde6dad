//! The header as compilers, linkers and loaders see it.

use std::fs;

use crate::support::marked::summary;
use crate::support::script::Folder;
use crate::support::{Ran, Run};

const WARNINGS: &str =
    "-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wcast-qual -Wundef -Werror";

/// Runs a script in a folder that has the header and these source files, each of which includes it.
fn with_sources(sources: &[(&str, &str)], script: &str) -> Ran {
    let folder = Folder::new();
    for (name, text) in sources {
        fs::write(
            folder.join(name),
            format!("#include \"pmuctl.h\"\n{text}\n"),
        )
        .unwrap();
    }
    folder
        .sh(&format!("set -e; pmuctl header >pmuctl.h; {script}"))
        .succeed()
}

fn compiles_without_warnings(compilers: &[&str]) {
    // No compiler may take the buffer for a literal, whose name would be looked up only once.
    let marking = "static char name[] = \"b\";\n\
        int main(void) { PMUCTL_SCOPE(\"a\"); for (; *name < 'd'; ++*name) { PMUCTL_BEGIN(name); PMUCTL_END(name); } return 0; }";
    let sources = [("main.c", marking), ("idle.c", "#include \"pmuctl.h\"")];
    for compiler in compilers {
        for (flags, calls) in [
            ("-O0", "a=1 b=1 c=1"),
            ("-O2 -fPIC", "a=1 b=1 c=1"),
            ("-O2 -flto", "a=1 b=1 c=1"),
            ("-DPMUCTL_DISABLE -Wno-pedantic", ""),
        ] {
            let script = format!(
                "{compiler} {WARNINGS} {flags} main.c idle.c -o app; pmuctl stat --regions -x, -e faults ./app"
            );
            let ran = with_sources(&sources, &script);
            assert_eq!(summary(&ran.stderr, "calls"), calls, "{script}");
        }
    }
}

#[test]
fn it_compiles_without_warnings_as_c() {
    compiles_without_warnings(&["cc -std=c99 -Wmissing-prototypes"]);
}

#[test]
#[ignore = "needs g++ and clang"]
fn it_compiles_without_warnings_as_cpp_and_with_clang() {
    compiles_without_warnings(&[
        "g++ -x c++ -std=c++98 -Wold-style-cast",
        "g++ -x c++ -std=c++20 -Wzero-as-null-pointer-constant",
        "clang -std=c99",
        "clang++ -x c++ -std=c++17 -Wold-style-cast",
    ]);
}

#[test]
fn the_manuals_example_runs_as_printed() {
    let (_, block) = include_str!("../../../docs/regions.md")
        .split_once("```c\n")
        .unwrap();
    let (source, _) = block.split_once("```").unwrap();
    let ran = with_sources(
        &[("app.c", source)],
        "cc -O2 app.c -o app; pmuctl stat --regions -x, -e faults ./app",
    );
    assert_eq!(summary(&ran.stderr, "calls"), "fill=3 round=3 sort=3");
}

#[test]
fn a_region_may_end_in_another_file_or_library() {
    let sources = [
        (
            "main.c",
            "void in_file(void), in_library(void);\n\
          int main(void) { PMUCTL_BEGIN(\"file\"); PMUCTL_BEGIN(\"library\"); in_library(); in_file(); }",
        ),
        ("file.c", "void in_file(void) { PMUCTL_END(\"file\"); }"),
        (
            "library.c",
            "__attribute__((visibility(\"default\"))) void in_library(void) { PMUCTL_END(\"library\"); }",
        ),
    ];
    let ran = with_sources(
        &sources,
        "cc -shared -fPIC -fvisibility=hidden library.c -o library.so; cc main.c file.c ./library.so -o app
         pmuctl stat --regions -x, -e faults ./app",
    );
    assert_eq!(summary(&ran.stderr, "calls"), "file=1 library=1");
    ran.is_clean();
}

#[test]
#[ignore = "needs GCC's ThreadSanitizer"]
fn a_race_detector_finds_nothing_in_it() {
    let script = format!(
        "cc -fsanitize=thread -pthread -I. {} -o app
         pmuctl stat --regions -x, -e faults setarch -R ./app relay:5 known:1 . threads:5 known:1 .",
        crate::support::marked::SOURCE
    );
    let ran = with_sources(&[], &script);
    assert_eq!(summary(&ran.stderr, "calls"), "inner=10 outer=10");
}

/// The second plugin is loaded where the first was, so its name has the first one's address.
#[test]
fn plugins_that_are_unloaded_keep_their_own_names() {
    let sources = [
        (
            "main.c",
            "#include <dlfcn.h>\n\
          int main(int count, char **paths) {\n\
              for (int i = 1; i < count; i++) {\n\
                  void *plugin = dlopen(paths[i], RTLD_NOW);\n\
                  ((void (*)(void))dlsym(plugin, \"run\"))();\n\
                  dlclose(plugin);\n\
              }\n\
          }",
        ),
        ("plugin.c", "void run(void) { PMUCTL_SCOPE(NAME); }"),
    ];
    let ran = with_sources(
        &sources,
        r#"for name in one two; do cc -shared -fPIC -DNAME=\"$name\" plugin.c -o $name.so; done
           for flag in -rdynamic -O1; do
               cc $flag main.c -ldl -o app
               pmuctl stat --regions -x, -e faults ./app ./one.so ./two.so ./two.so 2>&1 | grep calls | cut -d, -f1,2
           done"#,
    );
    assert_eq!(ran.stdout, "one,1\ntwo,2\n".repeat(2));
}

#[test]
fn a_plugin_that_is_unloaded_gives_its_descriptors_back() {
    let sources = [
        (
            "main.c",
            "#include <dlfcn.h>\n\
          int main(void) {\n\
              for (int i = 0; i < 100; i++) {\n\
                  void *plugin = dlopen(\"./plugin.so\", RTLD_NOW);\n\
                  ((void (*)(void))dlsym(plugin, \"run\"))();\n\
                  dlclose(plugin);\n\
              }\n\
          }",
        ),
        (
            "plugin.c",
            "void run(void) { PMUCTL_SCOPE(\"run\"); }\n\
          __attribute__((destructor)) static void last(void) { PMUCTL_SCOPE(\"last\"); }",
        ),
    ];
    let script = format!(
        "cc {WARNINGS} -shared -fPIC plugin.c -o plugin.so; cc main.c -ldl -o app
         pmuctl stat --regions -x, -e faults -- sh -c 'ulimit -n 40; ./app'"
    );
    let ran = with_sources(&sources, &script);
    assert_eq!(summary(&ran.stderr, "calls"), "last=100 run=100");
    ran.is_clean();
}

#[test]
fn markers_in_a_signal_handler_may_interrupt_others() {
    let source = "#include <signal.h>\n#include <sys/time.h>\n\
        static volatile int alarms;\n\
        static void ring(int number) { if (alarms < 500) { PMUCTL_SCOPE(\"alarm\"); alarms++; } }\n\
        int main(void) {\n\
            PMUCTL_SCOPE(\"main\");\n\
            signal(SIGALRM, ring);\n\
            setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);\n\
            while (alarms < 500) { PMUCTL_SCOPE(\"loop\"); }\n\
        }";
    let ran = with_sources(
        &[("main.c", source)],
        "cc -O2 main.c -o app; pmuctl stat --regions -x, -e faults ./app",
    );
    assert!(
        summary(&ran.stderr, "calls").starts_with("alarm=500 "),
        "{ran:#?}"
    );
    ran.is_clean();
}
