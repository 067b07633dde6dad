//! `pmuctl watch` on a terminal.

use std::fs;

use rustix::process::Signal;

use crate::support::Run;
use crate::support::running::Running;
use crate::support::script::{Folder, assert_matches};
use crate::support::terminal::Terminal;

/// Whoever runs the tests may be ignoring some of the signals that they send.
const WATCH: &str = "env --default-signal pmuctl watch";
const WIDTHS: [u16; 2] = [80, 160];
/// An unhurried command that does 777 units of work each time that the file `go` appears.
const ON_REQUEST: &str =
    "sh -c 'while sleep 0.02; do if [ -e go ]; then ./work 777; rm go; fi; done'";

/// Runs a script, and afterwards says how it ended and whether the terminal's modes are as they were.
fn supervised(folder: &Folder, script: &str, columns: u16) -> Terminal {
    let script = format!(
        "trap : INT; before=$(stty -g); echo earlier; {script}; echo status $?
         [ $(stty -g) = $before ] && echo same modes"
    );
    Terminal::start(&folder.sh(&script), columns, 40)
}

/// The same for `watch` with these flags, whose process id is put in the file `pid`.
fn watch(folder: &Folder, flags: &str, columns: u16) -> Terminal {
    let script = format!("sh -c 'echo $$ >pid; exec {WATCH} -I 50 \"$@\"' - {flags}");
    let mut terminal = supervised(folder, &script, columns);
    terminal.wait_for(|text| text.contains("q quit"));
    terminal
}

fn signal(folder: &Folder, name: &str) {
    folder.sh(&format!("kill -{name} $(cat pid)")).succeed();
}

/// Waits for the end, checks that the terminal is as it was, and gives the text on it.
#[track_caller]
fn restored(terminal: &mut Terminal, status: i32) -> String {
    let text = terminal.finish().text;
    assert!(
        text.ends_with(&format!("status {status}\nsame modes\n")),
        "{text}"
    );
    assert!(!text.contains("q quit"), "{text}");
    let screen = terminal.screen();
    assert!(
        !screen.alternate_screen() && !screen.hide_cursor(),
        "{text}"
    );
    text
}

/// The words of the first line that has `name`, from `name` on.
fn words_from<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let Some(start) = text.find(name) else {
        return Vec::new();
    };
    text[start..]
        .lines()
        .next()
        .unwrap()
        .split_whitespace()
        .collect()
}

/// The work's rate now, its mean and its peak, once they are all on the screen.
fn work(text: &str) -> Option<[&str; 3]> {
    match words_from("mem:0x2", text)[..] {
        [_, now, mean, peak, "/s", ..] => Some([now, mean, peak]),
        _ => None,
    }
}

/// The work's total, as it is printed on leaving.
#[track_caller]
fn assert_total(text: &str, total: u32) {
    let text = text.replace(',', "");
    assert_matches(&text, &format!(r"\b{total} +mem:0x2|mem:0x2\S* +{total}\b"));
}

fn do_work(folder: &Folder) {
    folder.sh("touch go; await test ! -e go").succeed();
}

/// Whether the text is one or more whole boxes that fill a screen of this size.
fn fills(text: &str, columns: u16, lines: usize) -> bool {
    let is_whole = |line: &str| {
        line.chars().count() == usize::from(columns)
            && line.starts_with(['╭', '│', '╰'])
            && line.ends_with(['╮', '│', '╯'])
    };
    text.lines().count() == lines && text.lines().all(is_whole)
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_change_in_load_appears_and_quitting_prints_the_totals() {
    for columns in WIDTHS {
        let folder = Folder::new();
        let mut terminal = watch(&folder, &format!("-e $WORK -- {ON_REQUEST}"), columns);
        terminal.wait_for(|text| work(text) == Some(["0"; 3]) && fills(text, columns, 40));

        let mut in_progress =
            folder.sh("while [ ! -e enough ]; do touch go; await test ! -e go; echo; done >rounds");
        let in_progress = Running::start(&mut in_progress);
        terminal.wait_for(|text| {
            work(text).is_some_and(|figures| !figures.contains(&"0")) && text.contains('█')
        });
        fs::write(folder.join("enough"), "").unwrap();
        assert_eq!(in_progress.finish().code, 0);
        terminal.wait_for(
            |text| matches!(work(text), Some(["0", mean, peak]) if mean != "0" && peak != "0"),
        );

        terminal.press("q");
        let text = restored(&mut terminal, 143);
        assert!(text.starts_with("earlier\n"), "{text}");
        let total = 777 * folder.read("rounds").lines().count() as u32;
        assert_total(&text, total);
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn it_follows_a_resize_without_waiting_for_an_interval() {
    for columns in WIDTHS {
        let folder = Folder::new();
        let mut terminal = watch(&folder, "-I 3600000 -e $WORK -p $$", columns);
        for (columns, lines) in [(240 - columns, 12), (60, 30), (columns, 40)] {
            terminal.resize(columns, lines);
            terminal.wait_for(|text| fills(text, columns, lines.into()));
        }
        terminal.resize(30, 10);
        terminal.wait_for(|text| text.contains("watch needs 56 columns"));
        terminal.resize(columns, 40);
        terminal.wait_for(|text| fills(text, columns, 40));
        terminal.press("q");
        assert_total(&restored(&mut terminal, 0), 0);
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_signal_restores_the_terminal_and_prints_the_totals() {
    for columns in WIDTHS {
        for (name, status) in [("Ctrl-C", 130), ("TERM", 143), ("HUP", 129)] {
            let folder = Folder::new();
            let mut terminal = watch(&folder, &format!("-e $WORK -- {ON_REQUEST}"), columns);
            do_work(&folder);
            match name {
                "Ctrl-C" => terminal.press("\x03"),
                name => signal(&folder, name),
            }
            assert_total(&restored(&mut terminal, status), 777);
        }
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_crash_restores_the_terminal() {
    for (name, status) in [("ABRT", 134), ("SEGV", 139), ("40", 168)] {
        let folder = Folder::new();
        let script = "ulimit -c 0; sh -c 'echo $$ >pid; exec pmuctl watch -e $WORK -p $PPID'";
        let mut terminal = supervised(&folder, script, 80);
        terminal.wait_for(|text| text.contains("q quit"));
        signal(&folder, name);
        restored(&mut terminal, status);
    }
}

/// The read loop panics if the kernel refuses `ppoll`.
#[test]
#[ignore = "needs script and strace"]
fn a_panic_is_reported_on_the_ordinary_screen() {
    let folder = Folder::new();
    let script = "RUST_BACKTRACE=0 strace -o /dev/null -e inject=ppoll:error=EPERM:when=5+ \
                  pmuctl watch -I 50 -e $WORK -p $$ || false";
    let mut terminal = supervised(&folder, script, 80);
    let text = restored(&mut terminal, 1);
    assert!(text.contains("the kernel refuses ppoll"), "{text}");
    assert!(terminal.finish().sent.contains("quit"));
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn an_error_after_the_screen_is_up_is_printed_on_the_ordinary_one() {
    let folder = Folder::new();
    let mut terminal = supervised(&folder, "pmuctl watch -e $WORK -- ./missing", 80);
    let text = restored(&mut terminal, 127);
    assert!(text.contains("cannot run ./missing"), "{text}");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let folder = Folder::new();
    // Unlike bash, this shell is not one that mends the terminal's modes by itself.
    let script = format!(
        "set -m; {WATCH} -I 50 -e $WORK -- {ON_REQUEST}
         [ $(stty -g) = $before ] && echo stopped with the same modes
         bg >/dev/null; read -r line; echo the shell read $line; read -r line; fg >/dev/null"
    );
    let mut terminal = supervised(&folder, &script, 80);
    terminal.wait_for(|text| work(text).is_some());
    terminal.press("\x1a");
    terminal.wait_for(|text| text.contains("stopped with the same modes"));

    // In the background it counts, and leaves the screen and the keys alone.
    do_work(&folder);
    terminal.press("quietly\n");
    terminal.wait_for(|text| text.contains("the shell read quietly"));
    assert!(!terminal.screen().alternate_screen());

    terminal.press("\n");
    terminal.wait_for(|text| fills(text, 80, 40));
    terminal.press("q");
    assert_total(&restored(&mut terminal, 143), 777);
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_pause_freezes_the_screen_and_loses_no_count() {
    let folder = Folder::new();
    let mut terminal = watch(&folder, &format!("-e $WORK -- {ON_REQUEST}"), 80);
    terminal.wait_for(|text| work(text).is_some());
    terminal.press("p");
    let paused = terminal.wait_for(|text| text.contains("paused at") && text.contains("p resume"));
    do_work(&folder);
    do_work(&folder);
    // Leaving the help has the table drawn afresh.
    terminal.press("?");
    terminal.wait_for(|text| text.contains("Pause the screen"));
    terminal.press("?");
    terminal.wait_for(|text| work(text) == work(&paused) && text.contains("p resume"));

    terminal.press("p");
    terminal.wait_for(|text| work(text).is_some_and(|[_, mean, peak]| mean != "0" && peak != "0"));
    terminal.press("q");
    assert_total(&restored(&mut terminal, 143), 1554);
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_commands_output_neither_tears_the_screen_nor_is_lost() {
    for columns in WIDTHS {
        let folder = Folder::new();
        let script = r"
            trap 'echo last words; exit 3' TERM
            cat
            test -t 1 && seq 100000
            printf '\033[Kcleared\n' >/dev/stderr
            while sleep 0.02; do :; done";
        fs::write(folder.join("talk"), script).unwrap();
        let mut terminal = watch(&folder, "-e $WORK -- sh talk", columns);
        terminal.wait_for(|text| {
            text.contains("│ 100000 ") && text.contains("│ cleared ") && fills(text, columns, 40)
        });
        terminal.press("q");
        restored(&mut terminal, 3);

        let sent = terminal.finish().sent;
        let (during, after) = sent.rsplit_once("\x1b[?1049l").unwrap();
        assert!(!during.contains("\x1b[K"));
        let numbers: String = (1..=100_000)
            .map(|number| format!("{number}\r\n"))
            .collect();
        assert!(after.starts_with(&format!("{numbers}\x1b[Kcleared\r\nlast words\r\n")));
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn output_that_cannot_be_kept_is_waited_with_and_not_dropped() {
    let folder = Folder::new();
    let script = "(ulimit -f 8; exec pmuctl watch -I 50 -e $WORK -- seq 100000000)";
    let mut terminal = supervised(&folder, script, 80);
    terminal.wait_for(|text| text.contains("output cannot be kept"));
    terminal.press("q");
    restored(&mut terminal, 143);

    let sent = terminal.finish().sent;
    let (_, after) = sent.rsplit_once("\x1b[?1049l").unwrap();
    let digits = after.find(char::is_alphabetic).unwrap();
    let (whole_lines, _) = after[..digits].rsplit_once("\r\n").unwrap();
    assert!(whole_lines.len() > 4096, "{after}");
    for (line, number) in whole_lines.lines().zip(1..) {
        assert_eq!(line, format!("{number}"));
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_commands_processes_get_rows_as_they_come_and_lose_them_when_they_have_gone() {
    let folder = Folder::new();
    let script = "cat first >/dev/null; cp \"$(command -v cat)\" late; ./late second; cat first";
    fs::write(folder.join("family"), script).unwrap();
    folder.sh("mkfifo first second").succeed();
    let mut terminal = watch(&folder, "--per-process -e $WORK -- sh family", 80);
    terminal.wait_for(|text| text.contains("│ cat-") && !text.contains("│ late-"));
    fs::write(folder.join("first"), "").unwrap();
    terminal.wait_for(|text| text.contains("│ late-") && !text.contains("│ cat-"));
    fs::write(folder.join("second"), "").unwrap();
    terminal.wait_for(|text| text.contains("│ cat-") && !text.contains("│ late-"));
    fs::write(folder.join("first"), "").unwrap();
    let text = restored(&mut terminal, 0);
    assert!(text.contains("late-"), "{text}");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_commands_pipes_and_files_are_left_alone() {
    let folder = Folder::new();
    let script = "echo in | pmuctl watch -e $WORK -- sh -c 'cat; ./work 5; echo err >&2' >out";
    let text = restored(&mut supervised(&folder, script, 80), 0);
    assert_eq!(folder.read("out"), "in\n");
    assert!(text.starts_with("earlier\nerr\n"), "{text}");
    assert_total(&text, 5);
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn control_characters_in_names_stay_text() {
    for columns in WIDTHS {
        let folder = Folder::new();
        let script = r#"name=$(printf 'a\033[5m\tb'); cp "$(command -v sleep)" "$name"
            "./$name" 600 & await grep -q 5m /proc/$!/comm
            pmuctl watch -I 50 -e cs:u --per-thread -p $! -- sh -c 'exec sleep 600' "$name"
            pmuctl watch -I 50 -e cs:u -- "./$name" 600; kill $!"#;
        let mut terminal = supervised(&folder, script, columns);
        terminal.wait_for(|text| text.contains(r"│ a\u{1b}[5m\tb-"));
        terminal.press("q");
        terminal.wait_for(|text| text.contains(r"pmuctl watch './a\u{1b}[5m\tb 600'"));
        terminal.press("q");
        restored(&mut terminal, 0);
        assert!(!terminal.finish().sent.contains("\x1b[5m"));
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn no_color_leaves_the_screen_without_colour() {
    for (variable, is_coloured) in [("", true), ("1", false)] {
        let folder = Folder::new();
        let mut command = folder.pmuctl("watch -I 50 -e WORK -- sleep 600");
        let mut terminal = Terminal::start(command.env("NO_COLOR", variable), 80, 24);
        terminal.wait_for(|text| work(text).is_some());
        let corner = terminal.screen().cell(0, 0).unwrap().fgcolor();
        assert_eq!(corner != vt100::Color::Default, is_coloured);
        terminal.signal(Signal::TERM);
        assert_eq!(terminal.finish().sent.contains("\x1b[38;"), is_coloured);
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn it_ends_when_its_terminal_goes_even_if_hangups_are_ignored() {
    let folder = Folder::new();
    let script = "trap '' HUP; pmuctl watch -e $WORK -p $$ 2>totals; echo $? >status";
    let mut terminal = Terminal::start(&folder.sh(script), 80, 24);
    terminal.wait_for(|text| text.contains("q quit"));
    drop(terminal);
    folder.sh("await test -s status").succeed();
    assert_total(&folder.read("totals"), 0);
}

#[test]
fn off_a_terminal_it_points_to_stat_and_runs_nothing() {
    let folder = Folder::new();
    let ran = folder.pmuctl("watch -e WORK -- touch ran").run();
    assert_eq!((ran.code, ran.stdout.as_str()), (125, ""));
    assert!(ran.stderr.contains("pmuctl stat -I"), "{ran:?}");
    assert_eq!(folder.files(), [""; 0]);
}

#[test]
fn it_refuses_what_stat_refuses_and_what_cannot_be_watched() {
    let folder = Folder::new();
    for flags in [
        "--per-core -- true",
        "-a --per-core --per-socket",
        "-G x -p 1",
    ] {
        let stat = folder.pmuctl(&format!("stat {flags}")).run();
        let watch = folder.pmuctl(&format!("watch {flags}")).run();
        assert_eq!((watch.code, watch.stderr), (125, stat.stderr));
    }
    for (flags, advice) in [
        ("--bogus", "--help"),
        ("--exact -- true", "stat --exact"),
        ("-I 0", "above 0"),
    ] {
        let ran = folder.pmuctl(&format!("watch {flags}")).run();
        assert_eq!(ran.code, 125);
        assert!(ran.stderr.contains(advice), "{ran:?}");
    }
}
