# What each case's commands can use. Its output is tagged line by line for output.rs.
# shellcheck shell=dash

# Undo whatever the last case did, and start on CPU 0 in an empty folder.
x86-probe z
echo 1 >/sys/devices/system/cpu/cpu1/online
echo 0 >/proc/sys/kernel/nmi_watchdog
echo 2 >/proc/sys/kernel/perf_event_paranoid
read -r shell _ </proc/self/stat
taskset -p 1 "$shell" >/dev/null
cd "$(mktemp -d)" || exit
chmod 777 .
account=root

# These pipes order the steps of a case. Held open, they never block a writer.
mkfifo -m 666 rival-may-start rival-is-counting rival-may-stop
exec 7<>rival-may-start 8<>rival-is-counting 9<>rival-may-stop

watchdog_on() { echo 1 >/proc/sys/kernel/nmi_watchdog; }

# From here on, pmuctl and the witness run without root.
drop_root() { account=user; }

launch() {
    if [ "$account" = root ]; then
        "$@"
    else
        # shellcheck disable=SC2016 # The other shell expands these.
        su -c 'exec "$0" "$@"' -- "$account" "$@"
    fi
}

# tagged TAG FILE: prints the file on one line.
tagged() { [ ! -s "$2" ] || { printf '%s: ' "$1"; tr -d '\n' <"$2"; echo; }; }

# count ARGS: pmuctl stat.
count() {
    launch pmuctl stat -j --save saved.json "$@"
    echo "status: $?"
    tagged saved saved.json
}

plan() { launch pmuctl plan --json "$@" >plan.json; tagged plan plan.json; }

doctor() { launch pmuctl doctor --json >doctor.json; tagged doctor doctor.json; }

# witness ARGS: perf stat, for a second opinion.
witness() { launch perf stat -j "$@" 2>&1 | sed 's/^/perf: /'; }

# prepare_rival ARGS: another program's perf stat, which starts when `wake_rival` runs.
prepare_rival() {
    {
        read -r _ <rival-may-start
        perf stat -j -o rival.json "$@" -- sh -c 'echo >rival-is-counting; read _ <rival-may-stop'
        # If perf failed, nobody should wait for it for ever.
        echo >rival-is-counting
    } &
}
wake_rival='echo >rival-may-start; read _ <rival-is-counting'

start_rival() { prepare_rival "$@"; eval "$wake_rival"; }

stop_rival() {
    echo >rival-may-start
    echo >rival-may-stop
    wait
    sed 's/^/rival: /' rival.json
}

# enter CGROUP COMMAND...: a program that runs a command in a cgroup.
# shellcheck disable=SC2016 # That program expands these.
printf '#!/bin/sh\necho $$ >"/sys/fs/cgroup/$1/cgroup.procs"; shift; exec "$@"\n' >enter
chmod +x enter
