#!/usr/bin/env bash
# Prints the messages on a subject, one JSON object a line, as `nats sub --raw SUBJECT` does.
# It needs nothing but bash, to show how little a reader needs. It does not speak TLS.
#
#   SCHEDBUS_NATS_URL=nats://USER:PASSWORD@HOST:4222 \
#     examples/subscribe.sh 'schedbus.default.pod.*.gpu-1.>' | jq -r '.type + " " + .name'
set -euo pipefail

fail() { echo "subscribe.sh: $*" >&2; exit 1; }

subject=${1:?name a subject, such as schedbus.default.pod.deleted.>}
url='^nats://(([^:@]*):([^@]*)@)?([^:@/]+):([0-9]+)$'
[[ ${SCHEDBUS_NATS_URL:-} =~ $url ]] || fail "set SCHEDBUS_NATS_URL to nats://[USER:PASSWORD@]HOST:PORT"

exec 3<>"/dev/tcp/${BASH_REMATCH[4]}/${BASH_REMATCH[5]}"
printf 'CONNECT {"verbose":false,"user":"%s","pass":"%s"}\r\nSUB %s 1\r\nPING\r\n' \
  "${BASH_REMATCH[2]}" "${BASH_REMATCH[3]}" "$subject" >&3

while IFS= read -r line <&3; do
  case $line in
    MSG*) IFS= read -r payload <&3 && printf '%s\n' "${payload%$'\r'}" ;;
    PING*) printf 'PONG\r\n' >&3 ;;
    PONG*) echo "Following $subject" >&2 ;;
    -ERR*) fail "${line%$'\r'}" ;;
  esac
done
fail "NATS closed the connection"
