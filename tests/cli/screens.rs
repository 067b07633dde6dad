//! What `stat` and `report` show on a terminal.

use rustix::process::Signal;

use crate::support::script::Folder;
use crate::support::terminal::{Terminal, shown_at};

#[test]
#[ignore = "needs script, from bsdutils"]
fn ctrl_c_or_a_signal_leaves_the_totals_on_the_screen() {
    let folder = Folder::new();
    let command = folder.pmuctl("stat -e WORK -- sh -c 'echo started; exec sleep 600'");
    for code in [130, 143] {
        let mut terminal = Terminal::start(&command, 160, 24);
        terminal.wait_for(|text| text.contains("started"));
        terminal.resize(80, 24);
        if code == 130 {
            terminal.press("\x03");
        } else {
            terminal.signal(Signal::TERM);
        }
        let shown = terminal.finish();
        assert_eq!(shown.code, code, "{}", shown.text);
        assert!(
            shown.text.contains("cut short by a signal"),
            "{}",
            shown.text
        );
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn no_color_leaves_no_escape_sequence() {
    let folder = Folder::new();
    let mut command = folder.pmuctl("stat -e WORK -- true");
    let shown = shown_at(80, command.env("NO_COLOR", "1"));
    assert!(!shown.sent.contains('\x1b'), "{shown:?}");
}
