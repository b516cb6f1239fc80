#!/bin/bash
# Runs each minute. Powers the host off, which terminates it, ten minutes after the lab's deadline.
# It is part of the user data, so it works even if nothing could be fetched or built.
# No `set -e`: whatever else fails, the deadline must be checked.
set -u
metadata=$1
home=$2
extend="benchlab extend 30m -c name=$3 --region $4"
grace=600
now=$(date +%s)

ask() { curl --silent --fail --noproxy '*' --max-time 4 --retry 2 --retry-all-errors "$@"; }

keep() {
    [ "$1" != "$deadline" ] || return 0
    deadline=$1
    echo "$1" >"$home/deadline.new" && sync "$home/deadline.new" &&
        mv "$home/deadline.new" "$home/deadline"
}

# Seconds since the epoch, or none. An hour if the tag has never been read.
deadline=$(cat "$home/deadline" 2>/dev/null)
[[ $deadline =~ ^([0-9]+|none)$ ]] || keep $((now + 3600))

token=$(ask --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 60' \
    "$metadata/latest/api/token") &&
    tag=$(ask --header "X-aws-ec2-metadata-token: $token" \
        "$metadata/latest/meta-data/tags/instance/benchlab:deadline")
if [ "${tag:-}" = none ]; then
    keep none
elif [[ ${tag:-} =~ ^[0-9-]{10}T[0-9:.]+Z$ ]] && seconds=$(date --date "$tag" +%s); then
    keep "$seconds"
fi
[ "$deadline" != none ] || exit 0

if [ "$now" -ge $((deadline + grace)) ]; then
    echo "benchlab: the lab's deadline has passed; powering off"
    # Forced, so that no unit can hold it up. Not halt, which leaves an instance running.
    systemctl poweroff --force || systemctl poweroff --force --force
elif [ "$now" -ge $((deadline - 660)) ] && [ "$(cat "$home/warned" 2>/dev/null)" != "$deadline" ]; then
    echo "$deadline" >"$home/warned"
    at=$(date --utc --date "@$deadline" +%H:%M)
    # Not wall: a shell over SSM is not in utmp.
    for terminal in /dev/pts/[0-9]*; do
        [ -c "$terminal" ] || continue
        printf '\r\n\abenchlab: this lab is deleted at %s UTC, with its disks.\r\n%s\r\n' "$at" \
            "To keep it, run on your own machine: $extend" |
            timeout 5 tee "$terminal" >/dev/null &
    done
    wait
fi
