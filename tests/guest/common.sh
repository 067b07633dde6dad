# What arm64-guest and x86-guest share: a private apt, and running one command under QEMU.
# shellcheck shell=bash

die() { echo "${0##*/}: $*" >&2; exit 125; }

# Prints the mirror, suite and component of each of the host's apt sources.
host_sources() {
    # shellcheck disable=SC2016 # $(...) is apt's own syntax
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)'
}

# start_apt DIR ARCHITECTURES: makes an empty package database for the sources on stdin, and moves
# to the folder that it downloads into.
start_apt() {
    apt=$1
    mkdir -p "$apt"/{lists,archives}/partial
    cd "$apt/archives" || exit
    : >../status
    sort -u >../sources.list
    [[ -s ../sources.list ]] || die "apt has no Debian 12 (bookworm) source"
    cat >../apt.conf <<END
#clear APT::Update;
#clear Acquire::IndexTargets::deb::DEP-11;
Dir::State::Lists "$apt/lists"; Dir::State::Status "$apt/status";
Dir::Etc::SourceList "$apt/sources.list"; Dir::Etc::SourceParts "-";
Dir::Cache "$apt"; Dir::Cache::pkgcache "pkgcache.bin"; Acquire::Languages "none";
APT::Architectures { $2 }; APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)"; Acquire::Retries "3"; quiet "2";
END
    private_apt apt-get update --error-on=any
}

# Runs apt-get or apt-cache on that database.
private_apt() { "$1" -c "$apt/apt.conf" "${@:2}"; }

# unpack DIR: extracts and then deletes the downloaded packages.
unpack() {
    mkdir -p "$1"
    find "$apt/archives" -name '*.deb' -print0 | xargs -0 -P2 -I{} dpkg-deb -x {} "$1"
    rm "$apt"/archives/*.deb
}

# start_root SECONDS COMMAND...: moves to a scratch folder, in which root/ holds the files that the
# guest needs to run the command.
start_root() {
    (($# > 1)) || die "no command after --"
    [[ $1 =~ ^[1-9][0-9]*$ ]] || die "--timeout takes whole seconds above 0"
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work" || exit
    umask 022
    mkdir -p root/added
    install "${here:?}/init" root/init
    printf '%s\n' "${*:2}" >root/command
}

# boot SECONDS QEMU-COMMAND...: boots ./initrd, prints what the guest's command printed, and exits
# with its status.
boot() {
    local port ports=() number=0 rc=0
    touch out err status console
    for port in out err status; do
        ports+=(-chardev "file,id=$port,path=$port")
        ports+=(-device "virtserialport,chardev=$port,nr=$((++number))")
    done
    timeout --foreground -k 5 "$@" -accel tcg -m 1G -initrd initrd \
        -nodefaults -display none -no-reboot -serial file:console \
        -device virtio-serial-pci,max_ports=4 "${ports[@]}" </dev/null 2>log || rc=$?
    cat out
    cat err >&2
    [[ ! -s status ]] || exit "$(<status)"
    tail -qn 20 console log >&2
    ((rc != 124)) || { echo "${0##*/}: timed out after $1 s" >&2; exit 124; }
    die "the guest stopped before the command finished"
}

# runner OPTIONS PROGRAM ARGS...: Cargo's runner, on top of the script's own `run`. It brings the
# package's programs along so that CARGO_BIN_EXE_* resolves.
runner() {
    local file options
    read -ra options <<<"$1"
    shift
    for file in "$1" "${1%/deps/*}"/*; do
        if [[ -f $file && -x $file ]]; then options+=(--add "$file"); fi
    done
    local words=("$(realpath -s "$1")" "${@:2}")
    run "${options[@]}" -- "${words[*]@Q}"
}
