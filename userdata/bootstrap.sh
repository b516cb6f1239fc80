#!/bin/bash
# The user data of every host that boots. benchlab/user_data.py puts the lab's variables above.
# Run with no argument it is the first boot; benchlab-boot.service runs a copy on later boots.
# That copy starts the set-up again if a reboot cut it short, so every stage must bear repeating.
# shellcheck disable=SC2153
set -Eeuo pipefail
export HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

home=/opt/benchlab
log=/var/log/benchlab.log
stage_log=/var/log/benchlab-stage.log
stage=start

agent() { PYTHONPATH=$home/src python3 -m agent --home "$home" "$@"; }

http() {
    curl --silent --show-error --fail --connect-timeout 10 --max-time 120 \
        --retry 5 --retry-all-errors "$@"
}

# A handle takes one answer, so later boots stay silent.
signal() {
    [ ! -e "$home/signalled" ] || return 0
    python3 -c 'import json, sys
status, role, reason = sys.argv[1:]
reason = " ".join(reason.encode("ascii", "replace").decode().split())
print(json.dumps({"Status": status, "Reason": reason, "UniqueId": role, "Data": role}))' \
        "$1" "$ROLE" "$2" >"$home/signal.json"
    http --request PUT --header Content-Type: --data-binary "@$home/signal.json" "$SIGNAL_URL"
    touch "$home/signalled"
    sync
}

# A patch manager may reboot a new host at any moment. What fails then is not the host's fault.
going_down() { [ "$(systemctl is-system-running 2>/dev/null)" = stopping ]; }

on_exit() {
    local status=$? reason
    if [ "$status" = 0 ] || going_down; then return 0; fi
    reason=$(grep -a . "$stage_log" | tail -n 1 | cut -c 1-400) || true
    reason="$HOST failed at $stage: ${reason:-exit status $status}"
    echo "benchlab: $reason (see $log)"
    signal FAILURE "$reason"
}

# Output goes to files: a flooded console can starve the ENA driver into a reset.
run_stage() {
    if going_down; then exit 0; fi
    stage=$1
    shift
    echo "benchlab: $stage" | tee -a "$log"
    "$@" 2>&1 </dev/null | tee -a "$log" >"$stage_log"
}

# First, and from the user data alone: a host whose build fails must still end.
arm_expiry() {
    printf '%s' "$EXPIRY_SCRIPT" >"$home/expiry.sh"
    cat >/etc/systemd/system/benchlab-expiry.service <<UNIT
[Unit]
Description=Power off after the lab's deadline

[Service]
Type=oneshot
TimeoutStartSec=50
ExecStart=/bin/bash $home/expiry.sh "$METADATA_URL" "$home" "$LAB" "$REGION"
UNIT
    cat >/etc/systemd/system/benchlab-expiry.timer <<UNIT
[Timer]
OnActiveSec=1
OnUnitActiveSec=60
AccuracySec=1

[Install]
WantedBy=timers.target
UNIT
    systemctl enable --now benchlab-expiry.timer
    sync
}

# Signed by curl itself, since an image need not have the AWS CLI.
fetch_bundle() {
    local token roles=$METADATA_URL/latest/meta-data/iam/security-credentials role
    token=$(http --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 600' \
        "$METADATA_URL/latest/api/token")
    role=$(http --header "X-aws-ec2-metadata-token: $token" "$roles/")
    http --header "X-aws-ec2-metadata-token: $token" "$roles/$role" |
        python3 -c 'import json, sys
print("""user = "{AccessKeyId}:{SecretAccessKey}"
header = "x-amz-security-token: {Token}" """.format(**json.load(sys.stdin)))' |
        http --config - --aws-sigv4 "aws:amz:$REGION:s3" \
            --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
            --output "$home/bundle.tar.gz" "$BUNDLE_URL"
    if ! echo "$BUNDLE_SHA256  $home/bundle.tar.gz" | sha256sum --check --status; then
        echo "the source bundle does not have the SHA-256 $BUNDLE_SHA256; deploy again"
        return 1
    fi
    mkdir -p "$home/src"
    tar -xzf "$home/bundle.tar.gz" -C "$home/src"
}

# Early, since cloud-init never resumes user data after a reboot.
enable_boot_unit() {
    rm -f "$home/set-up"
    install -m 700 "$0" "$home/bootstrap.sh"
    cat >/etc/systemd/system/benchlab-boot.service <<UNIT
[Unit]
Description=Finish benchlab's set-up, or apply and verify its tuning
Wants=network-online.target
After=network-online.target cloud-config.service auditd.service audit-rules.service
After=irqbalance.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=$home/bootstrap.sh later-boot
StandardOutput=journal+console

[Install]
WantedBy=multi-user.target
UNIT
    mask_disturbances
    systemctl enable benchlab-boot.service
    sync
}

mask_disturbances() {
    # On EC2 it sets up every interface again, for half a minute, whenever a card comes or goes.
    local units=(cloud-init-hotplugd.socket)
    # Debian would install updates during a trial, and boot another kernel for the next.
    units+=(apt-daily.timer apt-daily-upgrade.timer)
    # Amazon Linux looks for updates at the end of every boot, and a run would wait for that.
    units+=(update-motd.service update-motd.timer)
    # A boot with selinux=0 would have the next one relabel the disk and reboot again.
    if grep -qsx SELINUX=permissive /etc/selinux/config; then
        units+=(selinux-autorelabel-mark.service)
    fi
    systemctl mask --no-reload "${units[@]}"
}

# Once this script's caller has ended. Amazon Linux ignores cloud-init's own power_state.
schedule_reboot() {
    sync
    touch "$home/set-up"
    sync
    systemd-run --no-block --unit benchlab-reboot \
        --property 'After=cloud-final.service benchlab-boot.service' systemctl reboot
}

# No stage is skipped on a second try: one that ran as the network went may have left things out.
set_up() {
    run_stage fetch fetch_bundle
    [ "$1" = first ] || run_stage repair agent repair-packages
    [ -z "$SSM_AGENT_URL" ] || run_stage ssm-agent agent ssm-agent "$SSM_AGENT_URL"
    run_stage packages agent packages --tools
    run_stage build agent build "$BUNDLE_SHA256"
    run_stage tune agent adopt "$ROLE" "$TUNING" "$SERVER_ADDRESS"
    run_stage reboot schedule_reboot
}

trap on_exit EXIT
umask 022
mkdir -p "$home"

if [ "${1:-}" != later-boot ]; then
    run_stage expiry arm_expiry
    run_stage boot-unit enable_boot_unit
    set_up first
elif [ -e "$home/set-up" ]; then
    run_stage verify agent boot
    [ -e "$home/signalled" ] ||
        run_stage reach agent reach "$READY_SECONDS" ${SSM_AGENT_URL:+--ssm}
    run_stage signal signal SUCCESS "$HOST is ready"
elif [ ! -e "$home/signalled" ]; then
    set_up again
fi
